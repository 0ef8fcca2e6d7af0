"""Weights, machines and clusters that are not the usual ones."""

import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scenes import DIGITS, refused, write

import fpeval
from fpeval.core.text import command_line

SOURCE = DIGITS.parent / "images/val"


@pytest.fixture
def images(tmp_path):
    (tmp_path / "images").mkdir()
    for path in sorted(SOURCE.iterdir())[:3]:
        shutil.copy(path, tmp_path / "images")
    return tmp_path / "images"


def predicted(images, weights, **options):
    out = images.parent / "out.parquet"
    fpeval.predict(images, weights, out, **options)
    return pd.read_parquet(out)


def untrained(path, kind="DetectionModel", config="yolo26n.yaml", channels=3, **extra):
    import torch
    from ultralytics.nn import tasks

    model = getattr(tasks, kind)(config, ch=channels, nc=2, verbose=False)
    model.args = {"imgsz": 64, "task": tasks.guess_model_task(model)}
    torch.save({"model": model.eval(), "train_args": model.args, **extra}, path)
    return path


@pytest.mark.parametrize(
    "name", ["fire_yolov5s.pt", "Sam's/best.pt", "yolov5n.pt", "my_best_model/weights/best.pt"]
)
def test_the_file_that_was_named_is_the_one_that_runs(images, weights, tmp_path_factory, name):
    # Ultralytics rewrites only paths without a "u".
    folder = tmp_path_factory.mktemp("w")
    untrained(folder / "fire_yolov5su.pt")
    path = write(folder / name, weights.read_bytes())
    found = predicted(images, folder / "my_best_model" if "my_" in name else path, cache_dir=folder)
    pd.testing.assert_frame_equal(found, predicted(images, weights))


def test_a_refused_checkpoint_gets_the_cause_and_a_way_out(images, tmp_path):
    path = untrained(tmp_path / "custom.pt", extra=shlex.shlex)
    with refused(r"(?s)shlex\.shlex.*yolo export model=\S+custom.pt.*save_conf=True"):
        predicted(images, path)


def test_an_old_torch_loads_no_checkpoint(images, weights, monkeypatch):
    monkeypatch.delattr("torch.serialization.get_unsafe_globals_in_checkpoint")
    with refused("takes torch 2.6"):
        predicted(images, weights)


def test_a_model_with_five_channels(tmp_path, images):
    import cv2
    from ultralytics import YOLO

    (tmp_path / "bands").mkdir()
    pages = np.random.default_rng(0).integers(255, size=(5, 64, 64), dtype=np.uint8)
    cv2.imwritemulti(str(tmp_path / "bands/a.tiff"), list(pages))
    path = untrained(tmp_path / "bands.pt", channels=5)
    (theirs,) = YOLO(path).predict(tmp_path / "bands", conf=0.0)
    ours = predicted(tmp_path / "bands", path, floor=0.0)
    np.testing.assert_array_equal(ours["score"], theirs.boxes.conf.numpy())
    with refused("has 1 channel, but the model takes 5"):
        predicted(images, path)


@pytest.mark.parametrize(
    ("kind", "task"), [("SegmentationModel", "seg"), ("OBBModel", "obb"), ("PoseModel", "pose")]
)
def test_an_exports_task_is_not_guessed_from_its_name(images, tmp_path, kind, task):
    from ultralytics import YOLO

    model = YOLO(untrained(tmp_path / "best.pt", kind, f"yolo11n-{task}.yaml"))
    export = model.export(format="onnx", simplify=False)
    theirs = YOLO(export, model.task).predict(images, conf=0.0, max_det=5)
    scores = np.concatenate([(r.boxes if r.obb is None else r.obb).conf.numpy() for r in theirs])
    np.testing.assert_array_equal(predicted(images, export, floor=0.0, max_det=5)["score"], scores)


def test_a_damaged_shard_is_computed_again(images, weights, tmp_path):
    whole = predicted(images, weights)
    for shard in (tmp_path / ".cache").rglob("*.parquet"):
        data = bytearray(shard.read_bytes())
        data[len(data) // 3 : len(data) // 3 + 200] = bytes(200)
        shard.write_bytes(data)
    pd.testing.assert_frame_equal(predicted(images, weights), whole)


def test_ultralytics_under_another_distributions_name(images, weights, monkeypatch):
    from importlib import metadata

    def version(name, original=metadata.version):
        return original("not-installed" if name == "ultralytics" else name)

    monkeypatch.setattr(metadata, "version", version)
    assert len(predicted(images, weights))


def test_no_libgl(images, weights, tmp_path):
    write(tmp_path / "cv2.py", "raise ImportError('libGL.so.1: cannot open shared object file')")
    command = [sys.executable, "-m", "fpeval", "evaluate", images, weights, "--all-negative"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "opencv-python-headless" in done.stderr


@pytest.mark.parametrize("lost", [False, True])
def test_a_cluster_with_no_workers_or_a_lost_scheduler(images, weights, lost):
    import time

    import dask
    from distributed import LocalCluster

    scheduler = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "20s" if lost else "2s"}),
        LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=scheduler
        ) as cluster,
        ThreadPoolExecutor(1) as thread,
    ):
        running = thread.submit(predicted, images, weights, scheduler=cluster.scheduler_address)
        while lost and not cluster.scheduler.tasks and not running.done():
            time.sleep(0.05)
        if lost:
            cluster.close()
        with refused("Lost the Dask scheduler" if lost else "no worker"):
            running.result(timeout=120)


def test_commands_are_quoted_for_windows_too():
    words = ["model=C:\\My Models\\Sam's.pt", "imgsz=96,128", "conf=0.5"]
    assert command_line(words) == '"model=C:\\My Models\\Sam\'s.pt" "imgsz=96,128" conf=0.5'
    words.append("model=$HOME `x`.pt")
    echoed = subprocess.check_output(
        ["sh", "-c", f"printf '%s\\n' {command_line(words)}"], text=True
    )
    assert echoed.splitlines() == words
