"""What the export cut off: all below its conf, and all beyond `max_det` in an image."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fpeval.core.options import DEFAULT_CONF, DEFAULT_FLOOR, DEFAULT_MAX_DET
from fpeval.core.tables import Floats, Floor, Predictions

# Ultralytics' defaults, each with the highest that a lowest score "just above" it can be.
_USUAL = {DEFAULT_CONF: 0.28, DEFAULT_FLOOR: 0.002}
# A file with fewer detections says little of where it was cut.
_ENOUGH_TO_TELL = 20
# Scores crowd above a conf if the lowest is no further from it than the lowest few are from each
# other, or than this share of it.
_LOWEST_FEW = 10
_FEWEST_FOR_SPREAD = 5
_JUST_ABOVE = 0.02


def floor_of(parts: Sequence[Predictions], given: float | None) -> Floor:
    """The floor of one model's predictions, which may come in several files.

    `given` cannot lower a floor that was recorded.
    """
    recorded = [part.floor for part in parts if part.floor is not None]
    if given is not None or len(recorded) == len(parts):
        return Floor(max([*recorded, given or 0.0]), known=True)
    lowest = [_lowest(part.detections.score) for part in parts if part.floor is None]
    # A file with a handful of detections says little about its floor, and the others stand in.
    telling = [_inferred(s) for s in lowest if len(s) == _ENOUGH_TO_TELL or _usual(s)]
    if not recorded:
        telling.append(_inferred(np.sort(np.concatenate(lowest))))
    return Floor(max(recorded + telling), known=False)


def cut_below(predictions: Predictions) -> Floats:
    """The lowest score in each image, or frame, that holds as many boxes as `max_det` allows."""
    found = predictions.detections
    provenance = predictions.provenance
    opens = np.ones(len(found) + 1, bool)
    opens[1:-1] = found.image[1:] != found.image[:-1]
    if found.frame is not None:
        opens[1:-1] |= found.frame[1:] != found.frame[:-1]
    edges = np.flatnonzero(opens)
    most = provenance.settings.max_det if provenance else DEFAULT_MAX_DET
    if np.diff(edges).max(initial=0) != most:
        return np.zeros(0, np.float32)
    return np.compress(np.diff(edges) == most, np.minimum.reduceat(found.score, edges[:-1]))


def _lowest(scores: Floats) -> Floats:
    if len(scores) > _ENOUGH_TO_TELL:
        scores = np.partition(scores, _ENOUGH_TO_TELL)
    return np.sort(scores[:_ENOUGH_TO_TELL])


def _usual(lowest: Floats) -> float | None:
    """The default conf that the scores crowd just above, if any."""
    for conf, reach in _USUAL.items():
        if len(lowest) and np.float32(conf) <= lowest[0] <= reach:
            spread = np.ptp(lowest[:_LOWEST_FEW]) if len(lowest) >= _FEWEST_FOR_SPREAD else 0
            if lowest[0] - conf <= max(spread, _JUST_ABOVE * conf):
                return conf
    return None


def _inferred(lowest: Floats) -> float:
    if not len(lowest):
        return DEFAULT_CONF
    if usual := _usual(lowest):
        return usual
    if lowest[0] < 1e-30:
        return 0.0
    # Just under the lowest score, to three digits.
    digits = 2 - math.floor(math.log10(lowest[0]))
    scale = 10.0**digits
    return round((math.ceil(float(lowest[0]) * scale * (1 - 1e-6)) - 1) / scale, digits)
