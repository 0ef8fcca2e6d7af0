"""Hold one limit at one conf."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from fpeval.core.options import Budget
from fpeval.core.tables import Array, Bools, Floats, Ints
from fpeval.count.bounds import MIN_GROUPS, Share, evidence, too_few_groups, unit_sizes
from fpeval.count.rates import observed
from fpeval.count.tally import Tally, count

CEILINGS = ("fpr", "fppi")
TITLES = {"fpr": "FPR", "fppi": "FPPI", "recall": "recall", "precision": "precision"}


@dataclass(frozen=True)
class Check:
    """A limit beside the observed figure and the one-sided bound that decided it."""

    metric: str
    limit: float
    observed: float
    bound: float
    confidence: float
    holds: bool


@dataclass(frozen=True)
class Gate:
    checks: list[Check]
    reason: str | None


def show(metric: str, value: float) -> str:
    return f"{value:.4g}" if metric == "fppi" else f"{100 * value:.3g}%"


def within(metric: str, values: Array, limit: float) -> Bools:
    """NaN is within no limit."""
    return values <= limit + 1e-12 if metric in CEILINGS else values >= limit - 1e-12


def worst_case(metric: str, share: Share, confidence: Array | float) -> Floats:
    return share.upper(confidence) if metric in CEILINGS else share.lower(confidence)


def finds_something(tally: Tally, kept: Ints) -> Bools:
    return (count(tally.hits, kept) > 0) | (tally.labels == 0)


def check(
    tally: Tally, kept: int, budget: Budget, metric: str, confidence: float | None = None
) -> Check:
    prefix, limit = np.array([kept]), budget.limits[metric]
    confidence = confidence or budget.confidence
    figure = observed(tally, metric, prefix)
    bound = worst_case(metric, evidence(tally, metric, prefix), confidence)
    if too_few_groups(tally, metric):
        bound = np.array([math.nan])
    holds = within(metric, figure if budget.empirical else bound, limit)
    return Check(metric, limit, float(figure[0]), float(bound[0]), confidence, bool(holds[0]))


def gate(tally: Tally, kept: int, budget: Budget, name: str, *, below_floor: bool) -> Gate:
    """Whether every limit is shown to hold at one conf; if not, why."""
    checks = [check(tally, kept, budget, metric) for metric in budget.limits]
    if below_floor:
        checks = [c if c.metric == "recall" else replace(c, holds=False) for c in checks]
    failed = next((c for c in checks if not c.holds), None)
    if not finds_something(tally, np.array([kept]))[0]:
        return Gate(checks, f"It finds none of the {tally.labels:,} labels of {name}.")
    if failed is None:
        return Gate(checks, None)
    metric, title, limit = failed.metric, TITLES[failed.metric], show(failed.metric, failed.limit)
    if within(metric, np.array(failed.observed), failed.limit) and below_floor:
        reason = (
            "This conf is below the lowest score saved, so there may be more false alarms. "
            "If the export's conf was lower, give it with --floor."
        )
    elif math.isnan(failed.observed):
        reason = shortage(tally, budget, metric, name) or f"{title} is undefined: nothing is kept."
    elif not within(metric, np.array(failed.observed), failed.limit):
        reason = f"{title} is {show(metric, failed.observed)}; the limit is {limit}."
    else:
        reason = shortage(tally, budget, metric, name) or (
            f"{title} is {show(metric, failed.observed)}, but its {failed.confidence * 100:g}% "
            f"bound is {show(metric, failed.bound)}; the limit is {limit}."
        )
    return Gate(checks, reason)


def shortage(tally: Tally, budget: Budget, metric: str, name: str) -> str | None:
    """Say so if these data are too few to show the limit, however good the model."""
    limit, risk, grouped = budget.limits[metric], 1 - budget.confidence, tally.groups.clustered
    sizes = unit_sizes(tally, metric)
    have = int(np.count_nonzero(sizes))
    units = "groups" if grouped else "images"
    what = {"fpr": f"{units} without {name}", "fppi": units}.get(metric, f"{units} with {name}")
    advice = {
        "fpr": " Add some with --negatives DIR, or limit false boxes with --max-fppi.",
        "fppi": " Add some with --negatives DIR.",
    }.get(metric, "")
    if budget.empirical:
        return None if have else f"There are no {what}, so {TITLES[metric]} is undefined.{advice}"
    if have and too_few_groups(tally, metric):
        return (
            f"Too few groups for a bound to hold, so there is no guarantee: it takes about "
            f"{MIN_GROUPS} {what}; you have {have}."
        )
    slack = limit if metric in CEILINGS else 1 - limit
    if slack == 0:
        return f"No amount of data can show a {TITLES[metric]} of {limit:g}; see --empirical."
    if metric == "fppi":
        need = -math.log(risk) / slack
    else:
        need = math.log(risk) / math.log1p(-slack) if slack < 1 else 1
    if have >= need:
        return None
    return (
        f"{TITLES[metric]} {show(metric, limit)} at {budget.confidence * 100:g}% needs "
        f"{math.ceil(need):,} {what}; you have {have:,}.{advice}"
    )
