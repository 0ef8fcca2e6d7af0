"""Paired differences between runs, with intervals, verdicts and the tests of a gate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np

from fpeval.core.parallel import process_map
from fpeval.core.tables import Bools, Floats, Ints
from fpeval.count.bounds import group_sizes, too_few_groups
from fpeval.count.dependence import effect_on_difference
from fpeval.count.resample import Resampled, batches, denominators, draw_weights, unweighted
from fpeval.count.summaries import mean_of_defined
from fpeval.count.tally import Tally, count, ratio

Verdict = Literal["better", "worse", "unclear"]
# Each class's tallies, one per run, and then the overall ones.
Targets = Sequence[Sequence[Tally]]


class Measure(NamedTuple):
    """A metric, and where the runs are read for it. AP and the miss rate cover the whole curve."""

    metric: str
    at: Literal["alarms", "recall", "conf", "curve"]


@dataclass(frozen=True)
class Plan:
    """Where runs are read. Run 0 is the baseline."""

    # Each run's conf as it stands; with `limits`, these play no part.
    confs: Sequence[float]
    limits: dict[str, float]
    same_conf: bool
    # The metric that stands for false alarms: FPR if that is the only limit or there are no boxes.
    alarm_metric: str
    has_boxes: bool
    floors: Sequence[float]
    # Runs whose files end well before the others'; no budget may go beyond what they hold.
    censored: Sequence[int]
    # The run that the others are held against.
    reference: int = 0

    @property
    def measures(self) -> list[Measure]:
        rates = ["recall", *["fppi"] * self.has_boxes, "fpr"]
        curve = [Measure(metric, "curve") for metric in ("ap", "lamr") if self.has_boxes]
        at_conf = [Measure(metric, "conf") for metric in rates if not self.limits]
        if self.same_conf:
            return at_conf + curve
        at_alarms = [Measure(metric, "alarms") for metric in rates]
        return [*at_alarms, *curve, Measure(self.alarm_metric, "recall"), *at_conf]

    def headline(self, has_labels: bool) -> list[Measure]:
        """The measures that say which run is better."""
        if self.same_conf or not (has_labels or self.limits):
            return [Measure("recall", "conf")] * has_labels + [Measure(self.alarm_metric, "conf")]
        return [Measure("recall", "alarms"), Measure(self.alarm_metric, "recall")]

    def can_place(self, tally: Tally) -> bool:
        """An FPR cannot be held equal where no image is a negative."""
        return self.same_conf or self.alarm_metric != "fpr" or tally.negatives > 0

    @property
    def gated(self) -> list[Measure]:
        fixed = [Measure("fppi", "alarms"), Measure("fpr", "alarms")]
        return [each for each in self.measures if each.at != "curve" and each not in fixed]


@dataclass(frozen=True, eq=False, repr=False)
class Differences:
    """Arrays are (target, run other than the reference, measure). The last target is overall."""

    measures: list[Measure]
    # The prefix at which each run, the baseline first, has equal false alarms: (target, run).
    kept: Ints
    before: Floats
    after: Floats
    low: Floats
    high: Floats
    usable: Bools
    better: Bools
    worse: Bools
    # Where a run is worse at a risk of 5% over all the gated measures, targets and runs.
    fails: Bools
    # How many neighbouring images it takes to be worth an independent one.
    effects: Floats
    # Whether the gate's outcome hangs on boxes that a review has not reached.
    undecided: bool = False

    def unless(self, evened: Differences) -> Differences:
        """Only the verdicts that stand if the review is evened out, too."""
        fails = self.fails & evened.fails
        return replace(
            self,
            better=self.better & evened.better,
            worse=self.worse & evened.worse,
            fails=fails,
            undecided=bool((self.fails | evened.fails).any() and not fails.any()),
        )

    def verdict(self, place: tuple[int, int, int]) -> Verdict:
        return "better" if self.better[place] else "worse" if self.worse[place] else "unclear"


def differences(
    targets: Targets, plan: Plan, measures: list[Measure], resamples: int, seed: int
) -> Differences:
    from scipy.special import stdtrit

    groups = len(targets[0][0].groups.sizes)
    kept, values = _measure_all(targets, plan, measures, unweighted(groups))
    before, after = values[..., 0].swapaxes(0, 1)
    bare = [[replace(t, sequences=None, pooled=None) for t in own] for own in targets]
    resample = partial(_resampled_deltas, bare, plan, measures, seed)
    # A small comparison is over before a process has started.
    worth_a_process = 1 if len(targets[-1][0].score) + 1000 * len(targets) > 20_000 else resamples
    parts = process_map(resample, batches(groups, resamples), "Resampling", worth_a_process)
    delta, deltas = after - before, np.concatenate(parts, axis=-1)

    step, degrees, enough = np.zeros((3, len(targets), 1, len(measures)))
    for t, (baseline, *_) in enumerate(targets):
        for m, (metric, _) in enumerate(measures):
            sizes = group_sizes(baseline, metric)
            # The miss rate rests on the few top false boxes, of which one group can hold all.
            one = ratio(np.square(sizes).sum(), sizes.sum()) if metric == "lamr" else 1
            step[t, 0, m] = ratio(one, sizes.sum())
            degrees[t, 0, m] = max(int(np.count_nonzero(sizes)) - 1, 1)
            enough[t, 0, m] = not too_few_groups(baseline, metric)
    # Resampling shows no spread where nothing differed by luck, so add one event's worth of it.
    centred = deltas - mean_of_defined(np.moveaxis(deltas, -1, 0))[..., None]
    centred *= np.sqrt(1 + 1 / degrees)[..., None]
    spread = np.sqrt(mean_of_defined(np.moveaxis(centred**2, -1, 0)) + step**2)
    # Where both runs are moved to meet one recall, resampling understates how far that can be.
    moved = np.array([at == "recall" and bool(plan.limits) for _, at in measures])
    variance = spread**2 + moved * np.nan_to_num(before + after) * np.nan_to_num(step, posinf=0)
    effects = np.array(
        [_effects(*own, plan, measures) for own in zip(targets, kept[..., 0], strict=True)]
    )
    error = np.sqrt(variance * effects)
    identical = (np.nan_to_num(deltas) == 0).all(axis=-1) & (delta == 0)
    reach = np.where(identical, 0, stdtrit(degrees, 0.975) * error)
    tails = np.quantile(
        np.where(np.isnan(deltas), delta[..., None], deltas), [0.025, 0.975], axis=-1
    )
    most = np.array([np.inf if metric == "fppi" else 1 for metric, _ in measures])
    low = np.maximum(np.minimum(delta - reach, tails[0]), -most)
    high = np.minimum(np.maximum(delta + reach, tails[1]), most)

    # Multiplying a difference by these makes "worse" positive.
    harm = np.array([-1 if metric in ("recall", "ap") else 1 for metric, _ in measures])
    usable = (enough > 0) & ~np.isnan(delta)
    better, worse = (usable & (np.minimum(s * low, s * high) > 0) for s in (-harm, harm))
    tested = usable & np.array([measure in plan.gated for measure in measures])
    chance = ratio(harm[:, None] * centred, spread[..., None])
    fails = worse & _beyond_chance(_as_normal(ratio(harm * delta, error), degrees), chance, tested)
    return Differences(
        measures, kept[..., 0], before, after, low, high, usable, better, worse, fails, effects
    )


def _effects(tallies: Sequence[Tally], placed: Ints, plan: Plan, measures: list[Measure]) -> Floats:
    """Resampling takes images to be independent. These are the design effects that it misses."""

    @cache
    def effect(run: int, metric: str, at_conf: bool) -> float:
        pair = plan.reference, run
        if not any(tallies[n].dependence(metric).same_sources for n in pair):
            return 1.0
        first, second = (
            tallies[n].events_by_image(
                metric, tallies[n].kept(plan.confs[n])[0] if at_conf else placed[n]
            )
            for n in pair
        )
        return effect_on_difference(second - first, tallies[0].setting(metric))

    def of(run: int, metric: str, at: str) -> float:
        if at == "conf":
            return effect(run, metric, True)
        # Where a run is read moves with its false alarms, or with its recall.
        return max(effect(run, part, False) for part in ("recall", plan.alarm_metric))

    others = [run for run in range(len(tallies)) if run != plan.reference]
    return np.array([[of(run, *measure) for measure in measures] for run in others])


def _as_normal(t: Floats, degrees: Floats) -> Floats:
    """Resampling takes the spread as known, so allow for its being estimated."""
    from scipy.special import ndtri, stdtr

    return np.asarray(-ndtri(stdtr(degrees, -t)))


def _beyond_chance(harm: Floats, chance: Floats, tested: Bools) -> Bools:
    """Half the risk goes to overall and half to the classes. Each half is held against the largest
    harm, in standard errors, that resampling gives anywhere in it (the max statistic).
    """
    beyond = tested.copy()
    for family in (slice(None, -1), slice(-1, None)):
        largest = np.nan_to_num(chance[family][tested[family]]).max(axis=0, initial=0)
        beyond[family] &= harm[family] > np.quantile(largest, 0.975)
    return beyond


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value for paired yes-or-no outcomes."""
    from scipy.special import bdtr

    return min(1.0, 2 * float(bdtr(min(only_first, only_second), only_first + only_second, 0.5)))


