"""Paired differences between runs, with intervals, verdicts and the tests of a gate."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from fpeval.core.tables import Array, Bools, Floats, Ints
from fpeval.count.metrics import METRICS
from fpeval.count.ranked import RankedDetections, ratio
from fpeval.count.summaries import mean_of_defined
from fpeval.count.uncertainty.bounds import ONE_SIDE
from fpeval.count.uncertainty.cluster_sums import GroupSizes, too_few_groups
from fpeval.count.uncertainty.dependence import effect_on_difference
from fpeval.count.uncertainty.design_effect import counts_by_image, only_same_sources, setting_of
from fpeval.decide.measuring import Targets, as_observed, resampled_deltas, stacked
from fpeval.decide.operating_points import Measure, OperatingPoints

Verdict = Literal["better", "worse", "unclear"]
# Of a 95% interval.
_TAILS = (0.025, ONE_SIDE)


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


class _SampleSizes(NamedTuple):
    """Each is (target, 1, measure)."""

    # What one event is worth.
    step: Floats
    degrees: Floats
    enough_groups: Bools


class _Spread(NamedTuple):
    """What the resamples say of each difference."""

    standard_error: Floats
    # Whether it is 0 in every resample.
    identical: Bools
    low: Floats
    high: Floats
    # The harm, in standard errors, that chance alone gives the worst of a target's family.
    harm_by_chance: Floats


def differences(
    targets: Targets, plan: OperatingPoints, measures: list[Measure], resamples: int, seed: int
) -> Differences:
    from scipy.special import stdtrit

    stacks = stacked(targets, resamples)
    kept, before, after = as_observed(stacks, plan, measures)
    delta = after - before
    sizes = _sample_sizes(RankedDetections.stacked([runs[0] for runs in targets]), measures)
    harm = np.array([METRICS[measure.metric].harm for measure in measures])
    usable = sizes.enough_groups & ~np.isnan(delta)
    tested = usable & np.array([measure in plan.gated for measure in measures])
    deltas = resampled_deltas(stacks, plan, measures, resamples, seed)
    spread = _spread(deltas, resamples, delta, sizes, harm, tested)

    # Where both runs are moved to meet one recall, resampling understates how far that can be.
    moved = np.array([measure.at == "recall" and bool(plan.limits) for measure in measures])
    from_moving = np.nan_to_num(before + after) * np.nan_to_num(sizes.step, posinf=0)
    variance = spread.standard_error**2 + np.where(moved, from_moving, 0)
    effects = np.array([_effects(*own, plan, measures) for own in zip(targets, kept, strict=True)])
    error = np.sqrt(variance * effects)

    # The interval is the wider of Student's and the resamples' own.
    reach = np.where(spread.identical, 0, stdtrit(sizes.degrees, ONE_SIDE) * error)
    largest = np.array([METRICS[measure.metric].largest for measure in measures])
    low = np.maximum(np.minimum(delta - reach, spread.low), -largest)
    high = np.minimum(np.maximum(delta + reach, spread.high), largest)
    better = usable & (np.maximum(harm * low, harm * high) < 0)
    worse = usable & (np.minimum(harm * low, harm * high) > 0)
    beyond_chance = _as_normal(ratio(harm * delta, error), sizes.degrees) > spread.harm_by_chance
    fails = worse & tested & beyond_chance
    return Differences(
        measures, kept, before, after, low, high, usable, better, worse, fails, effects
    )


def _spread(
    resampled: Iterable[tuple[slice, Floats]],
    resamples: int,
    delta: Floats,
    sizes: _SampleSizes,
    harm: Ints,
    tested: Bools,
) -> _Spread:
    """Overall and the classes each get half of the gate's risk, by their max statistic."""
    standard_error = np.zeros(delta.shape)
    identical = delta == 0
    low = np.zeros(delta.shape)
    high = np.zeros(delta.shape)
    # The classes are family 0, and overall is family 1.
    family = (np.arange(len(delta)) == len(delta) - 1).astype(int)
    worst_harm = np.zeros((2, resamples))
    for some, deltas in resampled:
        centred = deltas - _mean_over_resamples(deltas)[..., None]
        centred *= np.sqrt(1 + 1 / sizes.degrees[some])[..., None]
        # Resampling shows no spread where nothing differed by luck, so add one event's worth of it.
        standard_error[some] = np.sqrt(_mean_over_resamples(centred**2) + sizes.step[some] ** 2)
        identical[some] &= (np.nan_to_num(deltas) == 0).all(axis=-1)
        filled = np.where(np.isnan(deltas), delta[some, ..., None], deltas)
        low[some], high[some] = np.quantile(filled, _TAILS, axis=-1)
        harms = np.nan_to_num(ratio(harm[:, None] * centred, standard_error[some, ..., None]))
        for number in (0, 1):
            own = family[some] == number
            worst = harms[own][tested[some][own]].max(axis=0, initial=0)
            worst_harm[number] = np.maximum(worst_harm[number], worst)
    by_chance = np.quantile(worst_harm, ONE_SIDE, axis=1)[family, None, None]
    return _Spread(standard_error, identical, low, high, by_chance)


