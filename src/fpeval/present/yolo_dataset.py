"""Write images and their labels as a dataset that Ultralytics trains on."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from fpeval.core.errors import InputError
from fpeval.core.machine import require_opencv
from fpeval.core.tables import MARKED, Dataset, Floats, Labels, Mask
from fpeval.join.coordinates import need_sizes
from fpeval.read.clips import frames_at
from fpeval.read.images import absolute
from fpeval.read.mined import MINED_COMMENT
from fpeval.read.splits import data_yaml_of
from fpeval.read.text_rows import read_rows


class _Places:
    """Where each image and its label file go. Images of one name get a number."""

    def __init__(self, root: Path, split: str) -> None:
        self.folders = [root / kind / split for kind in ("images", "labels")]
        self.taken: set[str] = set()
        for folder in self.folders:
            folder.mkdir(parents=True, exist_ok=True)

    def add(self, stem: str, suffix: str, rows: list[Any]) -> Path:
        while stem.casefold() in self.taken:
            stem = f"{stem}-{len(self.taken)}"
        self.taken.add(stem.casefold())
        text = "".join(" ".join(f"{value:.8g}" for value in row) + "\n" for row in rows)
        (self.folders[1] / f"{stem}.txt").write_text(text)
        return self.folders[0] / f"{stem}{suffix}"


def write_images(dataset: Dataset, chosen: list[int], root: Path, split: str) -> None:
    assert dataset.images.paths
    places = _Places(root, split)
    labels = dataset.labels
    outlined = labels.shapes is not None and any(labels.shapes)
    for image in chosen:
        source = Path(dataset.images.paths[image])
        own = labels.take(labels.image == image)
        original = dataset.label_files.get(dataset.images.paths[image])
        rows = _original_rows(original) if original else []
        rows += _rows(dataset, own.take(own.kind == MARKED) if original else own, outlined)
        # A copy, since Ultralytics rewrites JPEGs that it finds fault with.
        shutil.copyfile(
            source, places.add(source.stem, source.suffix, _alike(rows, dataset, outlined))
        )


def write_frames(frames: dict[str, set[int]], root: Path) -> list[str]:
    """Frames by their clip's path, as negatives."""
    require_opencv()
    import cv2

    places = _Places(root, "train")
    names = []
    for path, wanted in frames.items():
        for number, frame in frames_at(path, wanted):
            file = places.add(f"{Path(path).stem}_{number:06}", ".jpg", [])
            file.write_bytes(cv2.imencode(".jpg", frame)[1].tobytes())
            names.append(file.name)
    return names


def _original_rows(path: str) -> list[Any]:
    rows = read_rows([path])
    return list(np.split(rows.values, rows.start[1:])) if len(rows.start) else []


def _alike(rows: list[Any], dataset: Dataset, outlined: bool) -> list[Any]:
    """Ultralytics refuses a file that mixes boxes with polygons, or with poses."""
    if dataset.kpt_shape:
        return [np.pad(row, (0, 5 + int(np.prod(dataset.kpt_shape)) - len(row))) for row in rows]
    if not outlined:
        return rows
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
    return [
        row if len(row) > 5 else [row[0], *(row[1:3] + corners * row[3:]).clip(0, 1).ravel()]
        for row in rows
    ]


def _rows(dataset: Dataset, labels: Labels, outlined: bool) -> list[Any]:
    if not dataset.normalised:
        need_sizes(dataset.images, labels)
        labels = labels.scaled(1 / dataset.images.sizes)
    low, high = labels.ltwh[:, :2].clip(0, 1), (labels.ltwh[:, :2] + labels.ltwh[:, 2:]).clip(0, 1)
    boxes = np.c_[labels.cls, (low + high) / 2, high - low]
    shapes = labels.shapes if outlined and labels.shapes is not None else [None] * len(boxes)
    return [
        np.append(box[0], _outline(shape).clip(0, 1)) if shape else box
        for box, shape in zip(boxes, shapes, strict=True)
    ]


def _outline(shape: list[Floats] | Mask) -> Floats:
    """One polygon for all of an object's parts, which goes back between them the way it came."""
    if isinstance(shape, dict):
        require_opencv()
        import cv2
        from pycocotools import mask

        pixels = np.ascontiguousarray(mask.decode(shape))
        contours = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        shape = [(contour[:, 0] + 0.5) / shape["size"][::-1] for contour in contours]
    if len(shape) == 1 and len(shape[0]) > 2:
        return shape[0]
    starts = [part[:1] for part in shape]
    return np.vstack(
        [np.zeros((0, 2)), *map(np.vstack, zip(shape, starts, strict=True)), *starts[::-1]]
    )


def write_yamls(
    dataset: Dataset, data: Path, root: Path, split: str, *, combine: bool, whole: bool = False
) -> None:
    """`data.yaml` has the mined images alone, and `combined.yaml` the train split of `data` too."""
    original = data_yaml_of(data)
    found: dict[str, list[str]] = {}
    for name, places in original.splits(None).items() if original else ():
        try:
            found[name] = [absolute(original.find(place, [])[1]) for place in places if original]
        except InputError:
            continue
    own = f"images/{split}"
    document: dict[str, object] = {"train": own, "val": found.get("val", own)}
    document["names"] = dict(enumerate(dataset.names))
    if dataset.kpt_shape:
        document["kpt_shape"] = list(dataset.kpt_shape)
    if original and "flip_idx" in original.entries:
        document["flip_idx"] = [int(value) for value in original.entries["flip_idx"]]
    if original and "channels" in original.entries:
        document["channels"] = int(original.entries["channels"])
    if split != "train":
        document |= {**found, split: own}
    files = {"data.yaml": document}
    if combine:
        files["combined.yaml"] = document | {"train": [*found["train"], "images/train"]}
    for name, content in files.items():
        comment = MINED_COMMENT if name == "data.yaml" and not whole else ""
        text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
        (root / name).write_text(comment + text, "utf-8")
