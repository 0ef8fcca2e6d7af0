"""Write the images with the worst false alarms as a YOLO dataset to retrain on."""

from __future__ import annotations

import os
import shutil
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from fpeval.api.evaluate import Result
from fpeval.api.keywords import entry_point
from fpeval.api.load import load_runs
from fpeval.core.errors import InputError, counted
from fpeval.core.opencv import require_opencv
from fpeval.core.records import Record
from fpeval.core.settings import (
    DEFAULT_CONF,
    BoxFormat,
    Classes,
    Head,
    LabelSettings,
    MatchSettings,
    NamedColumns,
    Names,
    Options,
    Overlap,
    PathLike,
    Size,
    WholeLabelSettings,
    among,
    require,
)
from fpeval.core.tables import CROWD, Floats, Ints, Mask
from fpeval.join.coordinates import need_sizes
from fpeval.match.fp_types import WRONG_CLASS
from fpeval.read.images import absolute, split_name, splits_named_by
from fpeval.read.splits import WHOLE, data_yaml_of, find_splits
from fpeval.read.text_rows import read_rows


class Mined(Record, frozen=True):
    path: str
    images: list[str]
    false_positives: int
    combined: bool
    notes: list[str]


@entry_point("`mine` takes images, and reports no rates")
def mine(
    data: PathLike,
    pred: Any,
    out: PathLike,
    *,
    conf: float = DEFAULT_CONF,
    top: int = 500,
    per_group: int = 5,
    split: str | None = None,
    format: str | None = None,
    images: PathLike | None = None,
    image_size: Size | None = None,
    classes: Classes = (),
    names: Names | None = None,
    all_negative: bool = False,
    kpt_shape: Size | None = None,
    pred_format: str | None = None,
    pred_names: Names | None = None,
    score_column: int | None = None,
    drop_unknown: bool = False,
    all_processed: bool = False,
    as_is: bool = False,
    column: NamedColumns = (),
    box_format: BoxFormat | None = None,
    class_offset: int | None = None,
    negatives: PathLike | None = None,
    negatives_pred: Any = (),
    group_by: str | None = None,
    metadata: PathLike | None = None,
    match: Overlap = "box",
    match_iou: float = 0.5,
    floor: float | None = None,
    skip_unreadable: bool = False,
    imgsz: int | Size | None = None,
    nms_iou: float | None = None,
    max_det: int | None = None,
    half: bool = False,
    head: Head | None = None,
    device: str | None = None,
    batch: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cache_dir: PathLike | None = None,
    optional: Collection[str] = (),
) -> Mined:
    """Copy the images with the highest-scoring false positives, and their labels, to a dataset.

    Parameters
    ----------
    out : a new folder
    conf : only false positives above this count
    top, per_group : the most images to take in all, and from one group
    split : by default `train`, since mining another split spoils it for evaluation
    data, pred and the other keywords
        As in `evaluate`.

    Examples
    --------
    >>> data, pred = "fixtures/digits", "fixtures/runs/v2/predict-val"
    >>> len(fpeval.mine(data, pred, "hard", split="val", top=20).images)
    20
    """
    options, out = among(Options, locals()), Path(out)
    require(top > 0, "top", "above 0", top)
    require(per_group > 0, "per_group", "above 0", per_group)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not empty. Give a new folder.")
    options = replace(
        options,
        split=split or _split_to_mine(Path(data), options.only(LabelSettings)),
    )
    if split:
        # Naming a split also says that it may be mined, even where the data have no others.
        options = replace(options, optional=[*optional, "split"])
    result = Result(
        load_runs(data, [pred], options, labels=WholeLabelSettings)[0], options.only(MatchSettings)
    )
    dataset, notes = result.dataset, list(result.notes)
    if not dataset.has_boxes or not dataset.images.paths:
        raise InputError("Mining needs the image files (see `images=`) and labels with boxes.")

    kept = result.at(conf).kept
    false = kept.rows[kept.false_boxes]
    # A second or loose box on a real object is no false alarm, so those images come last.
    on_object = result.diagnosis(conf).type[false] < WRONG_CLASS
    ranked = result.detections.image[false[np.argsort(on_object, kind="stable")]]
    chosen = _choose(result, ranked, top, per_group, notes)
    if not chosen:
        notes.append(f"There is no false positive above conf {conf:g}, so nothing was written.")
        return Mined(str(out), [], 0, False, notes)
    if split_name(options.split or "train") != "train":
        notes.append(f"A model trained on these can no longer be judged on {options.split}.")

    staging = out.absolute().with_name(f".{out.absolute().name}.{os.urandom(4).hex()}.partial")
    try:
        _write_images(result, chosen, staging)
        combined = _write_yamls(result, Path(data), staging)
        staging.replace(out)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    names = [dataset.images.names[image] for image in chosen]
    return Mined(str(out), names, int(np.isin(ranked, chosen).sum()), combined, notes)


