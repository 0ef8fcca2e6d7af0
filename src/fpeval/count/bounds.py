"""Confidence bounds that allow for events clustering in images, or in groups of images.

Each bound pretends that one more group was seen and that it went badly, then matches a beta or
gamma distribution to the spread between groups. An independent image is a group of its own. Where
every group is a single yes-or-no trial, this is exactly the Clopper-Pearson bound.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from typing import TypeVar

import numpy as np

from fpeval.core.tables import Array, Bools, Floats, Ints
from fpeval.count.group_sizes import GroupSizes
from fpeval.count.ranked import ratio
from fpeval.count.tallies import Counted
from fpeval.match.greedy import IGNORED, TP
from fpeval.match.ranking import stable_order

MIN_GROUPS = 30
# Above the top false boxes nothing shows how they cluster, so look down to this many groups.
IMAGES_TO_SEE_BURSTS, GROUPS_TO_SEE_BURSTS = 5, 12

COUNTED_BY = {metric: [metric] for metric in ("fpr", "fppi", "recall", "tpr")}
COUNTED_BY |= {"precision": ["fppi", "recall"], "ppv": ["fpr", "tpr"]}

S = TypeVar("S", bound="Share")


@dataclass(frozen=True)
class Share:
    """`x` events out of `n`, with the sums over groups of x squared, x times n and n squared.

    The extra group is of typical size, or holds `burst` false boxes if that is more.
    """

    x: Array
    n: Array
    xx: Array
    xn: Array
    nn: Array
    burst: Array | float = 0
    # The design effect that the sums were divided by. The extra group shrinks by its root.
    effect: Array | float = 1

    def times(self: S, factor: Array | float) -> S:
        """The same evidence, had `factor` times as many groups been seen."""
        sums = ("x", "n", "xx", "xn", "nn")
        return replace(self, **{name: getattr(self, name) * factor for name in sums})

    def without_quiet(self, trials: Array | float) -> Share:
        """The expected sums, once so many trials that had no event are dropped at random."""
        x, xx, quiet = self.x, self.xx, self.n - self.x
        left = np.maximum(quiet - trials, 0)
        stays = left / np.maximum(quiet, 1)
        cross = stays * (self.xn - xx)
        squares = stays**2 * (self.nn - 2 * self.xn + xx) + (1 - stays) * left
        return Share(x, x + left, xx, xx + cross, xx + 2 * cross + squares)

    def lower(self, confidence: Array | float) -> Floats:
        from scipy.special import betaincinv

        bound = np.where(self.x > 0, betaincinv(*self._beta(), 1 - confidence), 0)
        return np.where(self.n > 0, bound, np.nan)

    def upper(self, confidence: Array | float) -> Floats:
        x, n, xx, xn, nn = self.x, self.n, self.xx, self.xn, self.nn
        return 1 - Share(n - x, n, nn - 2 * xn + xx, nn - xn, nn).lower(confidence)

    def on_average(self, *, upper: bool) -> Floats:
        """The share with the extra group. A conf chosen on this holds its limit on average over
        datasets (conformal risk control).
        """
        return ratio(self.x + upper * self._extra(), self.n + self._extra())

    def chance_below(self, limit: float) -> Floats:
        """The p-value for "the true share is below `limit`"."""
        from scipy.special import betainc

        return np.where(self.x > 0, betainc(*self._beta(), limit), 1)

    def interval(self) -> Floats:
        """Two-sided at 95%, as (..., 2)."""
        return np.stack([self.lower(0.975), self.upper(0.975)], axis=-1)

    def _extra(self) -> Floats:
        extra = np.maximum(ratio(self.nn, self.n), self.burst)
        return np.asarray(np.maximum(extra / np.sqrt(self.effect), np.minimum(extra, 1)))

    def _scatter(self, mean: Floats) -> Floats:
        scatter: Floats = self.xx - 2 * mean * self.xn + mean**2 * self.nn
        return scatter

    def _beta(self) -> tuple[Floats, Floats]:
        extra = self._extra()
        total = self.n + extra
        mean = self.x / total
        scatter = self._scatter(mean) + (mean * extra) ** 2
        trials = np.minimum(ratio(mean * (1 - mean) * total**2, scatter), total)
        return mean * trials, (1 - mean) * trials


class Rate(Share):
    """Events per `n`, of which a group can have any number."""

    def lower(self, confidence: Array | float) -> Floats:
        return gamma_quantile(self.x, self._variance(), 0, 1 - confidence) / self.n

    def upper(self, confidence: Array | float) -> Floats:
        return gamma_quantile(self.x, self._variance(), self._extra(), confidence) / self.n

    def on_average(self, *, upper: bool) -> Floats:
        return ratio(self.x + upper * self._extra(), self.n + ratio(self.nn, self.n))

    def _variance(self) -> Floats:
        return np.maximum(self._scatter(self.x / self.n), self.x)


def gamma_quantile(
    events: Array, variance: Array, extra: Array | float, level: Array | float
) -> Floats:
    """Fay and Feuer's bound on a count. It is Poisson's exact one if `variance` is `events`."""
    from scipy.special import gammaincinv

    mean = events + extra
    scale = ratio(variance + extra**2, mean)
    return np.where(mean > 0, scale * gammaincinv(mean / scale, level), 0)


def extrapolated(burst: Array | float) -> Array | float:
    """Bursts have long tails, so the next may be twice the largest so far. Lone events stay 1."""
    return 2 * burst - 1


def evidence(tally: Counted, metric: str, kept: Ints) -> Share:
    """What the data say of `metric` at each of the rising prefixes `kept`."""
    share, effect = _between_groups(tally, metric, kept), design_effect(tally, metric, kept)
    if metric == "fpr" and np.any(tally.unseen):
        share = share.without_quiet(tally.unseen)
    if not (effect > 1).any():
        return share
    return replace(share.times(1 / effect), effect=effect)


def design_effect(tally: Counted, metric: str, kept: Ints) -> Floats:
    """How many images it takes to be worth an independent one."""
    prefixes = np.atleast_2d(kept)
    largest = np.ones(prefixes.shape)
    for part, (n, own) in product(COUNTED_BY[metric], enumerate(tally.each)):
        if (dependence := own.dependence(part)).effects is not None:
            x = own.count(own.events(part), prefixes[n])
            failures = x if part in ("fpr", "fppi") else len(own.trials(part).image) - x
            largest[n] = np.maximum(largest[n], dependence.effect(failures))
    return largest.reshape(kept.shape)


def too_few_groups(tally: Counted, metric: str) -> Bools:
    own = tally.origins[0] if metric == "fppi" and tally.origins else None
    few = tally.groups.clustered and GroupSizes(tally, metric).groups < MIN_GROUPS
    return np.asarray(few | (own is not None and too_few_groups(own, metric)))


def _between_groups(tally: Counted, metric: str, kept: Ints) -> Share:
    if metric == "precision":
        ranks = tally.within(kept)
        judged = ranks[tally.status.take(ranks) != IGNORED]
        share = _share_of_kept(tally, judged, tally.status.take(judged) == TP, kept)
        return replace(share, burst=_false_boxes(tally, kept)[-1])
    if metric == "ppv":
        alarms = np.union1d(tally.true_alarms, tally.false_alarms)
        return _share_of_kept(tally, alarms, np.isin(alarms, tally.true_alarms), kept)
    burst: Array | float = 0
    if metric == "fppi":
        x, events, earlier, burst = _false_boxes(tally, kept)
    else:
        x = tally.count(tally.events(metric), kept)
        events = tally.first(tally.events(metric), x)
        (earlier,) = _earlier_in_group(tally, events)
    sizes = GroupSizes(tally, metric)
    xx, xn = (tally.sum_first(events, steps, x) for steps in (2 * earlier + 1, sizes.at(events)))
    return (Rate if metric == "fppi" else Share)(x, sizes.total, xx, xn, sizes.squares, burst)


def _false_boxes(tally: Counted, kept: Ints) -> tuple[Ints, Ints, Ints, Array | float]:
    """Their count; the first ones; how many came before each in its group; the burst to fear."""
    x, total = tally.count(tally.false_boxes, kept), tally.total(tally.false_boxes)
    enough = GROUPS_TO_SEE_BURSTS if tally.groups.clustered else IMAGES_TO_SEE_BURSTS
    depth = np.maximum(x, 8 * enough)
    while True:
        events = tally.first(tally.false_boxes, depth)
        (earlier,) = _earlier_in_group(tally, events)
        openers = events[earlier == 0]
        short = (tally.total(openers) < enough) & (tally.total(events) < total)
        if not np.any(short):
            break
        depth = np.where(short, 8 * depth, depth)
    # The boxes up to the one that opens the last of those groups, or all if there are fewer groups.
    last = np.append(openers, 0).take(tally.earlier(openers) + enough - 1, mode="clip")
    ahead = np.where(
        tally.total(openers) < enough, total, events.searchsorted(last) + 1 - tally.earlier(events)
    )
    # Lifting each target above those before it lets one running maximum serve them all.
    lift, seen = tally.target_at(events) * len(events), np.maximum(x, ahead)
    largest = np.append(1, np.maximum.accumulate(earlier + lift) - lift + 1)
    return x, events, earlier, extrapolated(largest[(tally.earlier(events) + seen) * (seen > 0)])


def _share_of_kept(tally: Counted, judged: Ints, hit: Array, kept: Ints) -> Share:
    """The share of the kept events `judged` that are hits: its denominator grows too."""
    boxes, hits = _earlier_in_group(tally, judged, hit)
    n = tally.count(judged, kept)
    steps = hit * (2 * hits + 1), hits + hit * (boxes + 1), 2 * boxes + 1
    xx, xn, nn = (tally.sum_first(judged, step, n) for step in steps)
    return Share(tally.count(judged[hit], kept), n, xx, xn, nn)


def _earlier_in_group(tally: Counted, events: Ints, *flags: Array) -> list[Ints]:
    """For each event: how many earlier ones its group has, then how many of them have each flag."""
    order = stable_order(group := tally.group_at(events))
    cell = (group * np.int64(tally.targets) + tally.target_at(events)).take(order)
    place, opens = np.arange(len(events)), np.ones(len(events), bool)
    np.not_equal(cell[1:], cell[:-1], out=opens[1:])
    start = np.maximum.accumulate(place * opens)
    totals = []
    for before in (place, *(np.cumsum(flag.take(order)) - flag.take(order) for flag in flags)):
        totals.append(np.empty_like(place))
        totals[-1][order] = before - before.take(start)
    return totals