def _resampled_deltas(
    targets: Targets, plan: Plan, measures: list[Measure], seed: int, batch: range
) -> Floats:
    weights = draw_weights(len(targets[0][0].groups.sizes), batch, seed)
    values = _measure_all(targets, plan, measures, weights)[1]
    deltas: Floats = values[:, 1] - values[:, 0]
    return deltas


def _measure_all(
    targets: Targets, plan: Plan, measures: list[Measure], weights: Floats
) -> tuple[Ints, Floats]:
    """The values are (target, before or after, run, measure, resample)."""
    results = [_measure(tallies, plan, measures, weights, pooled=False) for tallies in targets[:-1]]
    # A lone class is its own overall.
    lone = len(results) == 1
    results.append(
        results[0] if lone else _measure(targets[-1], plan, measures, weights, pooled=True)
    )
    kept, values = (np.array(part) for part in zip(*results, strict=True))
    if (ap := Measure("ap", "curve")) in measures:
        values[-1, :, :, measures.index(ap)] = mean_of_defined(
            values[:-1, :, :, measures.index(ap)]
        )
    return kept, values


def _measure(
    tallies: Sequence[Tally], plan: Plan, measures: list[Measure], weights: Floats, *, pooled: bool
) -> tuple[list[Ints], Floats]:
    totals = denominators(tallies[0], weights)
    runs = [Resampled(tally, weights, totals) for tally in tallies]
    at_conf = [_at(run, conf) for run, conf in zip(runs, plan.confs, strict=True)]
    placed = at_conf if plan.same_conf else _at_equal_alarms(runs, at_conf, plan)
    order = sorted(range(len(runs)), key=lambda run: run != plan.reference)
    runs, at_conf, kept = (
        [runs[n] for n in order],
        [at_conf[n] for n in order],
        [placed[n] for n in order],
    )
    placeable = plan.can_place(tallies[0])

    values = np.full((2, len(runs) - 1, len(measures), weights.shape[1]), np.nan)
    for m, (metric, at) in enumerate(measures):
        if at == "recall" and placeable and tallies[0].labels:
            for n, run in enumerate(runs[1:], start=1):
                own = kept if plan.limits else at_conf
                pair = _at_equal_recall((runs[0], run), (own[0], own[n]), plan)
                values[:, n - 1, m] = runs[0].rate(metric, pair[0]), run.rate(metric, pair[1])
        elif at == "conf" or (at == "alarms" and placeable):
            pairs = zip(runs, at_conf if at == "conf" else kept, strict=True)
            values[0, :, m], *values[1, :, m] = (run.rate(metric, own) for run, own in pairs)
        elif at == "curve" and not (metric == "ap" and pooled):
            values[0, :, m], *values[1, :, m] = (getattr(run, metric)() for run in runs)
    return placed, values


