import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scenes import DIGITS, alarms, boxes, inside, notes_of, refused, write, write_clip

import fpeval
from fpeval.cli.main import main
from fpeval.core.files import sha256
from fpeval.core.tables import to_xyxy

SOURCE = DIGITS.parent / "images/val"


@pytest.fixture
def images(tmp_path):
    """Eight scenes, in three sizes."""
    folder = tmp_path / "scenes"
    folder.mkdir()
    for n, path in enumerate(sorted(SOURCE.iterdir())[:8]):
        Image.open(path).convert("RGB").resize([(96, 96), (128, 60), (70, 140)][n % 3]).save(
            folder / f"{n}.png"
        )
    return folder


def ours(folder, model, conf=0.001, **options):
    found = inside(fpeval.evaluate(folder, model, all_negative=True, **options)).detections
    return np.c_[found.image, found.cls, found.score, to_xyxy(found.ltwh)][
        found.score > np.float32(conf)
    ]


def theirs(folder, model, conf, **arguments):
    from ultralytics import YOLO

    results = YOLO(model, task="detect").predict(folder, conf=conf, **arguments)
    return np.vstack(
        [
            np.c_[np.full(len(r), n), r.boxes.data.numpy()[:, [5, 4, 0, 1, 2, 3]]]
            for n, r in enumerate(results)
        ]
    )


def head(name):
    """How the installed Ultralytics is told which head to use."""
    from ultralytics.utils import DEFAULT_CFG_DICT

    if name and "end2end" in DEFAULT_CFG_DICT:
        return {"end2end": name == "nms-free"}
    return {"nms": False} if name == "nms-free" else {}


def export(weights, folder, **arguments):
    from ultralytics import YOLO

    return YOLO(shutil.copy(weights, folder)).export(
        format="onnx", imgsz=96, simplify=False, **arguments
    )


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ({"head": "nms"}, {}),
        ({"head": "nms-free"}, {}),
        (
            {"imgsz": 64, "nms_iou": 0.3, "max_det": 7, "device": "cpu"},
            {"imgsz": 64, "iou": 0.3, "max_det": 7},
        ),
        ({"onnx": True}, {}),
    ],
    ids=["NMS head", "NMS-free head", "settings", "ONNX"],
)
def test_kept_detections_equal_predict(images, weights, tmp_path, options, arguments):
    model = export(weights, tmp_path) if options.pop("onnx", False) else weights
    arguments = arguments | head(options.get("head"))
    sizes = set()
    for conf in (0.001, 0.05, 0.25, 0.5):
        expected = theirs(images, model, conf, **arguments)
        np.testing.assert_allclose(ours(images, model, conf, **options), expected, atol=1e-9)
        sizes.add(len(expected))
    assert len(sizes) > 1


def test_results_in_memory_and_saved_text_agree_with_the_weights(images, weights, tmp_path):
    from ultralytics import YOLO

    results = YOLO(weights).predict(
        images, conf=0.05, save_txt=True, save_conf=True, project=tmp_path, name="run"
    )
    for result in results:
        for kind in ("csv", "json"):
            write(
                tmp_path / kind / f"{Path(result.path).stem}.{kind}",
                getattr(result, f"to_{kind}")(),
            )
    points = [
        fpeval.evaluate(images, pred, all_negative=True, names=DIGITS).at(0.3).point("9")
        for pred in (
            weights,
            results,
            iter(results),
            *(tmp_path / name for name in ("run", "csv", "json")),
        )
    ]
    assert len({(boxes(point), alarms(point)) for point in points}) == 1
    assert boxes(points[0])[1] > 0


def test_a_batch_of_mixed_sizes_changes_nothing_but_rounding(images, weights):
    batched, single = (ours(images, weights, 0.1, batch=batch) for batch in (4, 1))
    np.testing.assert_allclose(batched[:, [0, 2]], single[:, [0, 2]], atol=1e-3)
    assert len(theirs(images, weights, 0.1, batch=4)) != len(single)


def test_a_batch_that_nms_gave_up_on_is_run_again(images, weights, monkeypatch):
    from itertools import count
    from types import SimpleNamespace

    from ultralytics.utils import nms

    expected = ours(images, weights, head="nms")
    monkeypatch.setattr(nms, "time", SimpleNamespace(time=count(step=60).__next__))
    assert (
        len(theirs(images, weights, 0.001, batch=4, rect=False, **head("nms"))) < len(expected) / 2
    )
    np.testing.assert_allclose(ours(images, weights, batch=4, head="nms"), expected, atol=1e-9)


def test_a_conf_baked_into_an_export_is_the_floor(images, weights, tmp_path):
    result = fpeval.evaluate(
        images, export(weights, tmp_path, nms=True, conf=0.3, **head("nms")), all_negative=True
    )
    assert (inside(result).floor.conf, inside(result).floor.known) == (0.3, True)
    with pytest.raises(fpeval.InputError, match=r"below 0\.3"):
        result.at(0.25)