def _mean_over_resamples(values: Floats) -> Floats:
    return mean_of_defined(np.moveaxis(values, -1, 0))


def _sample_sizes(baseline: RankedDetections, measures: list[Measure]) -> _SampleSizes:
    shape = (baseline.targets, 1, len(measures))
    found = _SampleSizes(np.zeros(shape), np.zeros(shape), np.zeros(shape, bool))
    for metric in {measure.metric for measure in measures}:
        groups = GroupSizes(baseline, metric)
        columns = [measure.metric == metric for measure in measures]
        # The miss rate rests on the few top false boxes, of which one group can hold all.
        one_event = ratio(groups.squares, groups.total) if metric == "lamr" else 1
        found.step[:, 0, columns] = ratio(one_event, groups.total)
        found.degrees[:, 0, columns] = np.maximum(groups.groups - 1, 1)
        found.enough_groups[:, 0, columns] = ~too_few_groups(baseline, metric)
    return found


def _effects(
    runs: Sequence[RankedDetections], placed: Ints, plan: OperatingPoints, measures: list[Measure]
) -> Floats:
    """Resampling takes images to be independent. These are the design effects that it misses."""

    def counts(run: int, metric: str, at_conf: bool) -> Ints:
        kept = runs[run].kept(plan.confs[run])[0] if at_conf else placed[run]
        return counts_by_image(runs[run], metric, kept)

    @cache
    def effect(run: int, metric: str, at_conf: bool) -> float:
        if not any(only_same_sources(runs[n], [metric]) for n in (plan.reference, run)):
            return 1.0
        difference = counts(run, metric, at_conf) - counts(plan.reference, metric, at_conf)
        return effect_on_difference(difference, setting_of(runs[0], metric))

    def effect_on(run: int, measure: Measure) -> float:
        if measure.at == "conf":
            return effect(run, measure.metric, True)
        # Where a run is read moves with its false alarms, or with its recall.
        return max(effect(run, metric, False) for metric in ("recall", plan.alarm_metric))

    others = [run for run in range(len(runs)) if run != plan.reference]
    return np.array([[effect_on(run, measure) for measure in measures] for run in others])


def _as_normal(t: Floats, degrees: Floats) -> Floats:
    """Resampling takes the spread as known, so allow for its being estimated."""
    from scipy.special import ndtri, stdtr

    return np.asarray(-ndtri(stdtr(degrees, -t)))


def mcnemar(only_first: Ints, only_second: Ints) -> Floats:
    """The exact two-sided p-value for paired yes-or-no outcomes."""
    from scipy.special import bdtr

    tail = bdtr(np.minimum(only_first, only_second), only_first + only_second, 0.5)
    return np.asarray(np.minimum(2 * tail, 1))
