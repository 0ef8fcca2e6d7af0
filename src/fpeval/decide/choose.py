"""Choose the conf that holds a budget on new images."""

from __future__ import annotations

from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from fpeval.core.budget import Basis, Budget
from fpeval.core.notes import Note
from fpeval.core.tables import Bools, Floats, Ints
from fpeval.count.confs import conf_keeping
from fpeval.count.metrics import METRICS
from fpeval.count.ranked import WHOLE_NUMBER_SLACK, RankedDetections
from fpeval.count.uncertainty.cluster_sums import cluster_sums, too_few_groups
from fpeval.decide import limits
from fpeval.decide.decision import Decision
from fpeval.decide.limits import passing_run
from fpeval.decide.reasons import same_sources_advice, shortage

# The walks for precision start at so many places, the last where this share of the labels could
# be kept. They are held to the coverage in docs/bounds.md.
PRECISION_STARTS = 3
_LAST_START = 0.7
# Advice on how much more data it would take tries these multiples, at so many confs.
_CONFS_TRIED = 8
GROWTHS = np.array([1.25, 1.5, 2, 3, 5, 10, 20, 50, 100])


def choose(
    ranked: RankedDetections, budget: Budget, floor: float, name: str | None
) -> tuple[float, Decision]:
    """The lowest conf that holds every limit; the highest, if recall is the only limit."""
    kept = _candidates(ranked, budget, floor)
    figures = {metric: limits.seen_figure(ranked, kept, budget, metric) for metric in budget.limits}
    met = {m: METRICS[m].within(figures[m], limit) for m, limit in budget.limits.items()}
    seen = np.logical_and.reduce([limits.finds_something(ranked, kept), *met.values()])
    shown, risks = _shown(ranked, kept, budget, met, seen)
    highest = list(met) == ["recall"]

    basis, fit = _best_basis(ranked, kept, budget, shown, seen)
    if basis == "closest":
        at = _closest(kept, figures, met)
    else:
        at = int(np.flatnonzero(fit)[0 if highest else -1])
    conf = float(conf_keeping(ranked.score, kept[[at]], floor, near_high=highest and seen.any())[0])

    stricter = {"precision": 1 - float(risks[at])} if shown.any() else {}
    checks = [limits.check(ranked, kept[[at]], budget, m, stricter.get(m))[0] for m in met]
    if shown.any():
        return conf, Decision.of(budget, checks, None, limits.covers(ranked, budget))
    reason = _beyond_the_model(ranked, budget, floor) or _why_not(
        ranked, budget, name, kept, met, seen
    )
    tightest = _tightest(ranked, budget, floor)
    return conf, Decision(
        feasible=False, basis=basis, reason=reason, limits=tuple(checks), tightest=tightest
    )


def _shown(
    ranked: RankedDetections, kept: Ints, budget: Budget, met: dict[str, Bools], seen: Bools
) -> tuple[Bools, Floats]:
    """The prefixes at which every limit is shown to hold, and the risk spent on precision there."""
    shown = seen.copy()
    risks = np.full(len(kept), 1 - budget.confidence)
    if budget.empirical:
        return shown, risks
    for metric in met:
        if too_few_groups(ranked, metric) or not shown.any():
            shown[:] = False
        elif metric == "precision":
            risks = _precision_risks(ranked, kept, budget)
            shown &= risks > 0
        else:
            shown &= _monotone(ranked, kept, met[metric], budget, metric)
    return shown, risks


def _best_basis(
    ranked: RankedDetections, kept: Ints, budget: Budget, shown: Bools, seen: Bools
) -> tuple[Basis, Bools]:
    """The most that can be said of any prefix, and those of which it can."""
    if shown.any():
        return "bound", shown
    if not seen.any():
        return "closest", seen
    on_average = seen.copy()
    for metric, limit in budget.limits.items():
        average = limits.average_figure(ranked, kept, budget, metric)
        on_average &= METRICS[metric].within(average, limit)
    return ("average", on_average) if on_average.any() else ("empirical", seen)


def _closest(kept: Ints, figures: dict[str, Floats], met: dict[str, Bools]) -> int:
    """Of the confs that keep to the limits on false alarms: the most precise, or the lowest."""
    quiet = np.ones(len(kept), bool)
    for metric, holds in met.items():
        if not METRICS[metric].higher_is_better:
            quiet &= holds
    quiet |= kept == 0
    if "precision" in met and not np.isnan(figures["precision"][quiet]).all():
        return int(np.nanargmax(np.where(quiet, figures["precision"], np.nan)))
    return int(np.flatnonzero(quiet)[-1])