def test_an_export_with_a_fixed_batch(images, weights, tmp_path):
    single = ours(images, export(weights, tmp_path), 0.1, batch=4)
    np.testing.assert_allclose(
        ours(images, export(weights, tmp_path, batch=3), 0.1), single, atol=1e-2
    )


def test_the_cache_serves_only_what_is_unchanged(images, weights, tmp_path):
    import torch

    model = Path(shutil.copy(weights, tmp_path))

    def ran(**options):
        notes = notes_of(fpeval.evaluate(images, model, all_negative=True, **options))
        return notes["ran_weights"]["ran"] > 0

    assert [ran(), ran(), ran(imgsz=64)] == [True, False, True]
    stat = (images / "0.png").stat()
    write(images / "0.png", (images / "3.png").read_bytes())
    os.utime(images / "0.png", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert [ran(), ran()] == [True, False]
    for shard in (tmp_path / ".cache").rglob("*.parquet"):
        write(shard, shard.read_bytes()[:-20])
    assert ran()
    torch.save(torch.load(model, weights_only=False) | {"epoch": 3}, model)
    assert ran()


def test_the_saved_file_describes_itself_and_needs_no_torch(images, weights, tmp_path, run):
    out = tmp_path / "saved.parquet"
    assert (
        run("predict", images, weights, "--out", out, "--floor", 0.98, "--json").json["files"] == 8
    )
    frame = pd.read_parquet(out)
    assert frame["image"].nunique() == 8
    assert 0 < frame["score"].isna().sum() < 8
    code = (
        "import sys, fpeval\n"
        f"for pred in {str(out)!r}, {str(weights)!r}:\n"
        f"    result = fpeval.evaluate({str(images)!r}, pred, all_negative=True, floor=0.98)\n"
        "    found = result.at(0.98).to_dict()\n"
        "    used = found['settings']\n"
        "    print(found['counts']['detections'], used['floor'], used['model']['weights_sha256'])\n"
        "assert not {'torch', 'ultralytics', 'cv2'} & set(sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    assert printed.splitlines() == [f"{frame['score'].count()} 0.98 {sha256(weights)}"] * 2

    shutil.copy(images / "0.png", images / "new.png")
    assert "never processed 1 image" in run("evaluate", images, out, "--all-negative").err
    other = write(tmp_path / "mine.parquet", "not ours")
    assert (run("predict", images, weights, "--out", other).status, other.read_text()) == (
        2,
        "not ours",
    )


def test_an_unreadable_image_stops_the_run_or_is_counted(images, weights, run):
    write(images / "broken.jpg", b"\xff\xd8 nothing more")
    arguments = "evaluate", images, weights, "--all-negative", "--json"
    for _ in range(2):
        stopped = run(*arguments)
        assert (stopped.status, stopped.out) == (2, "")
        assert "broken.jpg cannot be read" in stopped.err
        document = run(*arguments, "--skip-unreadable").json
        assert document["counts"]["images"] == 8
        assert "Left out 1 unreadable image." in document["notes"]


def test_a_model_with_more_classes_than_the_data(images, weights, tmp_path):
    run_folder = tmp_path / "train"
    (run_folder / "weights").mkdir(parents=True)
    shutil.copy(weights, run_folder / "weights/best.pt")
    nines = ours(images, run_folder, names=["9"])
    everything = ours(images, weights)
    np.testing.assert_array_equal(nines[:, 2:], everything[everything[:, 1] == 9][:, 2:])


@pytest.mark.parametrize(("task", "match"), [("seg", "mask"), ("obb", "obb"), ("pose", "box")])
def test_other_tasks_match_their_own_saved_text(images, tmp_path, task, match):
    """Labels are the model's own output, so every detection is a hit."""
    import torch
    from ultralytics import YOLO

    torch.manual_seed(0)
    model = YOLO(f"yolo11n-{task}.yaml")
    for branch in model.model.model[-1].cv3:
        branch[-1].bias.data[0] = 1
    for branch in model.model.model[-1].cv2:
        branch[-1].bias.data.view(4, -1)[:, 1] = 20
    for branch in model.model.model[-1].cv4 if task == "seg" else ():
        branch[-1].bias.data.fill_(1)
        model.model.model[-1].proto.cv3.bn.bias.data.fill_(1)
    model.save(tmp_path / "model.pt")
    settings = {"imgsz": 96, "max_det": 3}
    YOLO(tmp_path / "model.pt").predict(
        images, save_txt=True, save_conf=True, project=tmp_path, name="run", **settings
    )
    for file in (tmp_path / "run/labels").iterdir():
        write(
            images / file.name,
            "\n".join(row.rpartition(" ")[0] for row in file.read_text().splitlines()),
        )
    options = {
        "match": match,
        "kpt_shape": (17, 3) if task == "pose" else None,
        "classes": 0,
    }
    for pred, own in (("model.pt", settings), ("run", {})):
        assert boxes(fpeval.evaluate(images, tmp_path / pred, **options, **own).at().point()) == (
            24,
            0,
            0,
        )


def test_pred_names_rename_a_models_classes(images, weights):
    names = list("abcdefghij")
    np.testing.assert_array_equal(
        ours(images, weights, names=names, pred_names=names), ours(images, weights)
    )


def test_weights_that_cannot_be_used(images, tmp_path, run):
    import torch

    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": Payload()}, tmp_path / "code.pt")
    write(tmp_path / "junk.pt", "junk")
    for name, message in (
        ("code", "could not run"),
        ("junk", "could not run"),
        ("absent", "no such weights"),
    ):
        outcome = run("evaluate", images, tmp_path / f"{name}.pt", "--all-negative")
        assert outcome.status == 2
        assert message in outcome.err
    assert not (tmp_path / "ran").exists()


def test_ultralytics_sends_and_installs_nothing_even_if_it_was_imported_first(
    images, weights, monkeypatch
):
    from ultralytics import YOLO
    from ultralytics.utils import checks, events

    from fpeval.infer.model import Model

    sent, installs, read = [], set(), Model.read
    monkeypatch.setattr(type(events.events), "__call__", lambda *given: sent.append(given))
    monkeypatch.setattr(checks, "AUTOINSTALL", True)
    monkeypatch.setattr(
        Model, "read", lambda *given: installs.add(checks.AUTOINSTALL) or read(*given)
    )
    ours(images, weights)
    assert (sent, installs, checks.AUTOINSTALL) == ([], {False}, True)
    YOLO(weights).predict(images)
    assert sent


@pytest.mark.parametrize(
    "place",
    [
        "fpeval.infer.model.result_rows",
        "fpeval.infer.model._arguments",
        "ultralytics.engine.results.Boxes.cpu",
    ],
)
def test_a_fault_of_ours_during_inference_is_not_bad_input(
    images, weights, monkeypatch, capsys, place
):
    monkeypatch.setattr(place, lambda *_, **__: 1 / 0)
    assert main(["evaluate", str(images), str(weights), "--all-negative"]) == 70
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_the_settings_in_force_are_recorded_and_printed(images, weights, run):
    arguments = (
        "evaluate",
        images,
        weights,
        "--all-negative",
        "--half",
        "--imgsz",
        50,
        "--max-det",
        3,
    )
    outcome = run(*arguments, "--device", "mps", "--json")
    used = outcome.json["settings"]["model"]["settings"]
    assert (used["half"], used["device"], used["imgsz"], used["max_det"]) == (False, "cpu", 64, 3)
    for note in ("--half was not used", "--device was not used", "--imgsz was rounded up to 64"):
        assert note in outcome.err
    full = theirs(images, weights, 0.25, imgsz=64, max_det=3)[:, 0]
    assert (
        outcome.json["counts"]["cut_by_max_det"] == (np.bincount(full.astype(int)) == 3).sum() > 0
    )
    printed = " ".join(run(*arguments).out.split())
    assert "tiny.pt, imgsz 64," in printed
    assert "max_det cut boxes above the conf in" in printed
    assert "max_det cut" not in run(*arguments, "--max-det", 300).out
    assert "half" not in run("sweep", *arguments[1:], "--max-fppi", 1, "--empirical").out


def test_settings_that_a_model_cannot_take_are_refused(images, weights, tmp_path):
    with refused("`nms_iou=` cannot apply: tiny.pt: it runs no NMS"):
        ours(images, weights, head="nms-free", nms_iou=0.5)
    baked = export(weights, tmp_path, nms=True, conf=0.3, **head("nms"))
    for option in (
        {"nms_iou": 0.5},
        {"head": "nms-free"},
        {"imgsz": 64},
        {"max_det": 1000},
        {"floor": 0.1},
    ):
        with refused(f"`{next(iter(option))}=` cannot apply"):
            ours(images, baked, **option)
    result = fpeval.evaluate(images, baked, all_negative=True, nms_iou=0.5, optional=["nms_iou"])
    assert inside(result).run.provenance.settings.nms_iou is None
    assert notes_of(result)["not_used"]["keyword"] == "nms_iou"


@pytest.mark.parametrize("conf", [0.1, 0.4])
def test_thresholds_apply_to_results_and_keep_unlisted_classes(images, weights, tmp_path, conf):
    from ultralytics import YOLO

    text = f"format_version: 1\nclasses: {{'9': {{conf: {conf}}}, '3': {{conf: 0.5}}}}"
    thresholds = fpeval.Thresholds.load(write(tmp_path / "t.yaml", text))
    kept = thresholds.apply(YOLO(weights).predict(images, conf=thresholds.lowest))
    for cls in range(10):
        expected = theirs(images, weights, {9: conf, 3: 0.5}.get(cls, 0.25))[:, 1] == cls
        assert sum(int((r.boxes.cls == cls).sum()) for r in kept) == expected.sum()


@pytest.fixture(scope="module")
def unbroken(weights, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    fpeval.predict(SOURCE, weights, folder / "out.parquet", floor=0.1, cache_dir=folder)
    return pd.read_parquet(folder / "out.parquet")


def wait_for_a_shard(cache):
    deadline = time.monotonic() + 120
    while not list(cache.rglob("[!.]*.parquet")):
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes(weights, unbroken, tmp_path, stop):
    out = tmp_path / "out.parquet"
    command = [
        sys.executable,
        "-m",
        "fpeval",
        "predict",
        SOURCE,
        weights,
        "--out",
        out,
        "--floor",
        "0.1",
    ]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        wait_for_a_shard(tmp_path / ".cache")
        process.send_signal(stop)
        assert (process.stdout.read(), process.wait()) == (
            b"",
            130 if stop == signal.SIGINT else -stop,
        )
    assert not out.exists()
    (note,) = fpeval.predict(SOURCE, weights, out, floor=0.1).notes
    assert " on 240 images" not in note
    assert " on 0 images" not in note
    pd.testing.assert_frame_equal(pd.read_parquet(out), unbroken)


def test_a_full_disk_leaves_nothing_half_written(images, weights, tmp_path):
    import resource

    out = tmp_path / "out.parquet"
    command = [sys.executable, "-B", "-m", "fpeval", "predict", images, weights, "--out", out]
    full = subprocess.run(
        command,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)),
    )
    assert (full.returncode, full.stdout) == (2, "")
    assert "File too large" in full.stderr
    assert not [path for path in tmp_path.rglob("*") if "parquet" in path.name]
    assert fpeval.predict(images, weights, out).detections == len(ours(images, weights))


def test_local_workers_equal_one_process(weights, unbroken, tmp_path):
    fpeval.predict(SOURCE, weights, tmp_path / "out.parquet", floor=0.1, workers=2)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), unbroken)


