"""COCO results and Ultralytics' `predictions.json`: one long JSON list of detections."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, starmap
from pathlib import Path
from struct import pack
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.options import PredictionOptions, needs_shapes
from fpeval.core.parallel import in_pieces, process_map
from fpeval.core.tables import (
    Array,
    Detections,
    Floats,
    Images,
    Predictions,
    Shape,
    factorize,
    objects,
)
from fpeval.read.coco_shapes import ABSENT, enclosing_box, float_rows, read_shape
from fpeval.read.documents import read_bytes, read_json
from fpeval.read.images import posix, stem_of
from fpeval.read.source import Source
from fpeval.read.validate import FEW_INVERTED, checked_boxes, checked_scores

# Rows are decoded a cacheful at a time, and a process takes many of those at once.
PIECE_BYTES = 96_000
PIECES_PER_TASK = 32
MAX_CATEGORY_ID = 10_000_000
_SHORTEST_ROW = len('{"image_id":0,"category_id":0,"score":0}')
_FIRST_KEY = re.compile(rb'\s*\[\s*\{\s*("\w+"\s*:)')


class _Row(msgspec.Struct, gc=False, kw_only=True):
    image_id: int | str
    file_name: str | None = None
    category_id: Annotated[int, msgspec.Meta(ge=0, lt=MAX_CATEGORY_ID)]
    category_name: str | int | None = None
    bbox: tuple[float, float, float, float] = (np.nan,) * 4
    score: float
    segmentation: msgspec.Raw = ABSENT
    poly: msgspec.Raw = ABSENT


class _Columns(NamedTuple):
    """An image's rows are usually adjacent, so `keys` holds one key for each run of rows."""

    keys: list[int | str]
    runs: list[int]
    cls: Array
    ltwh: Floats
    score: Floats
    shapes: list[Shape]
    # Each row's class by name, if the rows have one.
    names: list[str]
    first: tuple[int | str, str | None] | None


_decode = msgspec.json.Decoder(list[_Row], strict=False).decode


def read(source: Source, settings: PredictionOptions) -> Predictions:
    path = source.path
    with_shapes = needs_shapes(settings)
    if spans := _spans(source):
        task = partial(_read_spans, path, with_shapes)
        tasks = process_map(task, in_pieces(spans, PIECES_PER_TASK), f"Reading {path.name}")
        columns = _joined(tasks, os.path.getsize(path))
    else:
        columns = _columns(read_json(path, list[_Row]), path, with_shapes, "detection")

    def where(row: int) -> str:
        return f"{path}, detection {row + 1}"

    image, keys = factorize(columns.keys)
    first_id, first_name = columns.first or (None, None)
    images = Images.named([posix(str(key)) for key in keys])
    stem = stem_of(first_name or "")
    cls, names = factorize(columns.names)
    if all(name.isdecimal() for name in names):
        cls = columns.cls
        names = []
    elif len(cls) != len(columns.cls) or "" in names:
        raise InputError(f"{path}: only some of its rows have a `category_name`.")
    return Predictions(
        source=str(path),
        images=images if first_name else replace(images, ids=keys, stems=True),
        detections=Detections(
            image=image.repeat(columns.runs),
            cls=cls,
            ltwh=checked_boxes(columns.ltwh, where, FEW_INVERTED),
            score=checked_scores(columns.score, where),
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
    spans = []
    start = 0
    with open(source.path, "rb", buffering=0) as stream:
        for offset in range(PIECE_BYTES, size, PIECE_BYTES):
            stream.seek(offset)
            if found := between_rows.search(stream.read(1024)):
                spans.append((start, offset + found.start(1)))
                start = offset + found.end(1)
    return [*spans, (start, size)]


def _read_spans(path: Path, with_shapes: bool, spans: Sequence[tuple[int, int]]) -> _Columns:
    size = os.path.getsize(path)

    def piece(start: int, stop: int) -> _Columns:
        stream.seek(start)
        try:
            rows = _decode(b"[" * (start > 0) + stream.read(stop - start) + b"]" * (stop < size))
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            # Only the whole file can say on which line, or in which row, the fault lies.
            read_json(path, list[_Row])
            raise InputError(f"{path}, after byte {start:,}: {error}.") from None
        return _columns(rows, path, with_shapes, f"after byte {start:,}, detection")

    with open(path, "rb", buffering=0) as stream:
        return _joined(starmap(piece, spans), spans[-1][1] - spans[0][0])


def _columns(rows: list[_Row], path: Path, with_shapes: bool, place: str) -> _Columns:
    ltwh = float_rows([row.bbox for row in rows], 4)

    def shape(n: int) -> Shape:
        row = rows[n]
        given = row.segmentation if row.poly is ABSENT else row.poly
        return read_shape(given, f"{path}, {place} {n + 1}")

    for n in np.isnan(ltwh[:, 0]).nonzero()[0].tolist():
        ltwh[n] = enclosing_box(shape(n))
    named = bool(rows) and rows[0].category_name is not None
    runs = [
        (key, len(list(run))) for key, run in groupby([r.file_name or r.image_id for r in rows])
    ]
    return _Columns(
        keys=[key for key, _ in runs],
        runs=[length for _, length in runs],
        cls=np.frombuffer(pack(f"{len(rows)}i", *[row.category_id for row in rows]), np.int32),
        ltwh=ltwh,
        score=np.frombuffer(pack(f"{len(rows)}d", *[row.score for row in rows])),
        shapes=[shape(n) for n in range(len(rows))] if with_shapes else [],
        names=[str(row.category_name or "") for row in rows] if named else [],
        first=(rows[0].image_id, rows[0].file_name) if rows else None,
    )


def _joined(parts: Iterable[_Columns], size: int) -> _Columns:
    """Of `size` bytes of JSON. Each part is copied as it comes; unused room is never touched."""
    most_rows = size // _SHORTEST_ROW
    cls = np.empty(most_rows, np.int32)
    ltwh = np.empty((most_rows, 4))
    score = np.empty(most_rows)
    whole = _Columns([], [], cls, ltwh, score, [], [], None)
    first = None
    rows = 0
    for part in parts:
        own = slice(rows, rows := rows + len(part.cls))
        cls[own] = part.cls
        ltwh[own] = part.ltwh
        score[own] = part.score
        whole.keys.extend(part.keys)
        whole.runs.extend(part.runs)
        whole.shapes.extend(part.shapes)
        whole.names.extend(part.names)
        first = first or part.first
    return whole._replace(cls=cls[:rows], ltwh=ltwh[:rows], score=score[:rows], first=first)