def _tightest(ranked: RankedDetections, budget: Budget, floor: float) -> dict[str, float]:
    """For each limit that is out of reach even alone, the tightest that is not, to two digits."""
    most = ranked.kept(floor)
    if budget.empirical or not limits.finds_something(ranked, most)[0]:
        return {}
    least = np.minimum(ranked.fewest_with(np.array([min(len(ranked.hits), 1)])), most)
    tightest = {}
    for name, limit in budget.limits.items():
        metric = METRICS[name]
        if metric.out_of == "kept" or too_few_groups(ranked, name):
            continue
        safest = most if metric.higher_is_better else least
        bound = float(limits.bound_on(ranked, safest, budget, name)[0])
        if 0 < bound < metric.largest and not metric.within(bound, limit):
            rounding = ROUND_FLOOR if metric.higher_is_better else ROUND_CEILING
            tightest[name] = float(Context(2, rounding).create_decimal(bound))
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
    safest_first = METRICS[metric].harm
    places = np.flatnonzero(met)[::safest_first]

    def holds(probes: Ints) -> Bools:
        bound = limits.bound_on(ranked, kept[places[probes]][::safest_first], budget, metric)
        return np.asarray(METRICS[metric].within(bound, budget.limits[metric])[::safest_first])

    shown = np.zeros(len(kept), bool)
    shown[places[: passing_run(holds, len(places))]] = True
    return shown


def _precision_risks(ranked: RankedDetections, kept: Ints, budget: Budget) -> Floats:
    """The risk at which each prefix is shown to hold the precision limit; 0 where it is not.

    Precision is not monotone, and its bound is loose at the top, so one walk could stop at once.
    The risk is split between a few starts, placed by the number of labels and not by matches. A
    walk that reaches the next start hands its risk on (Wiens' fallback procedure).
    """
    limit = budget.limits["precision"]
    risk = 1 - budget.confidence
    risks = np.zeros(len(kept))
    if not 0 < limit < 1:
        return risks + (risk if limit == 0 else 0)
    share = risk / PRECISION_STARTS
    possible = kept[: kept.searchsorted(ranked.labels / limit + len(ranked.ignored), "right")]
    fewest = np.log(share) / np.log(limit)
    most = max(fewest, min(_LAST_START * ranked.labels, possible[-1]))
    starts = np.linspace(min(2 * fewest, most), most, PRECISION_STARTS)
    places = np.minimum(possible.searchsorted(starts), len(possible) - 1)
    chances = cluster_sums(ranked, "precision", possible).chance_below(limit)
    spent = 0.0
    for start, end in zip(places, [*places[1:], len(possible)], strict=True):
        spent += share
        passed = np.logical_and.accumulate(chances[start:end] <= spent)
        risks[start:end] = passed * spent
        if not passed.all():
            spent = 0.0
    return risks


def _beyond_the_model(ranked: RankedDetections, budget: Budget, floor: float) -> Note | None:
    found = int(ranked.count(ranked.hits, ranked.kept(floor))[0])
    if found >= (budget.min_recall or 0) * ranked.labels - WHOLE_NUMBER_SLACK:
        return None
    return Note(
        "recall_out_of_reach", found=found, labels=ranked.labels, recall=found / ranked.labels
    )


def _why_not(
    ranked: RankedDetections,
    budget: Budget,
    name: str | None,
    kept: Ints,
    met: dict[str, Bools],
    seen: Bools,
) -> Note:
    for metric in met:
        if reason := shortage(ranked, budget, metric, name):
            return reason
    if seen.any():
        return _how_many_more(ranked, budget, kept[seen])
    if np.logical_and.reduce(list(met.values())).any():
        return Note("every_conf_finds_nothing", budget=budget, labels=ranked.labels, name=name)
    return Note("no_conf_meets", budget=budget)


def _how_many_more(ranked: RankedDetections, budget: Budget, meeting: Ints) -> Note:
    """`meeting` are the prefixes that meet the budget as observed."""
    tried = meeting[np.linspace(0, len(meeting) - 1, min(_CONFS_TRIED, len(meeting))).astype(int)]
    holds = np.ones((len(GROWTHS), len(tried)), bool)
    for metric, limit in budget.limits.items():
        bounds = limits.bound_on(ranked, tried, budget, metric, GROWTHS[:, None])
        holds &= METRICS[metric].within(bounds, limit)
    enough = GROWTHS[holds.any(axis=1)]
    return Note(
        "more_would_show" if len(enough) else "more_would_not_show",
        budget=budget,
        confidence=budget.confidence,
        growth=enough[0] if len(enough) else GROWTHS[-1],
        advice=same_sources_advice(ranked),
    )
