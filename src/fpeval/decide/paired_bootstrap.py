"""Paired differences between runs, with intervals, verdicts and the tests of a gate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np

from fpeval.core.tables import Array, Bools, Floats, Ints
from fpeval.count.ranked import RankedDetections, ratio
from fpeval.count.summaries import mean_of_defined
from fpeval.count.uncertainty.cluster_sums import GroupSizes, too_few_groups
from fpeval.count.uncertainty.dependence import effect_on_difference
from fpeval.count.uncertainty.design_effect import counts_by_image, only_same_sources, setting_of
from fpeval.decide.operating_points import (
    Measure,
    OperatingPoints,
    Targets,
    as_observed,
    resampled_deltas,
    stacked,
)

Verdict = Literal["better", "worse", "unclear"]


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

    @property
    def verdicts(self) -> Array:
        return np.select([self.better, self.worse], ["better", "worse"], "unclear")


def differences(
    targets: Targets, plan: OperatingPoints, measures: list[Measure], resamples: int, seed: int
) -> Differences:
    from scipy.special import stdtrit

    stacks = stacked(targets, resamples)
    kept, values = as_observed(stacks, plan, measures)
    before, after = values.swapaxes(0, 1)
    delta = after - before
    step, degrees, enough = _sample_sizes(
        RankedDetections.stacked([runs[0] for runs in targets]), measures
    )
    # Multiplying a difference by these makes "worse" positive.
    harm = np.array([-1 if metric in ("recall", "ap") else 1 for metric, _ in measures])
    usable = (enough > 0) & ~np.isnan(delta)
    tested = usable & np.array([measure in plan.gated for measure in measures])

    spread, identical = np.zeros(delta.shape), delta == 0
    tails = np.zeros((2, *delta.shape))
    # In each resample: the largest harm, in standard errors, among the classes and overall.
    largest, is_overall = np.zeros((2, resamples)), np.arange(len(targets)) == len(targets) - 1
    for some, deltas in resampled_deltas(stacks, plan, measures, resamples, seed):
        centred = deltas - mean_of_defined(np.moveaxis(deltas, -1, 0))[..., None]
        centred *= np.sqrt(1 + 1 / degrees[some])[..., None]
        # Resampling shows no spread where nothing differed by luck, so add one event's worth of it.
        spread[some] = np.sqrt(mean_of_defined(np.moveaxis(centred**2, -1, 0)) + step[some] ** 2)
        identical[some] &= (np.nan_to_num(deltas) == 0).all(axis=-1)
        filled = np.where(np.isnan(deltas), delta[some, ..., None], deltas)
        tails[:, some] = np.quantile(filled, [0.025, 0.975], axis=-1)
        chance = np.nan_to_num(ratio(harm[:, None] * centred, spread[some, ..., None]))
        for family, own in enumerate((~is_overall[some], is_overall[some])):
            most = chance[own][tested[some][own]].max(axis=0, initial=0)
            largest[family] = np.maximum(largest[family], most)

    # Where both runs are moved to meet one recall, resampling understates how far that can be.
    moved = np.array([at == "recall" and bool(plan.limits) for _, at in measures])
    variance = spread**2 + moved * np.nan_to_num(before + after) * np.nan_to_num(step, posinf=0)
    effects = np.array([_effects(*own, plan, measures) for own in zip(targets, kept, strict=True)])
    error = np.sqrt(variance * effects)
    reach = np.where(identical, 0, stdtrit(degrees, 0.975) * error)
    most = np.array([np.inf if metric == "fppi" else 1 for metric, _ in measures])
    low = np.maximum(np.minimum(delta - reach, tails[0]), -most)
    high = np.minimum(np.maximum(delta + reach, tails[1]), most)

    better, worse = (usable & (np.minimum(s * low, s * high) > 0) for s in (-harm, harm))
    # Half the risk goes to overall and half to the classes, each by its max statistic.
    by_chance = np.quantile(largest, 0.975, axis=1)[is_overall.astype(int), None, None]
    fails = worse & tested & (_as_normal(ratio(harm * delta, error), degrees) > by_chance)
    return Differences(
        measures, kept, before, after, low, high, usable, better, worse, fails, effects
    )


def _sample_sizes(baseline: RankedDetections, measures: list[Measure]) -> Floats:
    """What one event is worth, the degrees of freedom, and whether there are groups enough."""
    facts = np.zeros((3, baseline.targets, 1, len(measures)))
    for metric in {measure.metric for measure in measures}:
        sizes = GroupSizes(baseline, metric)
        own = [measure.metric == metric for measure in measures]
        # The miss rate rests on the few top false boxes, of which one group can hold all.
        one = ratio(sizes.squares, sizes.total) if metric == "lamr" else 1
        facts[0, :, 0][:, own] = ratio(one, sizes.total)
        facts[1, :, 0][:, own] = np.maximum(sizes.groups - 1, 1)
        facts[2, :, 0][:, own] = ~too_few_groups(baseline, metric)
    return facts


def _effects(
    tallies: Sequence[RankedDetections],
    placed: Ints,
    plan: OperatingPoints,
    measures: list[Measure],
) -> Floats:
    """Resampling takes images to be independent. These are the design effects that it misses."""

    @cache
    def effect(run: int, metric: str, at_conf: bool) -> float:
        pair = plan.reference, run
        if not any(only_same_sources(tallies[n], [metric]) for n in pair):
            return 1.0
        first, second = (
            counts_by_image(
                tallies[n], metric, tallies[n].kept(plan.confs[n])[0] if at_conf else placed[n]
            )
            for n in pair
        )
        return effect_on_difference(second - first, setting_of(tallies[0], metric))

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


def mcnemar(only_first: Ints, only_second: Ints) -> Floats:
    """The exact two-sided p-value for paired yes-or-no outcomes."""
    from scipy.special import bdtr

    tail = bdtr(np.minimum(only_first, only_second), only_first + only_second, 0.5)
    return np.asarray(np.minimum(2 * tail, 1))
