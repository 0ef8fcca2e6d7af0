"""Stable sorting by packed keys, which is several times faster than NumPy's stable argsort."""

from __future__ import annotations

import sys

import numpy as np

from fpeval.core.tables import Array, Ints

# An int64 whose high half is the key and whose low half is the row, which breaks ties.
PACKED = np.dtype([("row", "i4"), ("key", "i4")][:: 1 if sys.byteorder == "little" else -1])


def score_keys(scores: Array, rows: Ints | None = None) -> Ints:
    """Packed keys that rise as float32 scores of 0 or more fall. `rows` are overwritten."""
    packed = np.arange(len(scores), dtype=np.int64) if rows is None else rows
    np.negative(scores.view(np.int32), out=packed.view(PACKED)["key"])
    return packed


def by_falling_score(scores: Array) -> Ints:
    return _rows_in_order(score_keys(scores))


def stable_order(keys: Ints) -> Ints:
    packed = np.arange(len(keys), dtype=np.int64)
    packed.view(PACKED)["key"] = keys
    return _rows_in_order(packed)


def _rows_in_order(packed: Ints) -> Ints:
    packed.sort()
    packed &= 0xFFFFFFFF
    return packed
