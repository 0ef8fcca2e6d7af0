"""Why a limit is not shown to hold."""

from __future__ import annotations

import math

import numpy as np

from fpeval.core.budget import Budget, Check
from fpeval.core.notes import Note
from fpeval.count.metrics import METRICS
from fpeval.count.ranked import RankedDetections
from fpeval.count.uncertainty.bounds import MIN_GROUPS
from fpeval.count.uncertainty.cluster_sums import GroupSizes, too_few_groups
from fpeval.count.uncertainty.design_effect import design_effect


def why_not(failed: Check, too_few: Note | None, below_floor: bool) -> Note:
    metric = failed.metric
    if failed.observed is None:
        return too_few or Note("nothing_kept", metric=metric)
    if not METRICS[metric].within(failed.observed, failed.limit):
        return Note("over_limit", metric=metric, observed=failed.observed, limit=failed.limit)
    if below_floor:
        return Note("below_floor")
    if too_few:
        return too_few
    if failed.bound is None:
        return Note("no_bound", metric=metric, observed=failed.observed)
    return Note(
        "bound_over_limit",
        metric=metric,
        observed=failed.observed,
        bound=failed.bound,
        limit=failed.limit,
        confidence=failed.confidence,
    )


def shortage(
    target: RankedDetections, budget: Budget, metric: str, name: str | None
) -> Note | None:
    """Say so if these data are too few to show the limit, however good the model."""
    if METRICS[metric].is_rate and target.strata:
        target = target.strata[0]
    limit = budget.limits[metric]
    have = int(GroupSizes(target, metric).groups)
    advice = None
    if METRICS[metric].out_of == "negatives":
        advice = Note("add_negatives")
        if not (target.groups.clustered or budget.empirical):
            have = int(have - target.unseen)
    if have:
        advice = same_sources_advice(target) or advice
    trials = _trials(target, metric, name)

    if budget.empirical:
        return None if have else Note("no_trials", metric=metric, trials=trials, advice=advice)
    if have and too_few_groups(target, metric):
        return Note("too_few_groups", needed=MIN_GROUPS, trials=trials, have=have, advice=advice)
    needed = _trials_needed(metric, limit, budget.confidence)
    if needed == math.inf:
        return Note("perfect_limit", metric=metric, limit=limit)
    if have < needed:
        return Note(
            "too_few_trials",
            metric=metric,
            limit=limit,
            confidence=budget.confidence,
            needed=math.ceil(needed),
            trials=trials,
            have=have,
            advice=advice,
        )
    safest = len(target.score) if METRICS[metric].higher_is_better else 0
    worth = have / float(design_effect(target, metric, np.array([safest]))[0])
    if worth < needed:
        return Note(
            "too_few_independent",
            metric=metric,
            limit=limit,
            confidence=budget.confidence,
            needed=math.ceil(needed),
            have=have,
            worth=worth,
        )
    return None


def same_sources_advice(target: RankedDetections) -> Note | None:
    only_groups = target.groups.clustered and target.sequences is None
    return Note("add_same_sources") if only_groups else None


def _trials(target: RankedDetections, metric: str, name: str | None) -> Note:
    noun = "groups" if target.groups.clustered else "images"
    if METRICS[metric].out_of == "images":
        return Note("all_trials", noun=noun)
    if METRICS[metric].out_of == "negatives":
        return Note("trials_without", noun=noun, name=name)
    return Note("trials_with", noun=noun, name=name)


def _trials_needed(metric: str, limit: float, confidence: float) -> float:
    """The independent trials, none of which fails, that show a limit."""
    slack = 1 - limit if METRICS[metric].higher_is_better else limit
    if slack == 0:
        return math.inf
    if METRICS[metric].is_rate:
        return -math.log(1 - confidence) / slack
    return math.log(1 - confidence) / math.log1p(-slack) if slack < 1 else 1
