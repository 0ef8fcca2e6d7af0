"""Confidence bounds that allow for events clustering in images, or in groups of images.

Each bound pretends that one more group was seen and that it went badly, then matches a beta or
gamma distribution to the spread between groups. An independent image is a group of its own. Where
every group is a single yes-or-no trial, this is exactly the Clopper-Pearson bound.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from fpeval.core.tables import Array, Floats
from fpeval.count.ranked import ratio

# The fewest groups at which the bounds were simulated to hold: see docs/bounds.md.
MIN_GROUPS = 30
# Above the top false boxes nothing shows how they cluster, so look down to this many groups.
# They are held to the worlds with bursts in scripts/simulate.py.
IMAGES_TO_SEE_BURSTS = 5
GROUPS_TO_SEE_BURSTS = 12
# Each side of a two-sided 95% interval.
ONE_SIDE = 0.975

S = TypeVar("S", bound="ClusteredProportion")


@dataclass(frozen=True)
class ClusteredProportion:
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

    def without_quiet(self, trials: Array | float) -> ClusteredProportion:
        """The expected sums, once so many trials that had no event are dropped at random."""
        x = self.x
        xx = self.xx
        quiet = self.n - self.x
        left = np.maximum(quiet - trials, 0)
        stays = left / np.maximum(quiet, 1)
        cross = stays * (self.xn - xx)
        squares = stays**2 * (self.nn - 2 * self.xn + xx) + (1 - stays) * left
        return ClusteredProportion(x, x + left, xx, xx + cross, xx + 2 * cross + squares)

    def lower(self, confidence: Array | float) -> Floats:
        from scipy.special import betaincinv

        bound = np.where(self.x > 0, betaincinv(*self._beta(), 1 - confidence), 0)
        return np.where(self.n > 0, bound, np.nan)

    def upper(self, confidence: Array | float) -> Floats:
        x = self.x
        n = self.n
        xx = self.xx
        xn = self.xn
        nn = self.nn
        return 1 - ClusteredProportion(n - x, n, nn - 2 * xn + xx, nn - xn, nn).lower(confidence)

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
        return np.stack([self.lower(ONE_SIDE), self.upper(ONE_SIDE)], axis=-1)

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


class ClusteredRate(ClusteredProportion):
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
