"""Turn a place in the ranking back into a conf that is short to type and gives the same counts."""

from __future__ import annotations

import numpy as np

from fpeval.core.tables import Floats, Ints

_POWERS = 10.0 ** np.arange(50)
# In a wide gap, stay this close to the end that was asked for.
_NEAR = 0.0055


def between(low: Floats, high: Floats, *, near_high: bool = False) -> Floats:
    """Short decimals with `low <= conf < high` as float32, strictly inside where there is room.

    In a narrow gap it is the middle, because scores that were rounded on export may really lie
    up to half a step from what the file says.
    """
    start, end = low.astype(np.float64), high.astype(np.float64)
    step = np.clip((end - start) * 0.5, 1e-46, _NEAR)
    scale = _POWERS.take((1 - np.log10(step * 1.85)).astype(np.int8))
    conf: Floats = np.rint((end - step if near_high else start + step) * scale) / scale
    typed = conf.astype(np.float32)
    cramped = (typed >= high) | (typed < low)
    conf[cramped] = start[cramped]
    return conf


def conf_keeping(scores: Floats, kept: Ints, floor: float, *, near_high: bool = False) -> Floats:
    """A conf that keeps each prefix of the falling `scores`: the floor or above, if possible."""
    edges = np.concatenate([np.ones(1, np.float32), scores, np.zeros(1, np.float32)])
    high, low = edges.take(kept), edges.take(kept + 1)
    at_floor = (low < np.float32(floor)) & (high > np.float32(floor))
    low[at_floor] = floor
    conf = between(low, high, near_high=near_high)
    conf[at_floor] = np.maximum(conf[at_floor], floor) if near_high else floor
    # Scores must be above conf, so none keeps a score of 0.
    conf[high == 0] = np.nan
    return conf
