"""YOLO text labels: boxes, polygons, oriented boxes and pose rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fpeval.core.classes import name_key
from fpeval.core.notes import Note
from fpeval.core.options import LabelOptions, needs_shapes
from fpeval.core.tables import AS_ASKED, Bools, Dataset, Images, Ints, Labels, to_ltwh
from fpeval.core.text import counted
from fpeval.read.text_rows import TextRows, read_rows
from fpeval.read.validate import checked_boxes, checked_classes, refuse

# Ultralytics lets coordinates stray this far outside 0..1.
SLACK = 0.01


@dataclass(frozen=True)
class Classes:
    names: list[str]
    named: bool = True
    ordered: bool = True
    # Rows that name their class are not YOLO's own, so their boxes may be laid out otherwise.
    in_rows: bool = False


def read_yolo(
    source: str,
    images: Images,
    files: list[str | None],
    classes: Classes,
    settings: LabelOptions,
    notes: list[Note],
) -> Dataset:
    labelled = np.flatnonzero([file is not None for file in files]).astype(np.int32)
    words: dict[str, int] = {}
    rows = read_rows([file for file in files if file is not None], words)
    if words:
        classes = _numbered(rows, list(words), classes)
    absent = len(files) - len(labelled)
    empty = len(labelled) - len(np.unique(rows.file))
    if absent or empty:
        notes.append(Note("no_label_file", absent=absent, empty=empty))
    dataset = from_rows(source, images, rows, labelled[rows.file], classes, settings, notes)
    label_files = {p: file for p, file in zip(images.paths or (), files, strict=False) if file}
    return replace(dataset, label_files={} if words else label_files)


def _numbered(rows: TextRows, words: list[str], listed: Classes) -> Classes:
    """Put indices in place of class names: those of the list of classes, if there is one."""
    known = listed.names if listed.named else []
    names = known or list({name_key(word): word for word in sorted(words, key=name_key)}.values())
    index = {name_key(name): place for place, name in enumerate(names)}
    places = np.array([index.get(name_key(word), -1) for word in words])
    word = rows.column(0).astype(int)
    refuse(places[word] < 0, rows.where, lambda n: f"{words[word[n]]!r} is not a listed class.")
    rows.values[rows.start] = places[word]
    return Classes(names, ordered=bool(known), in_rows=True)


def from_rows(
    source: str,
    images: Images,
    rows: TextRows,
    image: Ints,
    classes: Classes,
    settings: LabelOptions,
    notes: list[Note],
) -> Dataset:
    width = rows.width
    kpt_shape = settings["kpt_shape"]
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
    layout = classes.in_rows and settings["box_format"]
    pixels = bool(layout and (width == 5).all() and most.max(initial=0) > 2)
    hint = (
        "for pixels, give `box_format=`" if classes.in_rows else "for pose rows, give `kpt_shape=`"
    )
    # The corners of an oriented box may leave the image.
    slack = np.where(
        (width == 9) & (needs_shapes(settings) and settings["match"] != "mask"), 1, SLACK
    )
    refuse(
        (np.maximum(-least, most - 1) > slack) & (not pixels),
        rows.where,
        f"coordinates must be fractions of the image, 0 to 1 ({hint}).",
    )
    ltwh = to_ltwh(rows.four(1), layout or "cxcywh")
    shapes = rows.enclose(ltwh, polygon, width, needs_shapes(settings))
    labels = Labels(
        image=image,
        cls=cls,
        ltwh=checked_boxes(ltwh, rows.where),
        shapes=shapes,
        kind=np.zeros(len(cls), np.int8),
    )
    if (repeats := _repeats(rows, labels)).any():
        notes.append(Note("repeated_labels", rows=int(repeats.sum())))
        labels = labels.take(~repeats)
    return Dataset(
        source=source,
        images=images,
        labels=labels,
        names=classes.names,
        named=classes.named and bool(classes.names),
        ordered=classes.ordered,
        normalised=not pixels,
        box_format=AS_ASKED if classes.in_rows else None,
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
        key = labels.image[row], *rows.values[rows.start[row] :][: rows.width[row]]
        repeats[row] = key in seen
        seen.add(key)
    return repeats
