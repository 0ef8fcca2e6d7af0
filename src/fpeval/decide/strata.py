"""A limit's figure where negatives were added, which are often easier than the dataset's own."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fpeval.core.tables import Bools, Floats, Ints
from fpeval.count.figures import observed
from fpeval.count.metrics import METRICS
from fpeval.count.ranked import RankedDetections
from fpeval.count.uncertainty.design_effect import design_effect

# Of taking one stratum for the worse where the two are alike.
RISK = 0.05


def held_on(
    ranked: RankedDetections,
    metric: str,
    limit: float,
    kept: Ints,
    figure: Callable[[RankedDetections, Ints], Floats],
) -> Floats:
    """`figure` on all the images, or on those of one stratum where that must hold and is worse."""
    values = figure(ranked, kept)
    for part, own, apart in parts(ranked, metric, limit, kept):
        values = np.where(apart, np.fmax(values, figure(part, own)), values)
    return values


def parts(
    ranked: RankedDetections, metric: str, limit: float, kept: Ints
) -> list[tuple[RankedDetections, Ints, Bools]]:
    """Each stratum with its prefixes, and where it must hold the limit by itself.

    For FPPI the dataset's own images always must. For FPR, a stratum must where it is over the
    limit and Fisher's one-sided test shows it to be the worse.
    """
    strata = [] if METRICS[metric].higher_is_better else ranked.strata_at(kept)
    if not strata:
        return []
    if METRICS[metric].is_rate:
        own_images, own_kept = strata[0]
        return [(own_images, own_kept, np.ones(kept.shape, bool))]
    from scipy.stats import hypergeom

    effect = design_effect(ranked, metric, kept)
    alarms = [np.rint(part.count(part.false_alarms, own) / effect) for part, own in strata]
    negatives = [np.maximum(np.rint(part.negatives / effect), 1) for part, _ in strata]
    both_have_negatives = np.logical_and.reduce([part.negatives > 0 for part, _ in strata])
    found = []
    for (part, own), x, n in zip(strata, alarms, negatives, strict=True):
        is_worse = hypergeom.sf(x - 1, sum(negatives), sum(alarms), n) < RISK
        is_over = observed(part, metric, own) > limit
        found.append((part, own, is_worse & is_over & both_have_negatives))
    return found