def test_a_dask_cluster_that_loses_a_worker_equals_one_process(weights, unbroken, tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    from distributed import Client, LocalCluster

    clips = tmp_path / "clips"
    for n in range(3):
        write_clip(clips / f"{n}.avi", 12)
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
    }
    scheduler = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            local_directory=tmp_path,
            scheduler_kwargs=scheduler,
            **local,
        ) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor(1) as thread,
    ):
        workers, address = client.run(os.getpid), cluster.scheduler_address
        running = thread.submit(
            fpeval.predict, SOURCE, weights, tmp_path / "out.parquet", floor=0.1, scheduler=address
        )
        wait_for_a_shard(tmp_path / ".cache")
        busy = [worker for worker, tasks in client.processing().items() if tasks]
        os.kill(workers[busy[0]], signal.SIGKILL)
        running.result(timeout=300)
        spread = fpeval.video(
            clips, weights, all_negative=True, scheduler=address, cache_dir=tmp_path / "other"
        )
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), unbroken)
    assert (
        spread.to_dict()["classes"]
        == fpeval.video(clips, weights, all_negative=True).to_dict()["classes"]
    )


@pytest.mark.parametrize("stride", [1, 3])
def test_video_from_weights_saved_predictions_and_text_agree(weights, tmp_path, stride):
    import cv2
    from ultralytics import YOLO

    frames = [cv2.imread(str(path)) for path in sorted(SOURCE.iterdir())[:50]]
    clips = write_clip(tmp_path / "clips/cam_1.mp4", frames[:30]).parent
    write_clip(clips / "cam_2.avi", frames[30:], fps=5)
    YOLO(weights).predict(
        clips,
        conf=0.1,
        vid_stride=stride,
        save_txt=True,
        save_conf=True,
        project=tmp_path,
        name="text",
    )
    fpeval.predict(clips, weights, tmp_path / "saved.parquet", stride=stride)
    options = {
        "all_negative": True,
        "names": DIGITS,
        "classes": "9",
        "stride": stride,
        "conf": 0.6,
        "cooldown": 0,
    }
    results = [
        fpeval.video(clips, pred, **options)
        for pred in (weights, tmp_path / "saved.parquet", tmp_path / "text")
    ]
    first, *others = (result.to_dict()["overall"]["events"] for result in results)
    assert others == [first, first]
    assert first["false"] > 0
    assert first["target_free_hours"] * 3600 == pytest.approx(7)
    peaks = [inside(result).peak_boxes() for result in results]
    np.testing.assert_allclose(peaks[1:], [peaks[0]] * 2, atol=1e-4)
