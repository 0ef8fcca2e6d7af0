"""Marks on false positives or false events, from a table such as the report's `review.csv`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.files import sha256
from fpeval.core.options import BoxOptions, checked
from fpeval.core.tables import MARKS, Floats, Images, Ints, ReviewFile, factorize, to_xyxy
from fpeval.read import columns, roles
from fpeval.read.images import posix
from fpeval.read.intervals import seconds
from fpeval.read.table import Table, read_table
from fpeval.read.validate import checked_boxes, refuse


@dataclass(frozen=True)
class MarkRows:
    """`place` is left, top, width, height; or in video, start and end; or without boxes, empty."""

    file: ReviewFile
    images: Images
    image: Ints
    names: list[str]
    place: Floats
    mark: Ints


def read_marks(path: Path, *, video: bool) -> MarkRows:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    table = read_table(path, roles.KNOWN | {"mark"})
    if video:
        image = table.need("clip", [*roles.ROLES["clip"], "image"])
    else:
        image = roles.image_column(table) or table.need("image", roles.IMAGE_NAME)
    cls = roles.class_column(table, image, truth=True) or table.need("class", roles.CLASS)
    if "mark" not in table.columns:
        raise InputError(f"{path} has no `mark` column, of {', '.join(MARKS)}.")
    table = table.filled(image)
    table = table.without(table.in_each_row("mark", lambda text: not text))
    words = [text.lower().rstrip(".") for text in table.texts("mark")]
    mark = np.array([MARKS.index(word) if word in MARKS else -1 for word in words], np.int8)
    refuse(mark < 0, table.where, lambda n: f"the mark {words[n]!r} is not {' or '.join(MARKS)}.")

    place = _times(table) if video else _boxes(table)
    names = _unguarded(table.texts(image))
    classes = _unguarded(table.texts(cls))
    cells = (to_xyxy(place) if place.shape[1] == 4 else place).round(6).tolist()
    rows = [
        [n, c, *own, MARKS[m]] for n, c, own, m in zip(names, classes, cells, mark, strict=True)
    ]
    codes, spelled = factorize([posix(name) for name in names])
    file = ReviewFile(str(path), sha256(path), rows)
    return MarkRows(file, Images.named(spelled), codes, classes, place, mark)


def _boxes(table: Table) -> Floats:
    boxes = columns.read_boxes(table, checked({}, BoxOptions)) if len(table) else None
    return checked_boxes(boxes.ltwh, table.where) if boxes else np.zeros((len(table), 0))


def _times(table: Table) -> Floats:
    start, end = (seconds(table, table.need(role, roles.ROLES[role])) for role in ("start", "end"))
    refuse(~((start >= 0) & (end >= start)), table.where, "times must be 0 <= start <= end.")
    return np.stack([start, end], axis=1)


def _unguarded(texts: Sequence[str]) -> list[str]:
    """Without the apostrophe that keeps a spreadsheet from running a name as a formula."""
    return [re.sub(r"^'(?=\s*[=+@-])", "", text) for text in texts]
