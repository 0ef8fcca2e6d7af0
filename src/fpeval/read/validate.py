"""Refuse values that no detector or labelling tool means."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fpeval.core.errors import MAX_CLASSES, MAX_COORDINATE, MAX_PIXELS, InputError
from fpeval.core.tables import Array, Bools, Floats, Ints

# Gives the file and place of a row.
Where = Callable[[int], str]
# YOLO26 now and then gives a box whose corners are swapped, and ships it as a false positive. In a
# file that could have been misread, more than a few mean that it was.
ANY_INVERTED, FEW_INVERTED = 1.0, 0.2


def refuse(bad: Bools | np.bool_, where: Where, problem: str | Callable[[int], str]) -> None:
    if bad.any():
        row = int(np.argmax(bad))
        raise InputError(f"{where(row)}: {problem if isinstance(problem, str) else problem(row)}")


def checked_boxes(ltwh: Floats, where: Where, inverted: float = 0) -> Floats:
    """Up to a share `inverted` of the boxes may have a negative size; those get no area."""
    # As integers, NaN and negative floats are huge, so one pass clears the usual case.
    if ltwh.view(np.uint64).max(initial=0) >= np.float64(MAX_COORDINATE).view(np.uint64):
        if not -MAX_COORDINATE < ltwh.min() <= ltwh.max() < MAX_COORDINATE:
            unusable = ~(np.abs(ltwh) < MAX_COORDINATE).all(axis=1)
            refuse(unusable, where, "the box is missing, or has a value that is no usable number.")
        negative = (ltwh[:, 2] < 0) | (ltwh[:, 3] < 0)
        if negative.mean() > inverted:
            refuse(negative, where, "the box has a negative width or height.")
        return np.maximum(ltwh, [-np.inf, -np.inf, 0, 0]) if negative.any() else ltwh
    return ltwh


def checked_scores(scores: Array, where: Where) -> NDArray[np.float32]:
    def problem(row: int) -> str:
        if np.isnan(scores[row]):
            return "the score is missing or not a number."
        hint = " If scores are percentages, divide them by 100." if 1 < scores[row] <= 100 else ""
        return f"the score {scores[row]:g} is outside 0..1.{hint}"

    refuse(~((scores >= 0) & (scores <= 1)), where, problem)
    # The ranking reads scores as integers, among which -0.0 is far from 0.
    return np.abs(scores, dtype=np.float32)


def checked_classes(values: Array, where: Where) -> Ints:
    valid = (values >= 0) & (values < MAX_CLASSES)
    if values.dtype.kind == "f":
        valid &= values == np.floor(values)
    refuse(
        ~valid,
        where,
        lambda row: f"class {values[row]:g} is not a whole number from 0 to {MAX_CLASSES - 1:,}.",
    )
    return values.astype(np.int32, copy=False)


def checked_sizes(sizes: Floats, where: Where) -> Floats:
    """Image sizes, with NaN where a tool wrote 0 for "unknown"."""
    sizes = np.where((sizes >= 1).all(axis=1, keepdims=True), sizes, np.nan)
    huge = sizes[:, 0] > MAX_PIXELS / np.maximum(sizes[:, 1], 1)
    refuse(huge, where, f"the image is above the limit of {MAX_PIXELS:,} pixels.")
    return sizes
