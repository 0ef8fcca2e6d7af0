"""Many targets' metrics under many resamples at once, as (targets, resamples).

A resample gives each group a weight: the number of times it was drawn. Counts
become sums of weights, which one sparse product gives for all resamples together.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from fpeval.core.tables import Array, Floats, Groups, Ints
from fpeval.count.ranked import WHOLE_NUMBER_SLACK, RankedDetections, ratio
from fpeval.count.scan import accumulate
from fpeval.count.summaries import LAMR_FPPI, average_precision, log_average_miss_rate

# Summing in blocks makes `compare` of the benchmark's input 3.5 times as fast. A block is the
# root of a target's count over this divisor, up to the largest.
LARGEST_BLOCK = 32
_BLOCK_DIVISOR = 6
# A batch has 16 MB of weights, which stay near the CPU's cache. Its size decides each resample's
# seed, so these three are part of what `seed=` promises.
WEIGHTS_AT_ONCE = 4_000_000
_SMALLEST_BATCH = 16
_LARGEST_BATCH = 250
# Beside the metrics: the false boxes on the dataset's own images, where negatives were added.
OWN_FPPI = "own_fppi"


def batches(groups: int, resamples: int) -> list[range]:
    """As many resamples at once as keep their weights near the CPU's cache."""
    most = int(np.clip(WEIGHTS_AT_ONCE // groups, _SMALLEST_BATCH, _LARGEST_BATCH))
    return [range(first, min(first + most, resamples)) for first in range(0, resamples, most)]


def draw_weights(groups: int, batch: range, seed: int) -> Floats:
    """(groups + 1, resamples) weights. The last group is padding, and weighs nothing."""
    rng = np.random.default_rng([seed, batch.start])
    weights = np.zeros((len(batch), groups + 1), np.float32)
    for row in weights:
        row[:-1] = np.bincount(rng.integers(groups, size=groups), minlength=groups)
    return np.ascontiguousarray(weights.T)


def unweighted(groups: int) -> Floats:
    """The one "resample" that is the data themselves."""
    return np.append(np.ones(groups, np.float32), np.float32(0))[:, None]


def _sums(group: Ints, starts: Ints, weights: Floats) -> Floats:
    """The weight of the events from each of `starts` to the next, as (spans, resamples)."""
    used = group[: starts[-1]]
    shape = (len(starts) - 1, len(weights))
    return np.asarray(csr_array((np.ones(len(used), np.float32), used, starts), shape) @ weights)


def _running_sums(group: Ints, cuts: Ints, weights: Floats) -> Floats:
    """The weight of the first `cuts[i]` events, as (cuts, resamples)."""
    sums = _sums(group, np.append(0, cuts).astype(np.int32), weights)
    accumulate(np.add, sums)
    return sums


class _WeightedCounts:
    """One kind of event, summed in blocks so that any prefix is a look-up and a few additions."""

    def __init__(
        self, ranked: RankedDetections, indices: Ints, weights: Floats, block: int
    ) -> None:
        self.ranked = ranked
        self.indices = indices
        self.weights = weights
        self.block = block
        self.group = np.full((len(indices) // block + 1) * block, len(weights) - 1, np.int32)
        self.group[: len(indices)] = ranked.group_at(indices)
        self.sums = _running_sums(self.group, np.arange(0, len(self.group), block), weights)
        self.resample = np.arange(weights.shape[1])
        self.earlier = ranked.earlier(indices)
        # The weight of the earlier targets' events.
        self.base = self._of_first(self.earlier)

    def total(self, kept: Ints) -> Floats:
        """The weight within each resample's own prefix; `kept` is (..., targets, resamples)."""
        events = self.indices.searchsorted(self.ranked.start + kept)
        return (self._of_first(events) - self.base).astype(np.float64)

    def fitting(self, allowed: Array) -> Ints:
        """How many of each target's events weigh at most `allowed`, which is 0 or more."""
        allowed = (np.floor(allowed + WHOLE_NUMBER_SLACK) + self.base).astype(np.float32)
        total = self.ranked.total(self.indices)
        block = self.earlier // self.block
        last = (self.earlier + total) // self.block
        for power in reversed(range(int((last - block).max()).bit_length())):
            further = np.minimum(block + (1 << power), last)
            block = np.where(self._before(further) <= allowed, further, block)
        events = block * self.block
        spare = allowed - self._before(block)
        for weight in self._inside(block):
            spare -= weight
            events = events + (spare >= 0)
        return np.broadcast_to(np.minimum(events - self.earlier, total), allowed.shape)

    def most_within(self, allowed: Array) -> Ints:
        """The longest prefix that some conf keeps with a weight of at most `allowed`."""
        return self.ranked.most_within(self.indices, self.fitting(allowed))

    def _of_first(self, events: Ints) -> Floats:
        block, part = np.divmod(events, self.block)
        weight = self._before(block)
        for place, own in enumerate(self._inside(block)):
            weight += own * (place < part)
        return weight

    def _before(self, block: Ints) -> Floats:
        return self.sums.take(block * len(self.resample) + self.resample)

    def _inside(self, block: Ints) -> Floats:
        """The weights of the events of each block, but its last, as (events, ...)."""
        return self.weights.take(self._offsets.take(block, axis=1) + self.resample)

    @cached_property
    def _offsets(self) -> Ints:
        by_place = self.group.reshape(-1, self.block).T[:-1]
        return np.multiply(by_place, len(self.resample), order="C")


def images_drawn(groups: Groups, weights: Floats) -> Floats:
    return np.asarray(np.einsum("u,ur", groups.sizes.astype(np.float32), weights[:-1]), float)


def denominators(ranked: RankedDetections, weights: Floats, images: Floats) -> dict[str, Floats]:
    """Each metric's, in each resample. They depend on the labels alone, so runs share them."""
    totals: dict[str, Floats] = {}
    for metric in ("recall", "fppi", "fpr"):
        usual, step, target, image = ranked.trials(metric)
        starts = target.searchsorted(np.arange(ranked.targets + 1))
        totals[metric] = usual * images + step * _sums(
            ranked.groups.of_image[image], starts, weights
        )
    if ranked.added is not None and not ranked.added.all():
        own = np.bincount(ranked.groups.of_image[~ranked.added], minlength=len(weights))
        totals[OWN_FPPI] = np.broadcast_to(own @ weights, totals["fppi"].shape)
    return totals


class Resampled:
    def __init__(
        self, ranked: RankedDetections, weights: Floats, totals: dict[str, Floats]
    ) -> None:
        self.ranked = ranked
        self.weights = weights
        self.totals = totals
        self.counts = {"recall": _WeightedCounts(ranked, ranked.hits, weights, block=1)}
        false = {metric: ranked.indices(metric) for metric in ("fppi", "fpr")}
        if ranked.added is not None:
            false[OWN_FPPI] = ranked.false_boxes[~ranked.added[ranked.image[ranked.false_boxes]]]
        for counted, indices in false.items():
            # Longer blocks make the sums quicker, and each look-up slower.
            block = np.clip(
                np.sqrt(len(indices) / ranked.targets) / _BLOCK_DIVISOR, 1, LARGEST_BLOCK
            )
            self.counts[counted] = _WeightedCounts(ranked, indices, weights, int(block))

    def rate(self, metric: str, kept: Ints) -> Floats:
        return ratio(self.counts[metric].total(kept), self.totals[metric])

    def finding(self, found: Floats) -> tuple[Ints, Ints]:
        """The shortest prefix that finds at least so much, and the longest that finds no more."""
        hits = self.counts["recall"]
        total = self.ranked.total(self.ranked.hits)
        fewest = np.minimum(hits.fitting(np.maximum(found - 1, 0)) + 1, total) * (found > 0)
        shortest = self.ranked.fewest_with(fewest)
        return shortest, np.maximum(shortest, hits.most_within(found))

    def ap(self) -> Floats:
        ranked = self.ranked
        hits = self.counts["recall"]
        boxes = self.counts["fppi"]
        target = ranked.target_at(ranked.hits)
        ahead = ranked.false_boxes.searchsorted(ranked.hits)
        tp = hits.sums[1:] - hits.base[target]
        fp = _running_sums(boxes.group, ahead, self.weights) - boxes.base[target]
        return average_precision(ranked, tp, fp, self.totals["recall"])

    def lamr(self) -> Floats:
        kept = self.counts["fppi"].most_within(LAMR_FPPI[:, None, None] * self.totals["fppi"])
        return log_average_miss_rate(self.rate("recall", kept))
