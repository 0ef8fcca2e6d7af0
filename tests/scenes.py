"""Small scenes, written as the files that users have. Images are 100 x 100; boxes are corners."""

import contextlib
import copy
import io
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fpeval
from fpeval.match.greedy import FP, IGNORED, TP

ROOT = Path(__file__).parent.parent
DIGITS = ROOT / "fixtures/digits/data.yaml"
V1, V2 = (ROOT / f"fixtures/runs/{version}/predict-val" for version in ("v1", "v2"))
G, F = (10, 10, 30, 30), (60, 60, 80, 80)


def refused(message):
    return pytest.raises(fpeval.InputError, match=message)


def inside(result):
    """What a public result is a view of."""
    return getattr(result, "_outcome", None) or getattr(result, "_evaluation", result)


def on_images(result, keep):
    return replace(result, _evaluation=inside(result).on_images(keep))


def notes_of(result):
    """The facts of each note, by its code."""
    own = inside(result)
    notes = getattr(own, "all_notes", None) or getattr(own, "run", own).notes
    return {note.code: note.facts for note in notes}


def reason_of(result, name=None):
    return inside(result).decisions[name].reason


def failures_of(comparison):
    return [failure.reason for failure in inside(comparison).paired.failures]


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def picture(path, size=(100, 100), shade=128, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, (shade, shade, shade)).save(path, **options)
    return path


def xywh(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def yolo_row(cls, box, *score):
    x, y, w, h = xywh(box)
    return " ".join(
        f"{v:g}" for v in (cls, (x + w / 2) / 100, (y + h / 2) / 100, w / 100, h / 100, *score)
    )


def yolo_dataset(root, labels, names=("smoke", "fire"), split="val"):
    """`labels` maps an image's stem to its (class, box) rows."""
    (root / "labels" / split).mkdir(parents=True, exist_ok=True)
    for stem, rows in labels.items():
        picture(root / "images" / split / f"{stem}.jpg")
        if rows:
            write(
                root / "labels" / split / f"{stem}.txt", "\n".join(yolo_row(*row) for row in rows)
            )
    splits = "".join(
        f"{folder.name}: images/{folder.name}\n" for folder in (root / "images").iterdir()
    )
    return write(root / "data.yaml", f"{splits}names: {json.dumps(list(names))}\n")


def text_run(root, found):
    """`found` maps an image's stem to its (class, box, score) rows."""
    (root / "labels").mkdir(parents=True, exist_ok=True)
    for stem, rows in found.items():
        write(root / "labels" / f"{stem}.txt", "".join(yolo_row(*row) + "\n" for row in rows))
    return root


def coco_labels(labels, categories=((1, "smoke"), (2, "fire"))):
    """`labels` maps a file name to its (category id, box) rows. Image ids count from 1."""
    return {
        "images": [
            {"id": n, "file_name": f, "width": 100, "height": 100} for n, f in enumerate(labels, 1)
        ],
        "categories": [{"id": identity, "name": name} for identity, name in categories],
        "annotations": [
            {"id": 0, "image_id": n, "category_id": category, "bbox": xywh(box)}
            for n, rows in enumerate(labels.values(), 1)
            for category, box in rows
        ],
    }


def result_row(image, category, box, score, **more):
    return {"image_id": image, "category_id": category, "bbox": xywh(box), "score": score, **more}


def in_memory(labels, found, **options):
    """Both are lists, by image, of (class, box) and (class, box, score) rows."""
    data = [[(*box, cls) for cls, box in rows] for rows in labels]
    pred = [[(*box, score, cls) for cls, box, score in rows] for rows in found]
    return fpeval.evaluate(data, pred, **{"names": ["smoke", "fire"], "floor": 0} | options)


def boxes(point):
    return tuple(point["boxes"][key] for key in ("tp", "fp", "fn"))


def alarms(point):
    return tuple(point["images"][key] for key in ("tp", "fp", "tn", "fn"))


def overall(data, pred, conf=0.25, **options):
    return fpeval.evaluate(data, pred, **options).at(conf).point()


def random_scenes(seed, images=60, classes=3):
    """COCO labels and results on a coarse grid, full of ties, crowds and boxes with no area."""
    rng = np.random.default_rng(seed)

    def rows(most):
        for image in rng.permutation(images).tolist():
            for _ in range(rng.integers(most) * (rng.random() < 0.8)):
                box = [*rng.integers(4, size=2).tolist(), *rng.choice([0, 2, 3, 4, 6], 2).tolist()]
                yield {
                    "image_id": image,
                    "category_id": int(rng.integers(classes)) + 1,
                    "bbox": box,
                }

    labels = {
        "info": {},
        "images": [
            {"id": n, "file_name": f"im{n}.jpg", "width": 12, "height": 12}
            for n in rng.permutation(images).tolist()
        ],
        "categories": [{"id": n + 1, "name": f"c{n}"} for n in range(classes)],
        "annotations": [
            row | {"id": n, "area": 1, "iscrowd": int(rng.random() < 0.1)}
            for n, row in enumerate(rows(12), 1)
        ],
    }
    return labels, [row | {"score": int(rng.integers(1, 10)) / 10} for row in rows(25)]


def evaluate_json(folder, labels, results, **options):
    files = write(folder / "labels.json", labels), write(folder / "results.json", results)
    return fpeval.evaluate(*files, **{"floor": 0} | options)


def pycocotools_evaluation(labels, results, ious=(0.5,), kind="bbox"):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = copy.deepcopy(labels)
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(copy.deepcopy(results)), kind)
        params = evaluation.params
        params.iouThrs, params.maxDets, params.areaRng = np.array(ious), [10**6], [[-1, 1e10]]
        evaluation.evaluate()
        evaluation.accumulate()
    return evaluation


