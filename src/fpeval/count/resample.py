"""A tally's metrics under many resamples at once.

A resample gives each group a weight: the number of times it was drawn. Counts
become sums of weights, which one sparse product gives for all resamples together.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from fpeval.core.tables import Array, Floats, Ints
from fpeval.count.summaries import LAMR_FPPI, average_precision, log_average_miss_rate
from fpeval.count.tally import NEGATIVE, Tally, count, ratio

BLOCK = 32
WEIGHTS_AT_ONCE = 4_000_000
_STRIP = 8


def batches(groups: int, resamples: int) -> list[range]:
    """As many resamples at once as keep their weights near the CPU's cache."""
    most = int(np.clip(WEIGHTS_AT_ONCE // groups, 16, 250))
    return [range(first, min(first + most, resamples)) for first in range(0, resamples, most)]


def draw_weights(groups: int, batch: range, seed: int) -> Floats:
    """(groups + 1, resamples) weights. The last group is padding, and weighs nothing."""
    rng, weights = (
        np.random.default_rng([seed, batch.start]),
        np.zeros((len(batch), groups + 1), np.float32),
    )
    for row in weights:
        row[:-1] = np.bincount(rng.integers(groups, size=groups), minlength=groups)
    return np.ascontiguousarray(weights.T)


def unweighted(groups: int) -> Floats:
    """The one "resample" that is the data themselves."""
    return np.append(np.ones(groups, np.float32), np.float32(0))[:, None]


def _running_sums(group: Ints, cuts: Ints, weights: Floats) -> Floats:
    """The weight of the first `cuts[i]` events, as (cuts, resamples)."""
    used = group[: cuts[-1] if len(cuts) else 0]
    starts = np.full(-(-len(cuts) // _STRIP) * _STRIP + 1, len(used), np.int32)
    starts[0], starts[1 : len(cuts) + 1] = 0, cuts
    shape = len(starts) - 1, len(weights)
    sums: Floats = csr_array((np.ones(len(used), np.float32), used, starts), shape) @ weights
    # NumPy's cumsum goes down one column at a time; whole rows at once are several times faster.
    strips = sums.reshape(-1, _STRIP, weights.shape[1])
    for row in range(1, _STRIP):
        strips[:, row] += strips[:, row - 1]
    strips[1:] += strips[:-1, -1:].cumsum(axis=0)
    return sums[: len(cuts)]


class _Events:
    """One kind of event, summed in blocks so that any prefix is a look-up and a few additions."""

    def __init__(self, tally: Tally, ranks: Ints, weights: Floats) -> None:
        self.tally, self.ranks, self.weights = tally, ranks, weights
        self.group = np.full((len(ranks) // BLOCK + 1) * BLOCK, len(weights) - 1, np.int32)
        self.group[: len(ranks)] = tally.group_at(ranks)
        self.before = _running_sums(self.group, np.arange(0, len(self.group), BLOCK), weights)
        self.resample = np.arange(weights.shape[1])

    def _block(self, block: Ints) -> Floats:
        groups = self.group.reshape(-1, BLOCK).take(block, axis=0).astype(np.int64)
        return self.weights.take(groups * len(self.resample) + self.resample[:, None])

    def total(self, kept: Ints) -> Floats:
        """The weight within each resample's own prefix; `kept` is (..., resamples)."""
        block, part = np.divmod(self.ranks.searchsorted(kept), BLOCK)
        inside = np.einsum("...i,...i", self._block(block), _FIRST[part])
        total: Floats = self.before[block, self.resample] + inside
        return total.astype(np.float64)

    def most_within(self, allowed: Array) -> Ints:
        """The longest prefix that some conf keeps with a weight of at most `allowed`."""
        allowed = np.floor(allowed + 1e-9)
        block = np.zeros(allowed.shape, np.int64)
        for power in reversed(range(len(self.before).bit_length())):
            further = np.minimum(block + (1 << power), len(self.before) - 1)
            block = np.where(self.before[further, self.resample] <= allowed, further, block)
        spare = (allowed - self.before[block, self.resample]).astype(np.float32)
        fitting = np.count_nonzero(self._block(block).cumsum(axis=-1) <= spare[..., None], axis=-1)
        return self.tally.most_within(self.ranks, block * BLOCK + fitting)


_FIRST = np.tri(BLOCK + 1, BLOCK, -1, np.float32)


def images_drawn(tally: Tally, weights: Floats) -> Floats:
    return np.asarray(np.einsum("u,ur", tally.groups.sizes.astype(np.float32), weights[:-1]), float)


def denominators(tally: Tally, weights: Floats, images: Floats) -> dict[str, Floats]:
    """Each metric's, in each resample. They depend on the labels alone, so runs share them."""
    group, states = tally.groups.of_image, tally.image_states()

    def weight_of(own: Ints) -> Floats:
        return np.asarray(_running_sums(group.take(own), np.array([len(own)]), weights)[0])

    return {
        "recall": weight_of(tally.label_image[tally.label_ordinary]).astype(np.float64),
        "fppi": images,
        "fpr": images - weight_of(np.flatnonzero(states != NEGATIVE)),
    }


class Resampled:
    def __init__(self, tally: Tally, weights: Floats, totals: dict[str, Floats]) -> None:
        self.tally, self.weights, self.totals = tally, weights, totals
        self.events = {
            "fppi": _Events(tally, tally.false_boxes, weights),
            "fpr": _Events(tally, tally.false_alarms, weights),
        }

    @cached_property
    def _found(self) -> Floats:
        group = self.tally.group_at(self.tally.hits)
        return _running_sums(group, np.arange(len(group) + 1), self.weights)

    def rate(self, metric: str, kept: Ints) -> Floats:
        total = self.found(kept) if metric == "recall" else self.events[metric].total(kept)
        return ratio(total, self.totals[metric])

    def found(self, kept: Ints) -> Floats:
        return self._found[self.tally.hits.searchsorted(kept), np.arange(self.weights.shape[1])]

    def finding(self, found: Floats) -> tuple[Ints, Ints]:
        """The shortest prefix that finds at least so much, and the longest that finds no more."""
        fewest = np.minimum(np.count_nonzero(self._found < found, axis=0), len(self.tally.hits))
        most = np.count_nonzero(self._found <= found, axis=0) - 1
        shortest = self.tally.fewest_with(fewest)
        return shortest, np.maximum(shortest, self.tally.most_within(self.tally.hits, most))

    def ap(self) -> Floats:
        ahead = count(self.tally.false_boxes, self.tally.hits)
        false = _running_sums(self.events["fppi"].group, ahead, self.weights)
        return average_precision(self._found[1:].T, false.T, self.totals["recall"])

    def lamr(self) -> Floats:
        kept = self.events["fppi"].most_within(LAMR_FPPI[:, None] * self.totals["fppi"])
        return log_average_miss_rate(self.rate("recall", kept))
