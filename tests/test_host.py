"""The library leaves its host as it found it, and works in hosts of every kind."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from scenes import DIGITS, V1, V2, coco_labels, result_row, write, write_clip

import fpeval
from fpeval.core import parallel

# Importing NumPy, SciPy or OpenCV changes a process too; a host that uses us has accepted those.
HOST = """
import gc, logging, multiprocessing, os, pathlib, signal, sys, threading, warnings
from concurrent.futures import ThreadPoolExecutor
import cv2, matplotlib.figure, pandas, scipy.sparse, scipy.special
from PIL import Image
digits, v1, v2, weights, clip, out, threads, first = sys.argv[1:]

def state():
    import torch
    from ultralytics import utils
    from ultralytics.nn import tasks
    return {
        "environment": dict(os.environ), "warnings": list(warnings.filters),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "signals": [signal.getsignal(s) for s in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD, signal.SIGPIPE)],
        "pillow": Image.MAX_IMAGE_PIXELS, "streams": (sys.stdout is sys.__stdout__, sys.stderr is sys.__stderr__),
        "threads": (threading.active_count(), torch.get_num_threads()),
        "processes": (multiprocessing.active_children(), multiprocessing.get_start_method(True)),
        "log": (utils.LOGGER.level, len(utils.LOGGER.handlers), utils.LOGGER.filters),
        "switches": (utils.VERBOSE, utils.SAFE_LOAD, tasks.SAFE_LOAD, utils.checks.AUTOINSTALL, dict(utils.SETTINGS)),
    }

def work(n):
    import fpeval
    fpeval.save(fpeval.evaluate(digits, v2, classes="9").choose(max_fpr=0.05), f"{out}/{n}")
    fpeval.compare(digits, v1, v2, classes="9", resamples=100).to_dict()
    fpeval.video(clip, weights, all_negative=True, cache_dir=f"{out}/cache{n}").to_dict()

if first == "ultralytics":
    from ultralytics import YOLO
    import torchvision
    import torch
    torch.set_num_threads(3)
    before = state()
if first != "plain":
    if threads == "1":
        work(0)
    else:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    assert first != "ultralytics" or state() == before, [(k, v, before[k]) for k, v in state().items() if v != before[k]]
from ultralytics import YOLO
import torchvision
after = state()
print("STATE", after | {"environment": sorted(after["environment"].items()), "warnings": sorted(map(str, after["warnings"]))})
"""


def python(code, *arguments, **settings):
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        capture_output=True,
        text=True,
        **settings,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("threads", [1, 4])
def test_the_host_is_as_a_plain_import_of_ultralytics_leaves_it(weights, tmp_path, threads):
    arguments = DIGITS, V1, V2, weights, write_clip(tmp_path / "a.avi", 4)
    environment = {
        k: v for k, v in os.environ.items() if k not in ("YOLO_VERBOSE", "YOLO_AUTOINSTALL")
    }
    plain, ours, _ = (
        python(HOST, *arguments, tmp_path / first, threads, first, env=environment)
        for first in ("plain", "fpeval", "ultralytics")
    )
    assert ours == plain[plain.index("STATE") :]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_that_the_host_frees_goes_back_to_the_system():
    code = """
import numpy as np, fpeval
resident = lambda: int(open("/proc/self/statm").read().split()[1]) * 4096 / 1e6
fpeval.evaluate([[(10, 10, 30, 30, 0)]], [[(10, 10, 30, 30, 0.9, 0)]]).at().to_dict()
before = resident()
blocks = [np.ones(10_000_000, np.uint8) for _ in range(31)]
del blocks[:30]
print(resident() - before)
"""
    assert float(python(code)) < 50


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Enough JSON to be shared between processes."""
    folder = tmp_path_factory.mktemp("large")
    labels = coco_labels({f"{n}.jpg": [(1, (0, 0, 9, 9))] for n in range(2500)})
    rows = [
        result_row(1 + n // 130, 1, (n % 130, 0, n % 130 + 9, 9), n * 7919 % 1000 / 1000)
        for n in range(325_000)
    ]
    return write(folder / "labels.json", labels), write(folder / "found.json", rows)


def test_processes_are_used_only_when_asked_and_change_nothing(large, monkeypatch, run):
    pools, start = [], parallel.process_pool
    monkeypatch.setattr(
        parallel, "process_pool", lambda *given: pools.append(given[:2]) or start(*given)
    )
    alone = fpeval.compare(*large, large[1], resamples=500).to_dict()
    assert pools == []
    # Beside another thread, a fork could inherit a lock that is never released.
    with ThreadPoolExecutor(1) as thread:
        shared = thread.submit(fpeval.compare, *large, large[1], resamples=500, workers=2).result()
    assert shared.to_dict() == alone
    assert pools == [(2, "spawn")] * 2
    assert (
        run("compare", *large, large[1], "--resamples", 500, "--json").json["differences"]
        == alone["differences"]
    )


@pytest.mark.skipif(sys.platform != "linux", reason="forks only on Linux")
def test_a_program_of_one_thread_forks_its_workers(large):
    code = """
import os, sys, fpeval
os.register_at_fork(after_in_parent=lambda: print("forked"))
print(fpeval.evaluate(*sys.argv[1:]).summary()["ap"])
print(fpeval.evaluate(*sys.argv[1:], workers=2).summary()["ap"])
"""
    alone, *forks, shared = python(code, *large).split()
    assert (forks, shared) == (["forked"] * 2, alone)


def test_a_fault_in_a_worker_is_the_plain_loops(large, tmp_path):
    broken = write(tmp_path / "found.json", large[1].read_text()[:-40] + "x}]")
    for workers in (None, 2):
        with pytest.raises(fpeval.InputError, match="line 1: not valid JSON"):
            fpeval.evaluate(large[0], broken, workers=workers)
    with parallel.processes(2), pytest.raises(ValueError, match="'x'"):
        list(parallel.process_map(int, [*"1234567", "x", "y"], ""))


@pytest.mark.skipif(sys.platform == "win32", reason="has no SIGCHLD")
def test_a_host_that_ignores_its_children_and_lacks_memfd(large):
    code = """
import os, signal, sys
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
vars(os).pop("memfd_create", None)
import fpeval
from fpeval.cli.main import main
data, pred = sys.argv[1:]
assert fpeval.compare(data, pred, pred, resamples=100).passed
assert fpeval.evaluate(data, pred, workers=2).at().to_dict()["counts"]["detections"] == 325_000
sys.exit(main(["compare", data, pred, pred]))
"""
    assert "not clearly different" in python(code, *large, timeout=120)


@pytest.mark.parametrize(
    ("flags", "status"), [([], 0), (["--max-fpr", "0.001"], 1), (["--help"], 141)]
)
def test_a_closed_pipe_is_no_failed_budget(flags, status):
    source, sink = os.pipe()
    os.close(source)
    command = [sys.executable, "-m", "fpeval", "evaluate", DIGITS, V2, "--json", *flags]
    assert subprocess.run(command, stdout=sink, stderr=sink).returncode == status
    os.close(sink)
