"""The programs that are timed, each in a process of its own: `programs.py NAME ARGUMENT...`.

Each prints, on its last line, JSON with its answer, and with its own `seconds` if it times itself.
Imports stand inside the functions, since they are part of what is timed.
"""

import json
import sys
import time


def _all_curves(result):
    curves = result.curves()
    return time.perf_counter(), {"ap": result.summary()["ap"], "curves": len(curves)}


def fpeval_curves(data, pred, workers=None):
    import fpeval

    return _all_curves(fpeval.evaluate(data, pred, workers=workers and int(workers)))[1]


def fpeval_beside_a_thread(data, pred):
    import threading

    threading.Thread(target=threading.Event().wait, daemon=True).start()
    return fpeval_curves(data, pred)


def fpeval_arrays(path):
    import pickle

    import fpeval

    with open(path, "rb") as stream:
        data, pred = pickle.load(stream)
    evaluate = fpeval.evaluate
    start = time.perf_counter()
    stop, answer = _all_curves(evaluate(data, pred, box_format="xywh"))
    return answer | {"seconds": stop - start}


def fpeval_document(data, pred, options):
    import fpeval

    return fpeval.evaluate(data, pred, **json.loads(options)).at().to_dict()["counts"]


def fpeval_compare(*files):
    import fpeval

    return fpeval.compare(*files).to_dict()["gate"]


def fpeval_predict(weights, source, imgsz, device, folder):
    import tempfile

    import fpeval

    settings = {"imgsz": int(imgsz), "device": device, "cache_dir": tempfile.mkdtemp(dir=folder)}
    done = fpeval.predict(source, weights, f"{folder}/out.parquet", **settings)
    return {"detections": done.detections}


def _coco_evaluation(library, data, pred):
    from importlib import import_module

    parts = (".coco", ".cocoeval") if library == "pycocotools" else ("", "")
    labels = import_module(library + parts[0]).COCO(data)
    evaluation = import_module(library + parts[1]).COCOeval(labels, labels.loadRes(pred), "bbox")
    params = evaluation.params
    params.iouThrs, params.maxDets = [0.5], [100_000]
    params.areaRng, params.areaRngLbl = [[0, 1e10]], ["all"]
    evaluation.params = params
    return evaluation


def coco(library, data, pred, timed="whole"):
    import numpy as np

    evaluation = _coco_evaluation(library, data, pred)
    start = time.perf_counter()
    evaluation.evaluate()
    evaluation.accumulate()
    seconds = {} if timed == "whole" else {"seconds": time.perf_counter() - start}
    precision = np.asarray(evaluation.eval["precision"])
    return {"ap": float(precision[precision > -1].mean())} | seconds


def hotcoco_compare(data, first, second, resamples):
    import hotcoco

    evaluations = [_coco_evaluation("hotcoco", data, pred) for pred in (first, second)]
    for evaluation in evaluations:
        evaluation.evaluate()
    hotcoco.compare(*evaluations, n_bootstrap=int(resamples))
    return {}


def supervision(data, pred):
    from pathlib import Path

    import numpy as np
    import supervision as sv
    from supervision.metrics import Precision

    root = Path(data)
    dataset = sv.DetectionDataset.from_yolo(
        f"{root}/images/val", f"{root}/labels/val", f"{root}/data.yaml"
    )
    metric = Precision(averaging_method=sv.metrics.AveragingMethod.MICRO)
    for image, labels in dataset.annotations.items():
        file = Path(pred, Path(image).stem + ".txt")
        rows = np.loadtxt(file, ndmin=2) if file.exists() else np.zeros((0, 6))
        boxes = sv.xcycwh_to_xyxy(rows[:, 1:5]) * 640
        metric.update(
            sv.Detections(boxes, confidence=rows[:, 5], class_id=rows[:, 0].astype(int)), labels
        )
    return {"precision": float(metric.compute().precision_at_50)}


def predict_loop(weights, source, imgsz, device):
    from ultralytics import YOLO

    results = YOLO(weights).predict(
        source, imgsz=int(imgsz), device=device, conf=0.001, stream=True, verbose=False
    )
    return {"detections": sum(len(result.boxes.data.cpu().numpy()) for result in results)}


def decoding(weights, image, imgsz):
    """The seconds that one image takes to decode, and to decode and predict."""
    from timeit import repeat

    from ultralytics import YOLO
    from ultralytics.utils.patches import imread

    model, settings = YOLO(weights), {"imgsz": int(imgsz), "conf": 0.001, "verbose": False}
    steps = {"decode": lambda: imread(image), "both": lambda: model(imread(image), **settings)}
    return {name: sorted(repeat(step, number=1, repeat=21))[10] for name, step in steps.items()}


def watched_validation(weights, data, folder):
    """The seconds that the last epoch's validation took, and how many of them were ours."""
    from ultralytics import YOLO

    import fpeval
    from fpeval.infer.training import Watcher

    epochs = []

    def timed(method):
        def call(*arguments):
            start, result = time.perf_counter(), method(*arguments)
            epochs[-1]["ours"] += time.perf_counter() - start
            return result

        return call

    Watcher._collect, Watcher._score = timed(Watcher._collect), timed(Watcher._score)
    fpeval.watch(model := YOLO(weights), max_fppi=1)
    model.add_callback("on_val_start", lambda _: epochs.append({"ours": 0, "start": time.time()}))
    model.add_callback("on_val_end", lambda _: epochs[-1].update(end=time.time()))
    quick = {"epochs": 2, "fraction": 0.05, "workers": 0, "plots": False, "amp": False}
    model.train(data=data, project=folder, device="cpu", **quick)
    return {"ours": epochs[1]["ours"], "validation": epochs[1]["end"] - epochs[1]["start"]}


def open_report(path):
    import shutil

    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(f"file://{path}")
        page.wait_for_selector("#gallery .tile")
        return {"seconds": time.perf_counter() - start}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
