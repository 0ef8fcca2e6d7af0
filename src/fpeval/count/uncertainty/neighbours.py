"""Tests of whether images that stand together by name behave alike."""

from __future__ import annotations

import math

import numpy as np

from fpeval.core.sequences import Layout
from fpeval.core.tables import Array, Floats, Ints

# Each test's risk of seeing dependence in independent images; and where they are known as frames.
RISK, RISK_IN_FRAMES = 0.002, 0.1
LONG_SOURCE = 10


def strata(source: Ints, shortest: int = LONG_SOURCE) -> Ints:
    """Each long source is one, and all the short ones together are stratum 0."""
    return np.where(np.bincount(source)[source] >= shortest, source + 1, 0)


def centred(values: Array, *keys: Ints) -> Floats:
    """Less the mean of the images that have the same keys."""
    cell = np.zeros(len(values), np.int64)
    for key in keys:
        cell = cell * (key.max(initial=0) + 1) + key
    cell = np.unique(cell, return_inverse=True)[1]
    residuals: Floats = values - (np.bincount(cell, values) / np.bincount(cell))[cell]
    return residuals


def neighbours_agree(residuals: Floats, risk: float) -> bool:
    """In name order: with the next image, or more faintly over a longer stretch."""
    stretch = np.arange(len(residuals)) // max(int(len(residuals) ** 0.5), 2)
    return next_agrees(residuals, risk) or groups_differ(residuals, stretch, risk)


def next_agrees(residuals: Floats, risk: float = RISK) -> bool:
    return _chance(residuals, float(residuals[1:] @ residuals[:-1]), len(residuals) - 1, 0) < risk


def groups_differ(residuals: Floats, group: Ints, risk: float = RISK) -> bool:
    sizes = np.bincount(group).astype(float)
    products = (np.square(np.bincount(group, residuals)).sum() - residuals @ residuals) / 2
    pairs = sizes * (sizes - 1) / 2
    return _chance(residuals, products, pairs.sum(), pairs @ (sizes - 2) / 3) < risk


def _chance(residuals: Floats, products: float, pairs: float, triangles: float) -> float:
    """The p-value of a sum of products over pairs, from its first three moments under shuffling.

    The third matters: among rare alarms, one chance pair is many standard deviations.
    """
    from scipy.special import gammaincc

    if len(residuals) < 20 or pairs < 1 or (variance := residuals.var()) < 1e-12:
        return 1.0
    z = (products / variance + pairs / len(residuals)) / math.sqrt(pairs)
    if z < 0:
        return 1.0
    skew = (residuals**3).mean() ** 2 / variance**3 / math.sqrt(pairs) + 6 * triangles / pairs**1.5
    shape = 4 / max(skew, 0.01) ** 2
    return float(gammaincc(shape, shape + z * math.sqrt(shape)))


def is_sorted(values: Array, source: Ints) -> bool:
    steps = np.diff(values)[np.diff(source) == 0]
    return bool(min((steps > 0).sum(), (steps < 0).sum()) < 3)


def labels_move_like_frames(layout: Layout) -> bool:
    """Objects come, stay and go. In a set that is only sorted by its labels, they do not return.

    `layout` is in name order.
    """
    present = layout.labels > 0
    for among, values in ((slice(None), present), (present, layout.labels)):
        own = values[among].astype(float)
        source = strata(layout.source)[among]
        stretch = np.arange(len(own)) * 6 // max(len(own), 1)
        if not is_sorted(own, source) and next_agrees(centred(own, source, stretch)):
            return True
    return False
