"""YOLO text labels: boxes, polygons, oriented boxes and pose rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fpeval.core.errors import counted
from fpeval.core.settings import LabelSettings
from fpeval.core.tables import Bools, Dataset, Images, Labels, to_ltwh
from fpeval.read.text_rows import TextRows, read_rows
from fpeval.read.validate import checked_boxes, checked_classes, refuse

# Ultralytics lets coordinates stray this far outside 0..1.
SLACK = 0.01


@dataclass(frozen=True)
class Classes:
    names: list[str]
    named: bool = True


def read_yolo(
    source: str,
    images: Images,
    files: list[str | None],
    classes: Classes,
    settings: LabelSettings,
    notes: list[str],
) -> Dataset:
    labelled = np.flatnonzero([file is not None for file in files]).astype(np.int32)
    rows = read_rows([file for file in files if file is not None])
    width, kpt_shape = rows.width, settings.kpt_shape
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
        np.maximum(-least, most - 1) > np.where((width == 9) & (settings.match == "obb"), 1, SLACK),
        rows.where,
        "coordinates must be fractions of the image, 0 to 1 (for pose rows, give `kpt_shape=`).",
    )
    ltwh = to_ltwh(rows.four(1), "cxcywh")
    shapes = rows.enclose(ltwh, polygon, width, settings.shapes)
    labels = Labels(
        image=labelled[rows.file],
        cls=cls,
        ltwh=checked_boxes(ltwh, rows.where),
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
    order = np.lexsort((labels.ltwh.sum(axis=1), labels.image))
    alike = (np.diff(labels.image[order]) == 0) & (np.diff(labels.ltwh.sum(axis=1)[order]) == 0)
    seen = set()
    for row in np.union1d(order[:-1][alike], order[1:][alike]):
        key = rows.file[row], *rows.values[rows.start[row] :][: rows.width[row]]
        repeats[row] = key in seen
        seen.add(key)
    return repeats
