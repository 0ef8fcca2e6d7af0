"""COCO results and Ultralytics' `predictions.json`: one long JSON list of detections."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from struct import Struct
from typing import Annotated

import msgspec
import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.parallel import in_pieces, process_map
from fpeval.core.settings import PredictionSettings
from fpeval.core.tables import (
    Detections,
    Images,
    Predictions,
    Shape,
    factorize,
    objects,
)
from fpeval.read.coco_shapes import ABSENT, NO_BOX, box_array, enclosing_box, read_shape
from fpeval.read.documents import read_bytes, read_json
from fpeval.read.images import posix, stem_of
from fpeval.read.source import Source
from fpeval.read.validate import FEW_INVERTED, checked_boxes, checked_scores

# Rows are decoded a cacheful at a time, and a process takes many of those at once.
PIECE_BYTES, PIECES_PER_TASK = 1 << 17, 24
MAX_CATEGORY_ID = 10_000_000
_FIRST_KEY = re.compile(rb'\s*\[\s*\{\s*("\w+"\s*:)')


class _Row(msgspec.Struct, gc=False, kw_only=True):
    image_id: int | str
    file_name: str | None = None
    category_id: Annotated[int, msgspec.Meta(ge=0, lt=MAX_CATEGORY_ID)]
    category_name: str | int | None = None
    bbox: tuple[float, float, float, float] = NO_BOX
    score: float
    segmentation: msgspec.Raw = ABSENT
    poly: msgspec.Raw = ABSENT


@dataclass
class _Columns:
    """They grow in place, since joining pieces at the end would need the memory twice.

    An image's rows are usually adjacent, so `keys` holds one key for each run of rows.
    """

    keys: list[int | str] = field(default_factory=list)
    runs: list[int] = field(default_factory=list)
    cls: bytearray = field(default_factory=bytearray)
    ltwh: bytearray = field(default_factory=bytearray)
    score: bytearray = field(default_factory=bytearray)
    shapes: list[Shape] = field(default_factory=list)
    # Each row's class by name, if the rows have one.
    names: list[str] = field(default_factory=list)
    first: tuple[int | str, str | None] | None = None

    def add(self, rows: list[_Row], with_shapes: bool, place: str) -> None:
        ltwh = box_array([row.bbox for row in rows])

        def shape(n: int) -> Shape:
            row = rows[n]
            return read_shape(
                row.segmentation if row.poly is ABSENT else row.poly, f"{place} {n + 1}"
            )

        for n in np.isnan(ltwh[:, 0]).nonzero()[0].tolist():
            ltwh[n] = enclosing_box(shape(n))
        for key, run in groupby([row.file_name or row.image_id for row in rows]):
            self.keys.append(key)
            self.runs.append(len(list(run)))
        self.cls += Struct(f"{len(rows)}i").pack(*[row.category_id for row in rows])
        self.ltwh += ltwh.tobytes()
        self.score += Struct(f"{len(rows)}d").pack(*[row.score for row in rows])
        if with_shapes:
            self.shapes += map(shape, range(len(rows)))
        if rows and rows[0].category_name is not None:
            self.names += [str(row.category_name or "") for row in rows]
        if rows and not self.first:
            self.first = rows[0].image_id, rows[0].file_name

    def extend(self, later: _Columns) -> None:
        for name in ("keys", "runs", "cls", "ltwh", "score", "shapes", "names"):
            getattr(self, name).extend(getattr(later, name))
        self.first = self.first or later.first


_decode = msgspec.json.Decoder(list[_Row], strict=False).decode


def read(source: Source, settings: PredictionSettings) -> Predictions:
    path, with_shapes, columns = source.path, settings.shapes, _Columns()
    if spans := _spans(source):
        task = partial(_read_spans, path, with_shapes)
        for part in process_map(task, in_pieces(spans, PIECES_PER_TASK), f"Reading {path.name}"):
            columns.extend(part)
    else:
        columns.add(read_json(path, list[_Row]), with_shapes, f"{path}, detection")

    def where(row: int) -> str:
        return f"{path}, detection {row + 1}"

    image, keys = factorize(columns.keys)
    first_id, first_name = columns.first or (None, None)
    images = Images.named([posix(str(key)) for key in keys])
    stem = stem_of(first_name or "")
    (cls, names), ids = factorize(columns.names), np.frombuffer(columns.cls, np.int32)
    if all(name.isdecimal() for name in names):
        cls, names = ids, []
    elif len(cls) != len(ids) or "" in names:
        raise InputError(f"{path}: only some of its rows have a `category_name`.")
    return Predictions(
        source=str(path),
        images=images if first_name else replace(images, ids=keys, stems=True),
        detections=Detections(
            image=image.repeat(columns.runs),
            cls=cls,
            ltwh=checked_boxes(np.frombuffer(columns.ltwh).reshape(-1, 4), where, FEW_INVERTED),
            score=checked_scores(np.frombuffer(columns.score), where),
            shapes=objects(columns.shapes) if with_shapes else None,
        ),
        names=dict(enumerate(names)),
        category_ids=not names,
        from_ultralytics=bool(stem) and first_id in (stem, stem.isdecimal() and int(stem)),
    )


def _spans(source: Source) -> list[tuple[int, int]]:
    """Byte ranges of whole rows; none for a file that must be read at once.

    A cut is made only before the key that opens the first row. No string can hold that key with
    its quotes, and files whose rows hold lists of objects, which could, are not cut.
    """
    size = os.path.getsize(source.path)
    first = _FIRST_KEY.match(read_bytes(source.path, 1024))
    if size <= PIECE_BYTES or not first or re.search(r":\s*\[\s*\{", source.start):
        return []
    between_rows = re.compile(rb"\}\s*(,)\s*\{\s*" + first[1])
    spans, start = [], 0
    with open(source.path, "rb", buffering=0) as stream:
        for offset in range(PIECE_BYTES, size, PIECE_BYTES):
            stream.seek(offset)
            if found := between_rows.search(stream.read(1024)):
                spans.append((start, offset + found.start(1)))
                start = offset + found.end(1)
    return [*spans, (start, -1)]


def _read_spans(path: Path, with_shapes: bool, spans: Sequence[tuple[int, int]]) -> _Columns:
    columns = _Columns()
    with open(path, "rb", buffering=0) as stream:
        for start, stop in spans:
            stream.seek(start)
            data = b"[" * (start > 0) + stream.read(max(stop - start, -1)) + b"]" * (stop > 0)
            try:
                rows = _decode(data)
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                # Only the whole file can say on which line, or in which row, the fault lies.
                read_json(path, list[_Row])
                raise InputError(f"{path}, after byte {start:,}: {error}.") from None
            columns.add(rows, with_shapes, f"{path}, after byte {start:,}, detection")
    return columns
