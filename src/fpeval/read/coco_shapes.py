"""COCO's `bbox` and `segmentation` values, which labels and results share."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import msgspec
import numpy as np

from fpeval.core.errors import MAX_PIXELS, InputError
from fpeval.core.tables import Floats, Mask, Shape

ABSENT = msgspec.Raw(b"null")


class _RunLengths(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[int]


_decode = msgspec.json.Decoder(list[list[float] | float] | _RunLengths | None).decode


def float_rows(rows: Sequence[object], width: int) -> Floats:
    """Each of `width` floats. Through MessagePack is three times faster than NumPy's own way."""
    packed = msgspec.msgpack.encode(rows)
    row = _packed_row(width)
    start = len(packed) - len(rows) * row.itemsize
    return np.frombuffer(packed, row, offset=start)["cells"]["value"].astype(np.float64)


@cache
def _packed_row(width: int) -> np.dtype[np.void]:
    """How MessagePack writes a short list of floats."""
    return np.dtype([("list", "u1"), ("cells", [("float", "u1"), ("value", ">f8")], width)])


def read_shape(segmentation: msgspec.Raw, where: str) -> Shape:
    try:
        value = _decode(segmentation)
    except msgspec.DecodeError as error:
        raise InputError(f"{where}: not a COCO segmentation: {error}.") from None
    if isinstance(value, _RunLengths):
        return _mask(value, where)
    outlines = value or []
    if outlines and not any(isinstance(outline, list) for outline in outlines):
        outlines = [outlines]
    if any(not isinstance(outline, list) or len(outline) % 2 for outline in outlines):
        raise InputError(f"{where}: a polygon must be a list of x, y pairs.")
    polygons = [np.array(outline, float).reshape(-1, 2) for outline in outlines]
    return [polygon for polygon in polygons if len(polygon) >= 3] or None


def _mask(runs: _RunLengths, where: str) -> Shape:
    from pycocotools import mask

    height, width = runs.size
    if not (min(height, width) > 0 and height * width <= MAX_PIXELS):
        raise InputError(f"{where}: a mask must have 1 to {MAX_PIXELS:,} pixels.")
    if isinstance(runs.counts, str):
        # pycocotools reads these without checking, and loops forever on some that are cut short.
        if _pixels_covered(runs.counts) == height * width:
            return {"size": [height, width], "counts": runs.counts}
    elif sum(runs.counts) == height * width and min(runs.counts) >= 0:
        encoded: Mask = mask.frPyObjects(msgspec.structs.asdict(runs), height, width)
        return encoded
    raise InputError(f"{where}: the mask's run lengths do not add up to its size.")


def _pixels_covered(counts: str) -> int:
    """The sum of compressed runs: five bits a character, each relative to the last run but one."""
    codes = np.frombuffer(counts.encode(errors="replace"), np.uint8).astype(np.int64) - 48
    if not len(codes) or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        return -1
    ends = np.flatnonzero(codes < 32)
    starts = np.concatenate([[0], ends[:-1] + 1])
    lengths = ends - starts + 1
    if lengths.max() > 7:
        return -1
    runs = np.add.reduceat(
        (codes & 31) << 5 * (np.arange(len(codes)) - starts.repeat(lengths)), starts
    )
    runs -= (codes[ends] >> 4 & 1) << 5 * lengths
    runs[1::2], runs[2::2] = np.cumsum(runs[1::2]), np.cumsum(runs[2::2])
    return int(runs.sum()) if runs.min() >= 0 else -1


def enclosing_box(shape: Shape) -> Floats:
    """Left, top, width, height; NaN for no shape."""
    if isinstance(shape, dict):
        from pycocotools import mask

        return np.asarray(mask.toBbox(shape), float)
    if not shape:
        return np.full(4, np.nan)
    points = np.vstack(shape)
    return np.concatenate([points.min(axis=0), np.ptp(points, axis=0)])
