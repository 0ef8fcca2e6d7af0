"""Hold one limit at one conf."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from fpeval.core.budget import Basis, Budget, Check, HoldsFor
from fpeval.core.options import Scope
from fpeval.core.records import Record, defined
from fpeval.core.tables import Array, Bools, Floats, Ints, Run
from fpeval.count.figures import observed
from fpeval.count.ranked import RankedDetections
from fpeval.count.uncertainty.bounds import MIN_GROUPS, ClusteredProportion
from fpeval.count.uncertainty.cluster_sums import GroupSizes, cluster_sums, too_few_groups
from fpeval.count.uncertainty.design_effect import design_effect, only_same_sources
from fpeval.decide.strata import held_on

CEILINGS = ("fpr", "fppi", "per_hour")
TITLES = {"fpr": "FPR", "fppi": "FPPI", "per_hour": "false-event rate"}
TITLES |= {"recall": "recall", "precision": "precision"}
BELOW_FLOOR = (
    "This conf is below the lowest score saved, so there may be more false alarms. "
    "If the export's conf was lower, give it with --floor."
)
MAYBE_DEAD = (
    "It detects nothing at all, and there are no labels, so a clean model cannot be told from a "
    "dead one. If you know that it ran and works, add --all-processed."
)


class Decision(Record, frozen=True):
    """Whether a budget is met, and if not the `reason`. The conf rests on its `basis`: the bounds,
    holding on average, the observed figures, or only being closest. `limits` are those that the
    budget sets here, and `tightest` those that the data could guarantee in their place.
    """

    basis: Basis
    reason: str | None = None
    limits: tuple[Check, ...] = ()
    guaranteed: bool = False
    holds_for: HoldsFor | None = None
    tightest: dict[str, float] = msgspec.field(default_factory=dict)

    @classmethod
    def of(
        cls, budget: Budget, checks: Iterable[Check], reason: str | None, covers: HoldsFor
    ) -> Decision:
        if reason is None and not budget.empirical:
            return cls("bound", None, tuple(checks), guaranteed=True, holds_for=covers)
        return cls("empirical", reason, tuple(checks))

    @property
    def feasible(self) -> bool:
        return self.reason is None

    def refused(self, reason: str) -> Decision:
        return Decision("empirical", reason, self.limits) if self.feasible else self


def deciding(run: Run, scope: Scope) -> list[str | None]:
    """What a budget covers: each class, or all together (None), which a lone class stands for."""
    return [*run.names] if scope == "each" or len(run.names) == 1 else [None]


def in_words(budget: Budget) -> str:
    return " and ".join(limit_in_words(*limit) for limit in budget.limits.items())


def limit_in_words(metric: str, limit: float) -> str:
    return f"{TITLES[metric]} {'<=' if metric in CEILINGS else '>='} {show(metric, limit)}"


def show(metric: str, value: float) -> str:
    if metric in ("fppi", "per_hour"):
        return f"{value:.4g}" + " an hour" * (metric == "per_hour")
    return f"{100 * value:.3g}%"


def within(metric: str, values: Array, limit: float) -> Bools:
    """NaN is within no limit."""
    return values <= limit + 1e-12 if metric in CEILINGS else values >= limit - 1e-12


def worst_case(metric: str, share: ClusteredProportion, confidence: Array | float) -> Floats:
    return share.upper(confidence) if metric in CEILINGS else share.lower(confidence)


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
        return cluster_sums(part, metric, own).on_average(upper=metric in CEILINGS)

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
    limit, confidence = budget.limits[metric], confidence or budget.confidence
    figure = seen_figure(ranked, kept, budget, metric).ravel()
    bound = bound_on(ranked, kept, dataclasses.replace(budget, confidence=confidence), metric)
    bound = np.where(too_few_groups(ranked, metric), np.nan, bound).ravel()
    holds = within(metric, figure if budget.empirical else bound, limit)
    return [
        Check(metric, limit, defined(seen), defined(worst), confidence, held)
        for seen, worst, held in zip(figure, bound, holds.tolist(), strict=True)
    ]


def gate(
    ranked: RankedDetections,
    kept: Ints,
    budget: Budget,
    names: Sequence[str],
    below_floor: Sequence[bool],
) -> list[Decision]:
    """For each target, whether every limit is shown to hold at its one prefix; if not, why."""
    by_metric = [check(ranked, kept, budget, metric) for metric in budget.limits]
    finds, decisions = finds_something(ranked, kept).ravel(), []
    for n, (own, name, below) in enumerate(zip(ranked.each, names, below_floor, strict=True)):
        checks, reason = [each[n] for each in by_metric], None
        if below:
            checks = [c if c.metric == "recall" else replace(c, holds=False) for c in checks]
        if not finds[n]:
            reason = f"It finds none of the {own.labels:,} labels of {name}."
        elif failed := next((c for c in checks if not c.holds), None):
            reason = why_not(failed, shortage(own, budget, failed.metric, name), below)
        decisions.append(Decision.of(budget, checks, reason, covers(own, budget)))
    return decisions


def why_not(failed: Check, too_few: str | None, below_floor: bool) -> str:
    metric, title, limit = failed.metric, TITLES[failed.metric], show(failed.metric, failed.limit)
    if failed.observed is None:
        return too_few or f"{title} is undefined: nothing is kept."
    seen = f"Its {title} is {show(metric, failed.observed)}"
    if not within(metric, np.array(failed.observed), failed.limit):
        return f"{seen}; the limit is {limit}."
    if below_floor:
        return BELOW_FLOOR
    if too_few or failed.bound is None:
        return too_few or f"{seen}, but it has no bound."
    bound = f"its {failed.confidence * 100:g}% bound is {show(metric, failed.bound)}"
    return f"{seen}, but {bound}; the limit is {limit}."


def shortage(ranked: RankedDetections, budget: Budget, metric: str, name: str) -> str | None:
    """Say so if these data are too few to show the limit, however good the model."""
    if metric == "fppi" and ranked.strata:
        ranked = ranked.strata[0]
    limit, risk, grouped = budget.limits[metric], 1 - budget.confidence, ranked.groups.clustered
    have = int(GroupSizes(ranked, metric).groups)
    if metric == "fpr" and not (grouped or budget.empirical):
        have = int(have - ranked.unseen)
    noun = "groups" if grouped else "images"
    what = {"fpr": f"{noun} without {name}", "fppi": noun}.get(metric, f"{noun} with {name}")
    advice = " Add some with --negatives DIR, or limit false boxes with --max-fppi." * (
        metric == "fpr"
    )
    if grouped and ranked.sequences is None and have:
        advice = " For more images from these same groups, add --same-sources."
    if budget.empirical:
        return None if have else f"There are no {what}, so {TITLES[metric]} is undefined.{advice}"
    if have and too_few_groups(ranked, metric):
        return (
            f"Too few groups for a bound to hold, so there is no guarantee: it takes about "
            f"{MIN_GROUPS} {what}; you have {have}.{advice}"
        )
    slack = limit if metric in CEILINGS else 1 - limit
    if slack == 0:
        return f"No amount of data can show a {TITLES[metric]} of {limit:g}; see --empirical."
    if metric == "fppi":
        need = -math.log(risk) / slack
    else:
        need = math.log(risk) / math.log1p(-slack) if slack < 1 else 1
    if have >= need:
        return _dependent_shortage(ranked, metric, limit, budget, need, have)
    return (
        f"{TITLES[metric]} {show(metric, limit)} at {budget.confidence * 100:g}% needs "
        f"{math.ceil(need):,} {what}; you have {have:,}.{advice}"
    )


def _dependent_shortage(
    ranked: RankedDetections, metric: str, limit: float, budget: Budget, need: float, have: int
) -> str | None:
    safest = np.array([0 if metric in CEILINGS else len(ranked.score)])
    if (worth := have / float(design_effect(ranked, metric, safest)[0])) >= need:
        return None
    return (
        f"{TITLES[metric]} {show(metric, limit)} at {budget.confidence * 100:g}% needs "
        f"{math.ceil(need):,} independent images. Neighbours behave alike here, as frames do, so "
        f"your {have:,} are worth about {worth:,.0f}."
    )


PROBES = 48


def passing_run(holds: Callable[[Ints], Bools], candidates: int) -> int:
    """How many candidates, from the first, hold before one fails.

    It probes a few rising positions at a time, then narrows in on the first that failed.
    """
    passed, failed = 0, candidates
    while passed < failed:
        probes = np.linspace(passed, failed - 1, min(PROBES, failed - passed)).round().astype(int)
        held = holds(probes)
        if held.all():
            return failed
        first = int(np.argmin(held))
        passed, failed = int(probes[first - 1]) + 1 if first else passed, int(probes[first])
    return passed
