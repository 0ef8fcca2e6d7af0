"""A limit's figure where negatives were added, which are often easier than the dataset's own."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fpeval.core.tables import Bools, Floats, Ints
from fpeval.count.figures import observed
from fpeval.count.ranked import RankedDetections
from fpeval.count.uncertainty.design_effect import design_effect

RISK = 0.05


def held_on(
    ranked: RankedDetections,
    metric: str,
    limit: float,
    kept: Ints,
    figure: Callable[[RankedDetections, Ints], Floats],
) -> Floats:
    """`figure` on all the images, or on those of one origin where that must hold and is worse."""
    values = figure(ranked, kept)
    for part, own, apart in parts(ranked, metric, limit, kept):
        values = np.where(apart, np.fmax(values, figure(part, own)), values)
    return values


def parts(
    ranked: RankedDetections, metric: str, limit: float, kept: Ints
) -> list[tuple[RankedDetections, Ints, Bools]]:
    """Each origin's ranked and prefixes, and where it must hold the limit by itself.

    For FPPI the dataset's own images always must. For FPR, an origin must where it is over the
    limit and Fisher's one-sided test shows it to be the worse.
    """
    if metric not in ("fpr", "fppi") or not (both := ranked.strata_at(kept)):
        return []
    if metric == "fppi":
        return [(*both[0], np.ones(kept.shape, bool))]
    sizes = [part.negatives for part, _ in both]
    from scipy.stats import hypergeom

    effect = design_effect(ranked, metric, kept)
    alarms = [np.rint(part.count(part.false_alarms, own) / effect) for part, own in both]
    negatives = [np.maximum(np.rint(size / effect), 1) for size in sizes]
    return [
        (
            part,
            own,
            (hypergeom.sf(x - 1, sum(negatives), sum(alarms), n) < RISK)
            & (observed(part, metric, own) > limit)
            & (sizes[0] * sizes[1] > 0),
        )
        for (part, own), x, n in zip(both, alarms, negatives, strict=True)
    ]