def _split_to_mine(data: Path, settings: LabelSettings) -> str | None:
    splits = find_splits(data, settings)
    if "train" in splits:
        return "train"
    named = splits_named_by(data) if WHOLE in splits else splits.keys()
    if held_out := sorted(named & {"val", "test"}):
        raise InputError(
            f"{data} is not a train split, and mining others spoils later evaluation. "
            f"To do it anyway, pass `split={held_out[-1]!r}`."
        )
    return None


def _choose(result: Result, ranked: Ints, top: int, per_group: int, notes: list[str]) -> list[int]:
    labels = result.dataset.labels
    crowded = set(labels.image[labels.kind == CROWD].tolist())
    candidates = list(dict.fromkeys(ranked.tolist()))
    if skipped := len(crowded.intersection(candidates)):
        notes.append(f"Left out {counted(skipped, 'image')} with crowds, which YOLO cannot label.")
    taken: Counter[int] = Counter()
    chosen = []
    for image in candidates:
        if (
            image not in crowded
            and taken[group := int(result.run.groups.of_image[image])] < per_group
        ):
            taken[group] += 1
            chosen.append(image)
    return chosen[:top]


def _write_images(result: Result, chosen: list[int], root: Path) -> None:
    images, stems = result.dataset.images, set[str]()
    for folder in ("images", "labels"):
        (root / folder / "train").mkdir(parents=True)
    assert images.paths
    for image in chosen:
        source = Path(images.paths[image])
        original = result.dataset.label_files.get(images.paths[image])
        stem = source.stem
        while stem.casefold() in stems:
            stem = f"{stem}-{image}"
        stems.add(stem.casefold())
        # A copy, since Ultralytics rewrites JPEGs that it finds fault with.
        shutil.copyfile(source, root / "images/train" / f"{stem}{source.suffix}")
        rows = _original_rows(original) if original else _rows(result, image)
        text = "".join(" ".join(f"{value:.8g}" for value in row) + "\n" for row in rows)
        (root / "labels/train" / f"{stem}.txt").write_text(text)


def _original_rows(path: str) -> list[Any]:
    """Polygons and keypoints stay as they are. Ultralytics refuses a file that mixes in boxes."""
    rows = read_rows([path])
    split = list(np.split(rows.values, rows.start[1:])) if len(rows.start) else []
    if len(set(rows.width == 5)) < 2:
        return split
    return [r if len(r) > 5 else [r[0], *_corners(r[1:])] for r in split]


def _corners(centred: Floats) -> Floats:
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
    return np.ravel((centred[:2] + corners * centred[2:]).clip(0, 1))


def _rows(result: Result, image: int) -> list[Any]:
    """Outlines if the dataset has any, since a model for masks or oriented boxes needs them."""
    dataset = result.dataset
    labels = dataset.labels.take(dataset.labels.image == image)
    if not dataset.normalised:
        need_sizes(dataset.images, labels)
        labels = labels.scaled(1 / dataset.images.sizes)
    low, high = labels.ltwh[:, :2].clip(0, 1), (labels.ltwh[:, :2] + labels.ltwh[:, 2:]).clip(0, 1)
    boxes = np.c_[labels.cls, (low + high) / 2, high - low]
    if labels.shapes is None or not any(dataset.labels.shapes):  # type: ignore[arg-type]
        return list(boxes)
    return [
        [box[0], *(_outline(shape).clip(0, 1).ravel() if shape else _corners(box[1:]))]
        for box, shape in zip(boxes, labels.shapes, strict=True)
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


def _write_yamls(result: Result, data: Path, root: Path) -> bool:
    """`data.yaml` for the mined images alone, and `combined.yaml` with the original's too."""
    original = data_yaml_of(data)
    found: dict[str, list[str]] = {}
    for split, places in original.splits(None).items() if original else ():
        try:
            found[split] = [absolute(original.find(place, [])[1]) for place in places if original]
        except InputError:
            continue
    document: dict[str, object] = {"train": "images/train", "val": found.get("val", "images/train")}
    document["names"] = dict(enumerate(result.dataset.names))
    if result.dataset.kpt_shape:
        document["kpt_shape"] = list(result.dataset.kpt_shape)
    if original and "flip_idx" in original.entries:
        document["flip_idx"] = [int(value) for value in original.entries["flip_idx"]]
    if original and "channels" in original.entries:
        document["channels"] = int(original.entries["channels"])
    files = {"data.yaml": document}
    if "train" in found:
        files["combined.yaml"] = document | {"train": [*found["train"], "images/train"]}
    for name, content in files.items():
        (root / name).write_text(
            yaml.safe_dump(content, sort_keys=False, allow_unicode=True), "utf-8"
        )
    return "train" in found
