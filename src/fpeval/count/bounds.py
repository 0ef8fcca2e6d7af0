"""Confidence bounds that allow for events clustering in images, or in groups of images.

Each bound pretends that one more group was seen and that it went badly, then matches a beta or
gamma distribution to the spread between groups. An independent image is a group of its own. Where
every group is a single yes-or-no trial, this is exactly the Clopper-Pearson bound.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from fpeval.core.tables import Array, Floats, Ints
from fpeval.count.tally import Place, Tally, count, ratio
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


def evidence(tally: Tally, metric: str, kept: Ints) -> Share:
    """What the data say of `metric` at each of the rising prefixes `kept`."""
    share, effect = _between_groups(tally, metric, kept), design_effect(tally, metric, kept)
    if metric == "fpr" and tally.unseen:
        left = np.maximum(share.n - tally.unseen, share.x) / share.n
        share = replace(share, n=share.n * left, nn=share.nn * left)
    if not (effect > 1).any():
        return share
    return replace(share.times(1 / effect), effect=effect)


def evidence_at(places: Sequence[Place], metric: str) -> Share:
    """`evidence` at each place, end to end."""
    shares = [evidence(tally, metric, kept) for tally, kept in places]
    sums = np.empty((len(vars(shares[0])), sum(len(kept) for _, kept in places)))
    start = 0
    for share, (_, kept) in zip(shares, places, strict=True):
        for row, value in zip(sums, vars(share).values(), strict=True):
            row[start : start + len(kept)] = value
        start += len(kept)
    return type(shares[0])(*sums)


def design_effect(tally: Tally, metric: str, kept: Ints) -> Floats:
    """How many images it takes to be worth an independent one."""
    largest = np.ones(len(kept))
    for part in COUNTED_BY[metric]:
        if (dependence := tally.dependence(part)).effects is not None:
            events = {"fpr": tally.false_alarms, "fppi": tally.false_boxes, "recall": tally.hits}
            x = count(events.get(part, tally.true_alarms), kept)
            failures = x if part in ("fpr", "fppi") else tally.trials(part).sum() - x
            largest = np.maximum(largest, dependence.effect(failures))
    return largest


def _between_groups(tally: Tally, metric: str, kept: Ints) -> Share:
    if metric == "precision":
        judged = np.flatnonzero(tally.status[: kept.max(initial=0)] != IGNORED)
        share = _share_of_kept(tally, judged, tally.status.take(judged) == TP, kept)
        return replace(share, burst=_false_boxes(tally, kept)[-1])
    if metric == "ppv":
        alarms = np.union1d(tally.true_alarms, tally.false_alarms)
        return _share_of_kept(tally, alarms, np.isin(alarms, tally.true_alarms), kept)
    burst: Array | float = 0
    if metric == "fppi":
        x, group, earlier, burst = _false_boxes(tally, kept)
    else:
        ranks = {"fpr": tally.false_alarms, "tpr": tally.true_alarms, "recall": tally.hits}[metric]
        x = count(ranks, kept)
        group = tally.group_at(ranks[: x.max(initial=0)])
        (earlier,) = _earlier_in_group(group)
    sizes = group_sizes(tally, metric)
    sums = _running(2 * earlier + 1)[x], _running(sizes.take(group))[x], np.square(sizes).sum()
    return (Rate if metric == "fppi" else Share)(x, sizes.sum(), *sums, burst)


def _false_boxes(tally: Tally, kept: Ints) -> tuple[Ints, Ints, Ints, Array | float]:
    """Their count; each one's group and how many came before it there; and the burst to fear."""
    ranks = tally.false_boxes
    x, ahead = count(ranks, kept), _events_to_see_bursts(tally, ranks)
    group = tally.group_at(ranks[: x.max(initial=ahead)])
    (earlier,) = _earlier_in_group(group)
    largest = np.concatenate([[1], np.maximum.accumulate(earlier + 1)])
    return x, group, earlier, extrapolated(largest[np.maximum(x, ahead)])


def group_sizes(tally: Tally, metric: str) -> Floats:
    """What each group adds to the denominator of `metric`. For precision, its labels stand in."""
    groups = tally.groups
    if metric == "fppi":
        return groups.sizes.astype(float)
    if metric not in ("fpr", "tpr"):
        labelled = groups.of_image.take(tally.label_image[tally.label_ordinary])
        return np.bincount(labelled, minlength=len(groups.sizes)).astype(float)
    return np.bincount(groups.of_image, tally.trials(metric), len(groups.sizes)).astype(float)


def too_few_groups(tally: Tally, metric: str) -> bool:
    if metric == "fppi" and tally.origins and too_few_groups(tally.origins[0], metric):
        return True
    return tally.groups.clustered and int(np.count_nonzero(group_sizes(tally, metric))) < MIN_GROUPS


def _share_of_kept(tally: Tally, judged: Ints, hit: Array, kept: Ints) -> Share:
    """The share of the kept events `judged` that are hits: its denominator grows too."""
    boxes, hits = _earlier_in_group(tally.group_at(judged), hit)
    n = count(judged, kept)
    steps = hit * (2 * hits + 1), hits + hit * (boxes + 1), 2 * boxes + 1
    return Share(count(judged[hit], kept), n, *(_running(step)[n] for step in steps))


def _events_to_see_bursts(tally: Tally, ranks: Ints) -> int:
    groups: set[int] = set()
    enough = GROUPS_TO_SEE_BURSTS if tally.groups.clustered else IMAGES_TO_SEE_BURSTS
    for seen, rank in enumerate(ranks, start=1):
        groups.add(tally.groups.of_image[tally.image[rank]])
        if len(groups) == enough:
            return seen
    return len(ranks)


def _earlier_in_group(group: Ints, *flags: Array) -> list[Ints]:
    """For each event: how many earlier ones its group has, then how many of them have each flag."""
    order = stable_order(group)
    grouped, place = group.take(order), np.arange(len(group))
    opens = np.ones(len(group), bool)
    np.not_equal(grouped[1:], grouped[:-1], out=opens[1:])
    start = np.maximum.accumulate(place * opens)
    totals = []
    for before in (place, *(np.cumsum(flag.take(order)) - flag.take(order) for flag in flags)):
        totals.append(np.empty_like(place))
        totals[-1][order] = before - before.take(start)
    return totals


def _running(steps: Array) -> Floats:
    sums = np.zeros(len(steps) + 1)
    np.cumsum(steps, out=sums[1:])
    return sums
