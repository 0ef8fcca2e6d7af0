"""Hold one limit at one conf."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from fpeval.core.budget import Budget, Check, HoldsFor
from fpeval.core.notes import Note
from fpeval.core.records import defined
from fpeval.core.tables import Array, Bools, Floats, Ints
from fpeval.count.figures import observed
from fpeval.count.metrics import METRICS
from fpeval.count.ranked import RankedDetections
from fpeval.count.uncertainty.bounds import ClusteredProportion
from fpeval.count.uncertainty.cluster_sums import cluster_sums, too_few_groups
from fpeval.count.uncertainty.design_effect import only_same_sources
from fpeval.decide.decision import Decision
from fpeval.decide.reasons import shortage, why_not
from fpeval.decide.strata import held_on

# How many candidates are tested in one call. More would cost time, and fewer could step over a
# short stretch that fails.
PROBES = 48


def worst_case(metric: str, sums: ClusteredProportion, confidence: Array | float) -> Floats:
    return sums.lower(confidence) if METRICS[metric].higher_is_better else sums.upper(confidence)


def seen_figure(ranked: RankedDetections, kept: Ints, budget: Budget, metric: str) -> Floats:
    return held_on(ranked, metric, budget.limits[metric], kept, lambda t, k: observed(t, metric, k))


def bound_on(
    ranked: RankedDetections, kept: Ints, budget: Budget, metric: str, growth: Array | float = 1
) -> Floats:
    """`growth` asks what it would be on that many times the images, at the same rates."""

    def bound(part: RankedDetections, own: Ints) -> Floats:
        return worst_case(metric, cluster_sums(part, metric, own).times(growth), budget.confidence)

    return held_on(ranked, metric, budget.limits[metric], kept, bound)


def average_figure(ranked: RankedDetections, kept: Ints, budget: Budget, metric: str) -> Floats:
    def average(part: RankedDetections, own: Ints) -> Floats:
        return cluster_sums(part, metric, own).on_average(
            upper=not METRICS[metric].higher_is_better
        )

    return held_on(ranked, metric, budget.limits[metric], kept, average)


def covers(ranked: RankedDetections, budget: Budget) -> HoldsFor:
    return "same sources" if only_same_sources(ranked, budget.limits) else "new images"


def finds_something(ranked: RankedDetections, kept: Ints) -> Bools:
    return np.asarray((ranked.count(ranked.hits, kept) > 0) | (ranked.labels == 0))


def check(
    ranked: RankedDetections,
    kept: Ints,
    budget: Budget,
    metric: str,
    confidence: float | None = None,
) -> list[Check]:
    """For each target, at its one prefix."""
    limit = budget.limits[metric]
    confidence = confidence or budget.confidence
    figure = seen_figure(ranked, kept, budget, metric).ravel()
    bound = bound_on(ranked, kept, dataclasses.replace(budget, confidence=confidence), metric)
    bound = np.where(too_few_groups(ranked, metric), np.nan, bound).ravel()
    holds = METRICS[metric].within(figure if budget.empirical else bound, limit)
    return [
        Check(metric, limit, defined(seen), defined(worst), confidence, held)
        for seen, worst, held in zip(figure, bound, holds.tolist(), strict=True)
    ]


def gate(
    ranked: RankedDetections,
    kept: Ints,
    budget: Budget,
    names: Sequence[str | None],
    below_floor: Sequence[bool],
) -> list[Decision]:
    """For each target, whether every limit is shown to hold at its one prefix; if not, why."""
    by_metric = [check(ranked, kept, budget, metric) for metric in budget.limits]
    finds = finds_something(ranked, kept).ravel()
    decisions = []
    for row, target in enumerate(ranked.each):
        checks = [of_metric[row] for of_metric in by_metric]
        if below_floor[row]:
            # What was not saved can only add to the recall.
            checks = [c if c.metric == "recall" else replace(c, holds=False) for c in checks]
        failed = [each for each in checks if not each.holds]
        reason = None
        if not finds[row]:
            reason = Note("finds_nothing", labels=target.labels, name=names[row])
        elif failed:
            too_few = shortage(target, budget, failed[0].metric, names[row])
            reason = why_not(failed[0], too_few, below_floor[row])
        decisions.append(Decision.of(budget, checks, reason, covers(target, budget)))
    return decisions


def passing_run(holds: Callable[[Ints], Bools], candidates: int) -> int:
    """How many candidates, from the first, hold before one fails.

    It probes a few rising positions at a time, then narrows in on the first that failed.
    """
    passed = 0
    failed = candidates
    while passed < failed:
        probes = np.linspace(passed, failed - 1, min(PROBES, failed - passed)).round().astype(int)
        held = holds(probes)
        if held.all():
            return failed
        first = int(np.argmin(held))
        failed = int(probes[first])
        if first:
            passed = int(probes[first - 1]) + 1
    return passed
