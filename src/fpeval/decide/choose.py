"""Choose the conf that holds a budget on new images."""

from __future__ import annotations

from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from fpeval.core.budget import Basis, Budget
from fpeval.core.tables import Bools, Floats, Ints
from fpeval.count.confs import conf_keeping
from fpeval.count.ranked import RankedDetections
from fpeval.count.uncertainty.cluster_sums import cluster_sums, too_few_groups
from fpeval.decide import limits
from fpeval.decide.limits import CEILINGS, Decision, in_words, passing_run, show, within

PRECISION_STARTS = 3
GROWTHS = np.array([1.25, 1.5, 2, 3, 5, 10, 20, 50, 100])


def choose(
    ranked: RankedDetections, budget: Budget, floor: float, name: str
) -> tuple[float, Decision]:
    """The lowest conf that holds every limit; the highest, if recall is the only limit."""
    kept = _candidates(ranked, budget, floor)
    rates = {metric: limits.seen_figure(ranked, kept, budget, metric) for metric in budget.limits}
    met = {metric: within(metric, rates[metric], v) for metric, v in budget.limits.items()}
    seen = np.logical_and.reduce([limits.finds_something(ranked, kept), *met.values()])
    highest = list(met) == ["recall"]

    shown, risks = seen.copy(), np.full(len(kept), 1 - budget.confidence)
    for metric in () if budget.empirical else met:
        if too_few_groups(ranked, metric) or not shown.any():
            shown[:] = False
        elif metric == "precision":
            risks = _precision_risks(ranked, kept, budget)
            shown &= risks > 0
        else:
            shown &= _monotone(ranked, kept, met[metric], budget, metric)

    # Where nothing meets the budget, show the lowest conf that keeps to its limits on false alarms.
    quiet = [met[metric] for metric in CEILINGS if metric in met]
    closest = np.logical_and.reduce([np.ones(len(kept), bool), *quiet]) | (kept == 0)
    average = seen & (not shown.any())
    for metric, limit in budget.limits.items() if average.any() else ():
        average &= within(metric, limits.average_figure(ranked, kept, budget, metric), limit)
    if (best := next((each for each in (shown, average, seen) if each.any()), None)) is not None:
        at = np.flatnonzero(best)[0 if highest else -1]
    elif "precision" in met and not np.isnan(rates["precision"][closest]).all():
        at = np.nanargmax(np.where(closest, rates["precision"], np.nan))
    else:
        at = np.flatnonzero(closest)[-1]

    conf = float(conf_keeping(ranked.score, kept[[at]], floor, near_high=highest and seen.any())[0])
    stricter = {"precision": 1 - float(risks[at])} if shown.any() else {}
    checks = [limits.check(ranked, kept[[at]], budget, m, stricter.get(m))[0] for m in met]
    if shown.any():
        return conf, Decision.of(budget, checks, None, limits.covers(ranked, budget))
    reason = _beyond_the_model(ranked, budget, floor) or _why_not(
        ranked, budget, name, kept, met, seen
    )
    basis: Basis = "average" if average.any() else "empirical" if seen.any() else "closest"
    return conf, Decision(basis, reason, tuple(checks), tightest=_tightest(ranked, budget, floor))


def _tightest(ranked: RankedDetections, budget: Budget, floor: float) -> dict[str, float]:
    """For each limit that is out of reach even alone, the tightest that is not."""
    most = ranked.kept(floor)
    least = np.minimum(ranked.fewest_with(np.array([min(len(ranked.hits), 1)])), most)
    tightest = {}
    for metric, limit in budget.limits.items():
        if budget.empirical or metric == "precision" or too_few_groups(ranked, metric):
            continue
        bound = limits.bound_on(ranked, least if metric in CEILINGS else most, budget, metric)
        reachable = (
            0 < bound[0] < (np.inf if metric == "fppi" else 1)
            and limits.finds_something(ranked, most)[0]
        )
        if reachable and not within(metric, bound, limit)[0]:
            rounding = ROUND_CEILING if metric in CEILINGS else ROUND_FLOOR
            tightest[metric] = float(Context(2, rounding).create_decimal(float(bound[0])))
    return tightest


