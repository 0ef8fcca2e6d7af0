"""The images, classes and boxes in the columns of label and prediction tables."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpeval.core.classes import name_key
from fpeval.core.errors import InputError
from fpeval.core.options import BoxOptions, needs_shapes
from fpeval.core.parallel import thread_map
from fpeval.core.tables import (
    AS_ASKED,
    LARGEST_FRACTION,
    Array,
    Floats,
    Images,
    Ints,
    factorize,
    objects,
    to_ltwh,
)
from fpeval.read.arrow import to_numpy
from fpeval.read.images import posix
from fpeval.read.roles import CLASS_NAME, IMAGE_ID, ROLES, sole
from fpeval.read.table import Table
from fpeval.read.validate import checked_classes, checked_sizes, refuse

_CORNERS = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
# Each layout's format, or None where x and y could be the centre or a corner.
_LAYOUTS: list[tuple[str | None, list[str]]] = [
    ("xyxy", ["x0", "y0", "x1", "y1"]),
    ("xyxy", ["x1", "y1", "x2", "y2"]),
    ("cxcywh", ["cx", "cy", "w", "h"]),
    ("xywh", ["x1", "y1", "w", "h"]),
    (None, ["x", "y", "w", "h"]),
]
_COORDINATES = {key for _, roles in _LAYOUTS for role in roles for key in ROLES[role]}


@dataclass(frozen=True)
class TableBoxes:
    ltwh: Floats
    shapes: Array | None
    normalised: bool
    box_format: str


def read_images(table: Table, key: str, split: str | None = None) -> tuple[Ints, Images]:
    """One name in two splits, as the column `split` gives them, is two images."""
    codes, texts = table.codes(key)
    merged, names = factorize([posix(text) for text in texts])
    codes = merged[codes]
    subsets = None
    if split:
        codes, pairs = factorize(list(zip(codes.tolist(), table.texts(split), strict=True)))
        names = [names[name] for name, _ in pairs]
        subsets = [subset for _, subset in pairs]
    sizes = np.full((len(names), 2), np.nan)
    # Beside a box's two corners, a plain width and height are the image's.
    plain = ["width", "height"] if table.find(["xmax"]) and table.find(["filename"]) else ["", ""]
    width, height = (
        table.find([f"image{s}", f"img{s}", p])
        for s, p in zip(("width", "height"), plain, strict=True)
    )
    if width and height:
        given = np.c_[table.numbers(width), table.numbers(height)]
        sizes[codes] = checked_sizes(given, table.where)
    return codes, Images(
        names, sizes, ids=list(names) if key in IMAGE_ID else None, subsets=subsets
    )


def read_classes(table: Table, key: str) -> tuple[Ints, list[str] | None]:
    """Each row's class, and their names; no names if the cells are indices. No cell is blank."""
    codes, texts = table.codes(key)
    refuse(
        np.array([not text for text in texts], bool)[codes], table.where, "the class is missing."
    )
    if key not in CLASS_NAME and all(re.fullmatch(r"-?[0-9]+([.,]0*)?", text) for text in texts):
        indices = np.array([float(text.replace(",", ".")) for text in texts])
        return checked_classes(indices[codes], table.where), None
    merged, _ = factorize([name_key(text) for text in texts])
    return merged[codes], [texts[first] for first in np.unique(merged, return_index=True)[1]]


def read_boxes(table: Table, settings: BoxOptions) -> TableBoxes | None:
    """The boxes, NaN in rows that have none; or None for a table without box columns."""
    values = _named_values(table)
    shapes = None
    if all(key in values for key in _CORNERS):
        points = np.stack([values[key] for key in _CORNERS], axis=1).reshape(-1, 4, 2)
        stated: str | None = "xyxy"
        boxes = np.hstack([points.min(axis=1), points.max(axis=1)])
        shapes = objects([[outline] for outline in points]) if needs_shapes(settings) else None
    elif found := _four_columns(table, values):
        stated, boxes = found
        if not (stated or settings["box_format"]):
            raise InputError(
                f"{table.source}: the boxes' x and y could be the centre or a corner. Say which: "
                "`box_format='cxcywh'` (centre, size), xywh (top-left, size) or xyxy (two corners)."
            )
    elif partial := set(table.columns) & _COORDINATES - {*ROLES["w"], *ROLES["h"]}:
        raise InputError(
            f"{table.source}: the box columns are incomplete ({', '.join(sorted(partial))}). "
            "Expected four, such as xmin, ymin, xmax, ymax. `column=` names others."
        )
    else:
        return None
    largest = np.fmax.reduce(boxes, axis=None, initial=0)
    ltwh = to_ltwh(boxes, stated or settings["box_format"] or "")
    return TableBoxes(ltwh, shapes, bool(0 < largest <= LARGEST_FRACTION), stated or AS_ASKED)


def _named_values(table: Table) -> dict[str, Floats]:
    """Coordinates by key, from their own columns or from a cell like "{'x1': 3.5, ...}"."""
    values = {key: table.numbers(key) for key in table.columns if key in {*_COORDINATES, *_CORNERS}}
    packed = table.columns.get("box")
    if packed is not None and pa.types.is_string(packed.type) and len(filled := packed.drop_null()):
        keys = re.findall(r"""['"]([xy][1-4])['"]\s*:""", filled[0].as_py())
        if keys and len(set(keys)) == len(keys):
            pattern = r"\s*,\s*".join(rf"""['"]{k}['"]\s*:\s*(?P<{k}>[^,}} ]+)""" for k in keys)
            found = thread_map(lambda chunk: pc.extract_regex(chunk, pattern), packed.chunks)
            cells = pa.chunked_array(found).flatten()
            values |= {k: table.parse(cell, k) for k, cell in zip(keys, cells, strict=True)}
    return values


def _four_columns(table: Table, values: dict[str, Floats]) -> tuple[str | None, Floats] | None:
    for box_format, roles in _LAYOUTS:
        held = [[key for key in ROLES[role] if key in values] for role in roles]
        if all(held):
            keys = [sole(table, role, own) or own[0] for role, own in zip(roles, held, strict=True)]
            return box_format, np.stack([values[key] for key in keys], axis=1)
    if not (key := sole(table, "box", ROLES["box"])):
        return None
    lists = table.columns[key]
    try:
        if pa.types.is_string(lists.type) or pa.types.is_large_string(lists.type):
            lists = pc.split_pattern_regex(pc.utf8_trim(lists, "[]() "), r"[,;\s]+")
        lengths = to_numpy(pc.list_value_length(lists))
        cells = pc.list_flatten(lists)
    except pa.ArrowException:
        raise InputError(f"{table.source}: column {key!r} does not hold boxes.") from None
    refuse((lengths != 4) & (lengths != 0), table.where, "a box must have four numbers.")
    rows = np.flatnonzero(lengths)
    boxes = np.full((len(table), 4), np.nan)
    flat = Table(table.source, {}, {}, lambda cell: table.where(int(rows[cell // 4])))
    boxes[rows] = flat.parse(cells, key).reshape(-1, 4)
    coco = key == "bbox" and "categoryid" in table.columns
    return "xyxy" if key == "xyxy" else "xywh" if coco else None, boxes
