"""Turn a place in the ranking back into a conf that is short to type and gives the same counts."""

from __future__ import annotations

import numpy as np

from fpeval.core.tables import Floats, Ints

# In a wide gap, stay this close to the end that was asked for: under the slider's step of 0.01.
_NEAR = np.float32(0.008)
# For each float32 exponent of a step, a power of ten whose rounding moves a value by less.
_SCALES = 10.0 ** np.ceil(-np.log10(1.8 * 2.0 ** (np.arange(256) - 127)))


def conf_keeping(scores: Floats, kept: Ints, floor: float, *, near_high: bool = False) -> Floats:
    """A conf that keeps each of the rising prefixes `kept` of the falling float32 `scores`.

    It is a short decimal between two scores, at the floor or above if that is possible. In a narrow
    gap it is near the middle, since scores that were rounded on export may really lie up to half a
    step from what the file says.
    """
    high, low = np.ones(len(kept), np.float32), np.zeros(len(kept), np.float32)
    if len(scores):
        none, some = kept.searchsorted([1, len(scores)])
        scores.take(kept[none:] - 1, out=high[none:], mode="clip")
        scores.take(kept[:some], out=low[:some], mode="clip")
    at_floor = np.flatnonzero((low < np.float32(floor)) & (high > np.float32(floor)))
    low[at_floor] = floor

    step = np.minimum((high - low) * np.float32(0.5), _NEAR)
    scale = _SCALES.take(step.view(np.int32) >> 23)
    conf: Floats = (high - step if near_high else low + step) * scale
    np.rint(conf, out=conf)
    conf /= scale
    typed = conf.astype(np.float32)
    cramped = np.flatnonzero((typed >= high) | (typed < low))
    # Scores must be above conf, so none keeps a score of 0.
    conf[cramped] = np.where(high[cramped] > 0, low[cramped], np.nan)
    conf[at_floor] = np.maximum(conf[at_floor], floor) if near_high else floor
    return conf
