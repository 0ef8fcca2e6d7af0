"""COCO results and Ultralytics' `predictions.json`: one long JSON list of detections."""

from __future__ import annotations

import os
import re
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.options import Options
from fpeval.core.parallel import fork_map
from fpeval.core.tables import (
    Array,
    Detections,
    Floats,
    Images,
    Ints,
    Predictions,
    factorize,
    objects,
)
from fpeval.read.coco_shapes import ABSENT, enclosing_box, read_shape
from fpeval.read.documents import read_json
from fpeval.read.images import posix, stem_of
from fpeval.read.validate import checked_boxes, checked_scores

PIECE_BYTES = 1 << 17
_BETWEEN_ROWS = re.compile(rb"\}\s*(,)\s*\{")
# MessagePack writes a list of four floats as these 37 bytes.
_PACKED_BOX = np.dtype([("list", "u1"), ("cells", [("float", "u1"), ("value", ">f8")], 4)])


class _Row(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int | str
    score: float
    bbox: tuple[float, float, float, float] = (np.nan,) * 4
    file_name: str | None = None
    segmentation: msgspec.Raw = ABSENT
    poly: msgspec.Raw = ABSENT


class _Piece(NamedTuple):
    image: Ints
    keys: list[int | str]
    cls: Ints
    categories: list[int | str]
    xywh: Floats
    score: Floats
    shapes: Array | None
    first: tuple[int | str, str | None] | None


_decode = msgspec.json.Decoder(list[_Row], strict=False).decode


def read_results(path: Path, options: Options) -> Predictions:
    columns = partial(_columns, path=path, shapes=options.match != "box")

    def piece(span: tuple[int, int]) -> _Piece:
        with open(path, "rb", buffering=0) as stream:
            stream.seek(span[0])
            data = stream.read(span[1] - span[0])
        return columns(_decode(b"[" * (span[0] > 0) + data + b"]" * (span[1] < size)))

    size = os.path.getsize(path)
    try:
        # In pieces the rows stay in the CPU's cache, memory stays small, and cores can share them.
        pieces = fork_map(piece, _spans(path, size), f"Reading {path.name}")
    except (ValueError, RecursionError):
        # A cut inside a row cannot parse. Only the whole file tells that from a fault, and where.
        pieces = [columns(read_json(path, list[_Row]))]

    def where(row: int) -> str:
        return f"{path}, detection {row + 1}"

    image, keys = _merged([(piece.image, piece.keys) for piece in pieces])
    cls, categories = _merged([(piece.cls, piece.categories) for piece in pieces])
    shapes = [piece.shapes for piece in pieces if piece.shapes is not None]
    first_id, first_name = pieces[0].first or (None, None)
    names = {}
    if all(re.fullmatch(r"[0-9]{1,9}", str(category)) for category in categories):
        cls = np.array([int(category) for category in categories], np.int32).take(cls)
    elif all(isinstance(category, str) for category in categories):
        names = dict(enumerate(map(str, categories)))
    else:
        odd = next(c for c in categories if not re.fullmatch(r"[0-9]{1,9}", str(c)))
        row = int(np.argmax(cls == categories.index(odd)))
        raise InputError(f"{where(row)}: {odd!r} cannot be a category id.")
    images = Images.named([posix(str(key)) for key in keys])
    stem = stem_of(first_name or "")
    return Predictions(
        source=str(path),
        images=images if first_name else Images(images.names, images.sizes, ids=keys),
        detections=Detections(
            image=image,
            cls=cls,
            xywh=checked_boxes(np.concatenate([piece.xywh for piece in pieces]), where),
            score=checked_scores(np.concatenate([piece.score for piece in pieces]), where),
            shapes=np.concatenate(shapes) if shapes else None,
        ),
        names=names,
        category_ids=not names,
        from_ultralytics=bool(stem) and first_id in (stem, stem.isdecimal() and int(stem)),
    )


def _spans(path: Path, size: int) -> list[tuple[int, int]]:
    """Byte ranges between commas that seem to part two rows."""
    spans, start = [], 0
    with open(path, "rb", buffering=0) as stream:
        for offset in range(PIECE_BYTES, size, PIECE_BYTES):
            stream.seek(offset)
            if found := _BETWEEN_ROWS.search(stream.read(4096)):
                spans.append((start, offset + found.start(1)))
                start = offset + found.end(1)
    return [*spans, (start, size)]


def _columns(rows: list[_Row], path: Path, shapes: bool) -> _Piece:
    # Going through MessagePack is three times faster than NumPy's own reading of tuples.
    packed = msgspec.msgpack.encode([row.bbox for row in rows])
    start = len(packed) - len(rows) * _PACKED_BOX.itemsize
    xywh = np.frombuffer(packed, _PACKED_BOX, offset=start)["cells"]["value"].astype(np.float64)

    def shape(n: int) -> Any:
        row = rows[n]
        given = row.segmentation if row.poly is ABSENT else row.poly
        return read_shape(given, f"{path}, detection {n + 1}")

    for n in np.flatnonzero(np.isnan(xywh[:, 0])).tolist():
        xywh[n] = enclosing_box(shape(n))
    return _Piece(
        *factorize([row.file_name or row.image_id for row in rows]),
        *factorize([row.category_id for row in rows]),
        xywh,
        np.fromiter([row.score for row in rows], np.float64, len(rows)),
        objects([shape(n) for n in range(len(rows))]) if shapes else None,
        (rows[0].image_id, rows[0].file_name) if rows else None,
    )


def _merged(parts: list[tuple[Ints, list[Any]]]) -> tuple[Ints, list[Any]]:
    """One numbering from each piece's own."""
    codes, values = factorize([value for _, values in parts for value in values])
    starts = np.cumsum([0, *(len(values) for _, values in parts)])
    return np.concatenate(
        [codes[s:].take(own) for (own, _), s in zip(parts, starts, strict=False)]
    ), values