def _candidates(ranked: RankedDetections, budget: Budget, floor: float) -> Ints:
    """The prefixes that a conf at or above the floor keeps, less those far over the budget."""
    most = ranked.kept(floor)
    if budget.max_fppi is not None:
        allowed = np.array([budget.max_fppi * ranked.images])
        most = np.minimum(most, ranked.most_within(ranked.false_boxes, allowed))
    if budget.max_fpr is not None:
        allowed = np.array([budget.max_fpr * ranked.negatives])
        most = np.minimum(most, ranked.most_within(ranked.false_alarms, allowed))
    kept = np.concatenate([[0], ranked.steps()])
    return kept[: kept.searchsorted(most[0], "right")]


def _monotone(
    ranked: RankedDetections, kept: Ints, met: Bools, budget: Budget, metric: str
) -> Bools:
    """Where the bound holds, testing from the safe end until one fails.

    For FPR on independent images this is the Neyman-Pearson order statistic.
    """
    safest_first = 1 if metric in CEILINGS else -1
    places = np.flatnonzero(met)[::safest_first]

    def holds(probes: Ints) -> Bools:
        bound = limits.bound_on(ranked, kept[places[probes]][::safest_first], budget, metric)
        return within(metric, bound, budget.limits[metric])[::safest_first]

    shown = np.zeros(len(kept), bool)
    shown[places[: passing_run(holds, len(places))]] = True
    return shown


def _precision_risks(ranked: RankedDetections, kept: Ints, budget: Budget) -> Floats:
    """The risk at which each prefix is shown to hold the precision limit; 0 where it is not.

    Precision is not monotone, and its bound is loose at the top, so one walk could stop at once.
    The risk is split between a few starts, placed by the number of labels and not by matches. A
    walk that reaches the next start hands its risk on (Wiens' fallback procedure).
    """
    limit, risk = budget.limits["precision"], 1 - budget.confidence
    risks = np.zeros(len(kept))
    if not 0 < limit < 1:
        return risks + (risk if limit == 0 else 0)
    share = risk / PRECISION_STARTS
    possible = kept[: kept.searchsorted(ranked.labels / limit + len(ranked.ignored), "right")]
    fewest = np.log(share) / np.log(limit)
    most = max(fewest, min(0.7 * ranked.labels, possible[-1]))
    starts = np.linspace(min(2 * fewest, most), most, PRECISION_STARTS)
    places = np.minimum(possible.searchsorted(starts), len(possible) - 1)
    chances = cluster_sums(ranked, "precision", possible).chance_below(limit)
    spent = 0.0
    for start, end in zip(places, [*places[1:], len(possible)], strict=True):
        spent += share
        passed = np.logical_and.accumulate(chances[start:end] <= spent)
        risks[start:end] = passed * spent
        spent *= passed.all()
    return risks


def _beyond_the_model(ranked: RankedDetections, budget: Budget, floor: float) -> str | None:
    found = int(ranked.count(ranked.hits, ranked.kept(floor))[0])
    if found >= (budget.min_recall or 0) * ranked.labels - 1e-9:
        return None
    return (
        f"No conf at or above the floor gives this recall: the model finds at most {found:,} of "
        f"{ranked.labels:,} ({show('recall', found / ranked.labels)}), so more images would not "
        "help."
    )


def _why_not(
    ranked: RankedDetections,
    budget: Budget,
    name: str,
    kept: Ints,
    met: dict[str, Bools],
    seen: Bools,
) -> str:
    for metric in met:
        if reason := limits.shortage(ranked, budget, metric, name):
            return reason
    wanted = in_words(budget)
    if not seen.any():
        if np.logical_and.reduce(list(met.values())).any():
            return f"Every conf with {wanted} finds none of the {ranked.labels:,} labels of {name}."
        return f"No conf at or above the floor gives {wanted}, even on these images."
    trials = kept[seen][np.linspace(0, seen.sum() - 1, min(8, seen.sum())).astype(int)]
    enough = np.ones((len(GROWTHS), len(trials)), bool)
    for metric, limit in budget.limits.items():
        enough &= within(
            metric, limits.bound_on(ranked, trials, budget, metric, GROWTHS[:, None]), limit
        )
    growth = GROWTHS[enough.any(axis=1)]
    more = f"About {growth[0]:g} times" if len(growth) else f"Not even {GROWTHS[-1]:g} times"
    return (
        f"These images meet {wanted} but are too few to show it at {budget.confidence * 100:g}%. "
        f"{more} as many, at the same rates, would."
        + " For more images from these same groups, add --same-sources."
        * (ranked.groups.clustered and ranked.sequences is None)
    )