def write_clip(path, frames, fps=10):
    import cv2

    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(frames, int):
        frames = np.random.default_rng(0).integers(255, size=(frames, 32, 32, 3), dtype=np.uint8)
    codec = cv2.VideoWriter_fourcc(*("MJPG" if path.suffix == ".avi" else "mp4v"))
    writer = cv2.VideoWriter(str(path), codec, fps, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def noise(path, seed):
    pixels = np.random.default_rng(seed).integers(255, size=(100, 100, 3), dtype=np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def distinct_dataset(root, labels, seed=0, split="val"):
    data = yolo_dataset(root, labels, names=["smoke"], split=split)
    for number, stem in enumerate(labels):
        noise(root / "images" / split / f"{stem}.jpg", [seed, number])
    return data


def specks(root, stems, seed=0):
    """Every second image has an object, and every one a tiny false box."""
    labels = {stem: [(0, G)] * (n % 2) for n, stem in enumerate(stems)}
    found = {
        stem: [(0, (70, 70, 75, 75), 0.9), *[(0, G, 0.8)] * len(own)]
        for stem, own in labels.items()
    }
    return distinct_dataset(root, labels, seed), text_run(root / "pred", found)


def three_alarms(root, clips=("a",)):
    found = {f"{clip}_{n}": [(0, G, 0.8)] for clip in clips for n in (5, 25, 45)}
    for clip in clips:
        write_clip(root / f"clips/{clip}.avi", 60)
    return root / "clips", text_run(root / "pred", found)


def assert_same_verdicts(result, labels, results, iou, kind="bbox"):
    expected = np.full(len(results), -1)
    for scene in filter(None, pycocotools_evaluation(labels, results, [iou], kind).evalImgs):
        verdicts = np.where(scene["dtIgnore"][0], IGNORED, np.where(scene["dtMatches"][0], TP, FP))
        expected[np.array(scene["dtIds"], int) - 1] = verdicts
    by_image = np.argsort([row["image_id"] for row in results], kind="stable")
    assert {TP, FP} <= set(expected)
    assert inside(result).matches.status.tolist() == expected[by_image].tolist()


def suggested(tmp_path, run, data, pred, *flags):
    """The filters that the report suggests, saved as it says."""
    import html

    run("evaluate", data, pred, "--out", tmp_path / "first", *flags)
    page = (tmp_path / "first/report.html").read_text()
    lines = re.search(r'<pre class="command">(.*?)</pre>', page, re.DOTALL)[1]
    return write(tmp_path / "filters.yaml", html.unescape(lines))
