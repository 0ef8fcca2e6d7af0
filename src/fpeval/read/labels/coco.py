"""COCO annotation files, with boxes or (as camera traps have) only image-level labels."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fpeval.core.classes import name_key
from fpeval.core.errors import InputError, check_class_count
from fpeval.core.notes import Note
from fpeval.core.options import BoxOptions, LabelOptions, needs_shapes
from fpeval.core.tables import Dataset, Floats, Images, Ints, Labels, objects
from fpeval.read.coco_shapes import ABSENT, enclosing_box, float_rows, read_shape
from fpeval.read.documents import parse_json, read_json
from fpeval.read.images import posix
from fpeval.read.labels.named import number, turned_about_centre
from fpeval.read.locate import located
from fpeval.read.names import NEGATIVE_WORDS, distinct, wanted_keys
from fpeval.read.source import Source
from fpeval.read.validate import Where, checked_boxes, checked_sizes, refuse


class Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str | None = None
    width: float | None = None
    height: float | None = None
    split: Any = None
    subset: Any = None


class Category(msgspec.Struct, gc=False):
    id: int | str
    name: str | int
    supercategory: str | None = None


class Box(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Unlike a tuple of any length, it never wakes the garbage collector."""

    left: float = np.nan
    top: float = np.nan
    width: float = np.nan
    height: float = np.nan
    one_too_many: float = np.nan


NO_BOX = Box()


class Annotation(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int | str
    bbox: Box | None = None
    segmentation: msgspec.Raw = ABSENT
    iscrowd: bool | None = False
    ignore: bool | None = False
    score: float | None = None
    attributes: msgspec.Raw = ABSENT


class Coco(msgspec.Struct):
    images: list[Image]
    categories: list[Category]
    annotations: list[Annotation]


def read(source: Source, settings: LabelOptions) -> Dataset:
    path = source.path
    coco: Coco = read_json(path, Coco)
    notes: list[Note] = []
    if coco.annotations and all(a.score is not None and a.score < 1 for a in coco.annotations):
        notes.append(Note("labels_have_scores", file=path.name))
    # pycocotools breaks ties in AP by image id.
    coco.images.sort(key=lambda image: (isinstance(image.id, str), image.id))
    coco.categories = _without_roboflow_parent(coco, notes)
    images, labels = tables(coco, path, settings)
    names = distinct([str(category.name).strip() for category in coco.categories])

    boxless = np.isnan(labels.ltwh[:, 0])
    words = NEGATIVE_WORDS - wanted_keys(settings)
    meaningless = np.array([name_key(name) in words for name in names], bool)
    meaningless[labels.cls[~boxless]] = False
    marks = boxless & meaningless[labels.cls]
    has_boxes = not boxless.all() or not len(labels)
    if has_boxes:
        checked_boxes(np.where(marks[:, None], 0, labels.ltwh), annotation_place(path))
    ids = [category.id for category in coco.categories]
    if marks.any():
        notes.append(Note("empty_labels", labels=int(marks.sum())))
        labels = labels.renumbered("cls", np.where(meaningless, -1, np.cumsum(~meaningless) - 1))
        ids = [i for i, drop in zip(ids, meaningless, strict=True) if not drop]
        names = [name for name, drop in zip(names, meaningless, strict=True) if not drop]
    return Dataset(
        source=str(path),
        images=located(images, path, settings["images"]),
        labels=labels,
        names=names,
        named=bool(names),
        category_ids=ids or None,
        has_boxes=has_boxes,
        notes=notes,
    )


def annotation_place(path: Path) -> Where:
    return lambda row: f"{path}, annotations[{row}]"


def tables(coco: Coco, path: Path, settings: BoxOptions) -> tuple[Images, Labels]:
    """The file's images and annotations, with NaN for a box that is absent."""
    check_class_count(len(coco.categories), path)
    rows = coco.annotations
    where = annotation_place(path)
    sizes = np.array([(i.width or 0, i.height or 0) for i in coco.images], float).reshape(-1, 2)
    subsets = [str(image.split or image.subset or "") for image in coco.images]
    images = Images(
        [posix(image.file_name or str(image.id)) for image in coco.images],
        checked_sizes(sizes, lambda row: f"{path}, image {coco.images[row].id}"),
        ids=[image.id for image in coco.images],
        subsets=subsets if any(subsets) else None,
    )
    ltwh = _boxes(rows, where)
    shapes = None
    if needs_shapes(settings):
        shapes = objects([read_shape(row.segmentation, where(n)) for n, row in enumerate(rows)])
    for n in np.flatnonzero(np.isnan(ltwh[:, 0])).tolist():
        ltwh[n] = enclosing_box(read_shape(rows[n].segmentation, where(n)))
    for n, degrees in _rotations(rows, where):
        outline = turned_about_centre(ltwh[n].tolist(), degrees)
        ltwh[n] = enclosing_box([outline])
        if shapes is not None:
            shapes[n] = [outline]
    return images, Labels(
        image=_rows_of([row.image_id for row in rows], coco.images, "image", path),
        cls=_rows_of([row.category_id for row in rows], coco.categories, "category", path),
        ltwh=ltwh,
        shapes=shapes,
        kind=np.frombuffer(bytes([row.iscrowd or row.ignore or 0 for row in rows]), np.int8),
    )


def _rotations(rows: list[Annotation], where: Where) -> Iterator[tuple[int, float]]:
    """CVAT gives a rotated box as it was before the turn, and the angle as an attribute."""
    for n in [n for n, row in enumerate(rows) if row.attributes is not ABSENT]:
        attributes = parse_json(bytes(rows[n].attributes).decode(), Any, where(n))
        given = isinstance(attributes, dict) and attributes.get("rotation")
        is_box = (
            given
            and rows[n].bbox not in (None, NO_BOX)
            and not read_shape(rows[n].segmentation, where(n))
        )
        if is_box and (degrees := number(given, "`rotation`", where(n))):
            yield n, degrees


def _boxes(rows: list[Annotation], where: Where) -> Floats:
    cells = float_rows([row.bbox or NO_BOX for row in rows], 5)
    first, fourth, fifth = ~np.isnan(cells[:, [0, 3, 4]].T)
    refuse((first & ~fourth) | fifth, where, "`bbox` must have four numbers.")
    return np.ascontiguousarray(cells[:, :4])


def _rows_of(ids: list[int | str], listed: list[Any], kind: str, path: Path) -> Ints:
    rows: dict[int | str, int] = {}
    for row, item in enumerate(listed):
        if rows.setdefault(item.id, row) != row:
            raise InputError(f"{path}: the {kind} id {item.id!r} is used twice.")
    for unlisted in set(ids) - set(rows):
        # "7" and 7 are one id.
        twin = str(unlisted) if isinstance(unlisted, int) else unlisted
        twin_row = rows.get(twin, rows.get(int(twin)) if twin.isdecimal() else None)
        if twin_row is None:
            place = annotation_place(path)(ids.index(unlisted))
            raise InputError(f"{place}: the {kind} id {unlisted!r} is not listed in the file.")
        rows[unlisted] = twin_row
    return np.fromiter(map(rows.__getitem__, ids), np.int32, len(ids))


def _without_roboflow_parent(coco: Coco, notes: list[Note]) -> list[Category]:
    if len(coco.categories) > 1:
        parent, *children = coco.categories
        is_parent = parent.id == 0 and all(c.supercategory == parent.name for c in children)
        if is_parent and all(row.category_id != 0 for row in coco.annotations):
            notes.append(Note("parent_category", name=parent.name))
            return children
    return coco.categories
