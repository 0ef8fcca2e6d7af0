"""Confidence bounds that allow for events clustering in images, or in groups of images.

Each bound pretends that one more unit (image or group) was seen and that it went badly, then
matches a beta or gamma distribution to the spread between units. Where every unit is a single
yes-or-no trial, that is exactly the Clopper-Pearson bound.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from fpeval.core.tables import Array, Floats, Ints
from fpeval.count.tally import NEGATIVE, POSITIVE, Tally, count, ratio
from fpeval.match.greedy import HIT, IGNORED
from fpeval.match.pairs import stable_order

MIN_GROUPS = 30
# Above the top false boxes nothing shows how they cluster, so look down to this many units.
UNITS_TO_SEE_BURSTS = 5

S = TypeVar("S", bound="Share")


@dataclass(frozen=True)
class Share:
    """`x` events out of `n`, with the sums over units of x squared, x times n and n squared."""

    x: Array
    n: Array
    xx: Array
    xn: Array
    nn: Array

    def times(self: S, factor: Array | float) -> S:
        """The same evidence, had `factor` times as many units been seen."""
        sums = ("x", "n", "xx", "xn", "nn")
        return replace(self, **{name: getattr(self, name) * factor for name in sums})

    def lower(self, confidence: Array | float) -> Floats:
        from scipy.special import betaincinv

        bound = np.where(self.x > 0, betaincinv(*self._beta(), 1 - confidence), 0)
        return np.where(self.n > 0, bound, np.nan)

    def upper(self, confidence: Array | float) -> Floats:
        x, n, xx, xn, nn = self.x, self.n, self.xx, self.xn, self.nn
        return 1 - Share(n - x, n, nn - 2 * xn + xx, nn - xn, nn).lower(confidence)

    def chance_below(self, limit: float) -> Floats:
        """The p-value for "the true share is below `limit`"."""
        from scipy.special import betainc

        return np.where(self.x > 0, betainc(*self._beta(), limit), 1)

    def interval(self) -> Floats:
        """Two-sided at 95%, as (..., 2)."""
        return np.stack([self.lower(0.975), self.upper(0.975)], axis=-1)

    def _scatter(self, mean: Floats) -> Floats:
        scatter: Floats = self.xx - 2 * mean * self.xn + mean**2 * self.nn
        return scatter

    def _beta(self) -> tuple[Floats, Floats]:
        extra = ratio(self.nn, self.n)
        total = self.n + extra
        mean = self.x / total
        scatter = self._scatter(mean) + (mean * extra) ** 2
        trials = np.minimum(ratio(mean * (1 - mean) * total**2, scatter), total)
        return mean * trials, (1 - mean) * trials


@dataclass(frozen=True)
class Rate(Share):
    """Events per `n`, of which a unit can have any number; `burst` is the most to expect of one."""

    burst: Array

    def lower(self, confidence: Array | float) -> Floats:
        return np.where(self.x > 0, self._gamma(0, 1 - confidence), ratio(0, self.n))

    def upper(self, confidence: Array | float) -> Floats:
        return self._gamma(self.burst, confidence)

    def _gamma(self, extra: Array | float, level: Array | float) -> Floats:
        # Fay and Feuer's gamma bound, with the variance between units and never below Poisson's.
        from scipy.special import gammaincinv

        mean = self.x + extra
        scale = ratio(np.maximum(self._scatter(ratio(self.x, self.n)), self.x) + extra**2, mean)
        return ratio(scale * gammaincinv(mean / scale, level), self.n)


def evidence(tally: Tally, metric: str, kept: Ints) -> Share:
    """What the data say of `metric` at each of the rising prefixes `kept`."""
    if metric == "precision":
        judged = np.flatnonzero(tally.verdict[: kept.max(initial=0)] != IGNORED)
        return _share_of_kept(tally, judged, tally.verdict.take(judged) == HIT, kept)
    if metric == "ppv":
        alarms = np.union1d(tally.true_alarms, tally.false_alarms)
        return _share_of_kept(tally, alarms, np.isin(alarms, tally.true_alarms), kept)
    events = {
        "fpr": "false_alarms",
        "tpr": "true_alarms",
        "recall": "hits",
        "fppi": "false_boxes",
    }[metric]
    ranks: Ints = getattr(tally, events)
    x, sizes = count(ranks, kept), unit_sizes(tally, metric)
    ahead = _events_to_see_bursts(tally, ranks) if metric == "fppi" else 0
    seen = int(x.max(initial=ahead))
    unit = tally.groups.of_image.take(tally.image.take(ranks[:seen]))
    (earlier,) = _earlier_in_unit(unit)
    n, nn = sizes.sum(), np.square(sizes).sum()
    sums = x, n, _running(2 * earlier + 1)[x], _running(sizes.take(unit))[x], nn
    if metric != "fppi":
        return Share(*sums)
    largest = np.concatenate([[0], np.maximum.accumulate(earlier + 1)])
    burst = largest[np.maximum(x, ahead)]
    return Rate(*sums, np.maximum(burst, nn / n))


def unit_sizes(tally: Tally, metric: str) -> Floats:
    """What each unit adds to the denominator of `metric`. For precision, its labels stand in."""
    groups = tally.groups
    if metric == "fppi":
        return groups.sizes.astype(float)
    if metric in ("fpr", "tpr"):
        images = np.flatnonzero(tally.image_states() == (NEGATIVE if metric == "fpr" else POSITIVE))
    else:
        images = tally.label_image[tally.label_ordinary]
    return np.bincount(groups.of_image.take(images), minlength=len(groups.sizes)).astype(float)


def too_few_groups(tally: Tally, metric: str) -> bool:
    return tally.groups.clustered and np.count_nonzero(unit_sizes(tally, metric)) < MIN_GROUPS


def _share_of_kept(tally: Tally, judged: Ints, hit: Array, kept: Ints) -> Share:
    """The share of the kept events `judged` that are hits: its denominator grows too."""
    boxes, hits = _earlier_in_unit(tally.groups.of_image.take(tally.image.take(judged)), hit)
    n = count(judged, kept)
    steps = hit * (2 * hits + 1), hits + hit * (boxes + 1), 2 * boxes + 1
    return Share(count(judged[hit], kept), n, *(_running(step)[n] for step in steps))


def _events_to_see_bursts(tally: Tally, ranks: Ints) -> int:
    units: set[int] = set()
    for seen, rank in enumerate(ranks, start=1):
        units.add(tally.groups.of_image[tally.image[rank]])
        if len(units) == UNITS_TO_SEE_BURSTS:
            return seen
    return len(ranks)


def _earlier_in_unit(unit: Ints, *flags: Array) -> list[Ints]:
    """For each event: how many earlier ones its unit has, then how many of them have each flag."""
    order = stable_order(unit)
    grouped, place = unit.take(order), np.arange(len(unit))
    opens = np.ones(len(unit), bool)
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
