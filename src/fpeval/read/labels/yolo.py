"""YOLO text labels: boxes, polygons, oriented boxes and pose rows."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from fpeval.core.errors import InputError, counted, some
from fpeval.core.options import Options
from fpeval.core.tables import Bools, Dataset, Images, Labels, to_xywh
from fpeval.read.images import list_files, stem_of
from fpeval.read.text_rows import TextRows, read_rows
from fpeval.read.validate import checked_boxes, checked_classes, refuse

NOT_LABELS = re.compile(r"(?i)(classes|train|val|valid|test|labels|readme.*|license.*|notes)\.txt")
# Ultralytics lets coordinates stray this far outside 0..1.
SLACK = 0.01


@dataclass(frozen=True)
class Classes:
    names: list[str]
    named: bool = True


def label_folder(image_folder: str) -> str:
    """Ultralytics' rule: the last `images` in the path becomes `labels`."""
    parts = image_folder.split("/")
    for place in reversed(range(len(parts))):
        if parts[place].lower() in ("images", "jpegimages"):
            for word in ("labels", "Labels"):
                if os.path.isdir(folder := "/".join([*parts[:place], word, *parts[place + 1 :]])):
                    return folder
            break
    return image_folder


def label_files(paths: list[str], notes: list[str]) -> list[str | None] | None:
    """Each image's label file. None if the images have no labels anywhere."""
    rows_by_folder = defaultdict(list)
    for row, path in enumerate(paths):
        rows_by_folder[path[: path.rfind("/")]].append(row)
    files: list[str | None] = [None] * len(paths)
    orphans: list[str] = []
    bare, empty_folder = [], False
    for images, rows in rows_by_folder.items():
        folder = label_folder(images)
        listed = list_files(folder, {".txt"}, deep=False) if os.path.isdir(folder) else []
        by_stem = {path[len(folder) + 1 : -4]: path for path in listed}
        for row in rows:
            files[row] = by_stem.get(stem_of(paths[row]))
        if folder != images:
            empty_folder = True
            used = {files[row] for row in rows}
            orphans += [p for p in listed if p not in used and not is_other_text(p)]
        elif not any(files[row] for row in rows):
            bare.append(images)
    if not any(files):
        if orphans and len(rows_by_folder) == 1 and not _listed_apart(orphans, paths):
            raise InputError(
                f"No label file is named after an image: {orphans[0]} against {paths[0]}."
            )
        return files if empty_folder else None
    if bare:
        notes.append(f"No labels were found for {some(bare)}; those images count as negatives.")
    if orphans and not _listed_apart(orphans, paths):
        notes.append(
            f"Left out {counted(len(orphans), 'label file')} with no image: {some(orphans, 1)}."
        )
    return files


def _listed_apart(orphans: list[str], paths: list[str]) -> bool:
    """Whether the spare label files belong to images of another split in the same folder."""
    folder, suffix = os.path.dirname(paths[0]), os.path.splitext(paths[0])[1]
    return os.path.exists(f"{folder}/{os.path.basename(orphans[0])[:-4]}{suffix}")


def is_other_text(path: str) -> bool:
    return bool(NOT_LABELS.fullmatch(os.path.basename(path)))


def read_yolo(
    source: str,
    images: Images,
    files: list[str | None],
    classes: Classes,
    options: Options,
    notes: list[str],
) -> Dataset:
    labelled = np.flatnonzero([file is not None for file in files]).astype(np.int32)
    rows = read_rows([file for file in files if file is not None])
    width, kpt_shape = rows.width, options.kpt_shape
    posed = width == (5 + kpt_shape[0] * kpt_shape[1] if kpt_shape else 5)
    polygon = (width >= 7) & (width % 2 == 1) & (kpt_shape is None)
    if not kpt_shape:
        rows.refuse_unannounced_keypoints()
    refuse(~(posed | polygon | (width == 5)), rows.where, lambda row: _wrong_width(width[row]))

    cls = checked_classes(rows.column(0), rows.where)
    if count := len(classes.names):
        refuse(
            cls >= count,
            rows.where,
            lambda row: f"class {cls[row]} is not among the {counted(count, 'class')} named.",
        )
    least, most = rows.extents(np.where(polygon, width, 5))
    refuse(
        # The corners of an oriented box may leave the image.
        np.maximum(-least, most - 1) > np.where((width == 9) & (options.match == "obb"), 1, SLACK),
        rows.where,
        "coordinates must be fractions of the image, 0 to 1 (for pose rows, give --kpt-shape).",
    )
    xywh = to_xywh(rows.four(1), "cxcywh")
    shapes = rows.enclose(xywh, polygon, width, options.match != "box")
    labels = Labels(
        image=labelled[rows.file],
        cls=cls,
        xywh=checked_boxes(xywh, rows.where),
        shapes=shapes,
        kind=np.zeros(len(cls), np.int8),
    )
    if (repeats := _repeats(rows, labels)).any():
        notes.append(f"Counted {counted(int(repeats.sum()), 'repeated label row')} once.")
        labels = labels.take(~repeats)
    return Dataset(
        source=source,
        images=images,
        labels=labels,
        names=classes.names,
        named=classes.named and bool(classes.names),
        normalised=True,
        label_files={p: file for p, file in zip(images.paths or (), files, strict=False) if file},
        notes=notes,
    )


def _wrong_width(width: int) -> str:
    hint = " Are these predictions, or tracks with an id?" if width == 6 else ""
    return f"expected `class cx cy w h` or a polygon, found {counted(width, 'value')}.{hint}"


def _repeats(rows: TextRows, labels: Labels) -> Bools:
    """Rows that repeat an earlier row of their file, number for number."""
    repeats = np.zeros(len(labels), bool)
    order = np.lexsort((labels.xywh.sum(axis=1), labels.image))
    alike = (np.diff(labels.image[order]) == 0) & (np.diff(labels.xywh.sum(axis=1)[order]) == 0)
    seen = set()
    for row in np.union1d(order[:-1][alike], order[1:][alike]):
        key = rows.file[row], *rows.values[rows.start[row] :][: rows.width[row]]
        repeats[row] = key in seen
        seen.add(key)
    return repeats