def _at(run: Resampled, conf: float) -> Ints:
    return run.tally.kept(conf).repeat(run.weights.shape[1])


def _at_equal_alarms(runs: list[Resampled], at_conf: list[Ints], plan: Plan) -> list[Ints]:
    """Each run's lowest conf within the limits, or within the baseline's false alarms."""
    allowed = {metric: limit * runs[0].totals[metric] for metric, limit in plan.limits.items()}
    allowed = allowed or {plan.alarm_metric: runs[0].events[plan.alarm_metric].total(at_conf[0])}
    kept = [_at(run, floor) for run, floor in zip(runs, plan.floors, strict=True)]
    for metric, most in allowed.items():
        for short in plan.censored:
            if len((events := runs[short].events[metric]).ranks):
                most = np.minimum(most, events.total(_at(runs[short], plan.floors[short])))
        within = [run.events[metric].most_within(most) for run in runs]
        kept = [np.minimum(a, b) for a, b in zip(kept, within, strict=True)]
    if plan.limits:
        return kept
    # A run stays at its conf where a lower one would add nothing but false boxes.
    return [
        np.where(
            count(run.tally.hits, own[:1]) == run.tally.hits.searchsorted(k), np.minimum(own, k), k
        )
        for run, own, k in zip(runs, at_conf, kept, strict=True)
    ]


def _at_equal_recall(
    runs: tuple[Resampled, Resampled], kept: tuple[Ints, Ints], plan: Plan
) -> list[Ints]:
    """Both runs at the lower of their recalls.

    With limits, each is at its highest conf that finds so much. Otherwise the run that finds less
    stays at its conf, and the other is raised: of the confs that find as much, to the one whose
    false alarms come closest, so that a run differs from a rescaled copy of itself by nothing.
    """
    found = [run.found(own) for run, own in zip(runs, kept, strict=True)]
    least, pair = np.minimum(*found), []
    for own, other in ((0, 1), (1, 0)):
        shortest, longest = runs[own].finding(least)
        alarms = runs[other].events[plan.alarm_metric].total(kept[other])
        raised = np.clip(runs[own].events[plan.alarm_metric].most_within(alarms), shortest, longest)
        pair.append(shortest if plan.limits else np.where(found[own] > least, raised, kept[own]))
    return pair
