"""Write the images with the worst false alarms as a YOLO dataset to retrain on."""

from __future__ import annotations

import os
import re
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from fpeval.api.load import load_runs
from fpeval.api.result import Result
from fpeval.core.errors import InputError, counted
from fpeval.core.options import DEFAULT_CONF, Options, PathLike, require
from fpeval.core.tables import CROWD, Document, Ints
from fpeval.join.units import need_sizes
from fpeval.match.fp_types import WRONG_CLASS
from fpeval.read.images import SPLIT_WORDS, absolute
from fpeval.read.labels.layout import WHOLE, data_yaml_of, find_splits
from fpeval.read.text_rows import read_rows


@dataclass(frozen=True)
class Mined:
    path: str
    images: list[str]
    false_positives: int
    combined: bool
    notes: list[str]


def mine(
    data: PathLike,
    pred: Any,
    out: PathLike,
    *,
    conf: float = DEFAULT_CONF,
    top: int = 500,
    per_group: int = 5,
    **options: Any,
) -> Mined:
    """Copy the `top` images with the highest-scoring false positives, and their labels, to `out`.

    At most `per_group` come from one group. The split is `train` unless one is named.
    """
    settings, out = Options(**options), Path(out)
    require(top > 0, "top", "above 0", top)
    require(per_group > 0, "per_group", "above 0", per_group)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not empty. Give a new folder.")
    settings = replace(settings, split=_split_to_mine(Path(data), settings))
    result = Result(load_runs(data, [pred], settings)[0], settings)
    dataset, notes = result.dataset, list(result.notes)
    if not dataset.has_boxes or not dataset.images.paths:
        raise InputError("Mining needs the image files (see --images) and labels with boxes.")

    kept = result.at(conf).kept
    false = kept.rows[kept.false_boxes]
    # A second or loose box on a real object is no false alarm, so those images come last.
    on_object = result.diagnosis(conf).type[false] < WRONG_CLASS
    ranked = result.detections.image[false[np.argsort(on_object, kind="stable")]]
    chosen = _choose(result, ranked, top, per_group, notes)
    if not chosen:
        notes.append(f"There is no false positive above conf {conf:g}, so nothing was written.")
        return Mined(str(out), [], 0, False, notes)
    if SPLIT_WORDS.get(settings.split or "train") != "train":
        notes.append(f"A model trained on these can no longer be judged on {settings.split}.")

    staging = out.absolute().with_name(f".{out.absolute().name}.{os.urandom(4).hex()}.partial")
    try:
        _write_images(result, chosen, staging)
        combined = _write_yamls(result, Path(data), staging)
        staging.replace(out)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    names = [dataset.images.names[image] for image in chosen]
    return Mined(str(out), names, int(np.isin(ranked, chosen).sum()), combined, notes)


def _split_to_mine(data: Path, options: Options) -> str | None:
    if options.split:
        return options.split
    splits = find_splits(data, options)
    if "train" in splits:
        return "train"
    own = Path(absolute(data))
    words = [*re.findall(r"[a-z]+", own.name.lower()), own.parent.name.lower()]
    held_out = sorted(
        SPLIT_WORDS.get(word, "train") for word in (words if WHOLE in splits else splits)
    )
    if held_out := [split for split in held_out if split != "train"]:
        raise InputError(
            f"{data} is not a train split, and mining others spoils later evaluation. "
            f"To do it anyway, pass --split {held_out[-1]}."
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
        if image not in crowded and taken[group := int(result.groups.of_image[image])] < per_group:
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
        rows = _original_rows(original) if original else _box_rows(result, image)
        text = "".join(" ".join(f"{value:.8g}" for value in row) + "\n" for row in rows)
        (root / "labels/train" / f"{stem}.txt").write_text(text)


def _original_rows(path: str) -> list[Any]:
    """Polygons and keypoints stay as they are. Ultralytics refuses a file that mixes in boxes."""
    rows = read_rows([path])
    split = list(np.split(rows.values, rows.start[1:])) if len(rows.start) else []
    if len(set(rows.width == 5)) < 2:
        return split
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
    return [
        r if len(r) > 5 else [r[0], *(r[1:3] + corners * r[3:]).clip(0, 1).ravel()] for r in split
    ]


def _box_rows(result: Result, image: int) -> list[Any]:
    dataset = result.dataset
    labels = dataset.labels.take(dataset.labels.image == image)
    if not dataset.normalised:
        need_sizes(dataset.images, labels, result.options)
        labels = labels.scaled(1 / dataset.images.sizes)
    low, high = labels.xywh[:, :2].clip(0, 1), (labels.xywh[:, :2] + labels.xywh[:, 2:]).clip(0, 1)
    return list(np.c_[labels.cls, (low + high) / 2, high - low])


def _write_yamls(result: Result, data: Path, root: Path) -> bool:
    """`data.yaml` for the mined images alone, and `combined.yaml` with the original's too."""
    original = data_yaml_of(data)
    found: dict[str, list[str]] = {}
    for split, places in original.splits(None).items() if original else ():
        try:
            found[split] = [absolute(original.find(place)[1]) for place in places if original]
        except InputError:
            continue
    document: Document = {"train": "images/train", "val": found.get("val", "images/train")}
    document["names"] = dict(enumerate(result.dataset.names))
    for key in ("kpt_shape", "flip_idx"):
        if original and key in original.entries:
            document[key] = [int(value) for value in original.entries[key]]
    files = {"data.yaml": document}
    if "train" in found:
        files["combined.yaml"] = document | {"train": [*found["train"], "images/train"]}
    for name, content in files.items():
        (root / name).write_text(
            yaml.safe_dump(content, sort_keys=False, allow_unicode=True), "utf-8"
        )
    return "train" in found
