"""The counting routine under every curve, rate, budget and comparison.

A target's detections are ranked by falling score, so any conf keeps a prefix of them. Whatever is
counted (a hit, a false box, an image's first alarm) is an *event* at a rank, and a count at a conf
is the number of such events inside the prefix.

Many targets are laid end to end, so that one NumPy call counts them all. Ranks then run on through
the targets, while prefixes and counts are each target's own, in a row for each.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fpeval.core.tables import Array, Bools, Floats, Groups, Ints, opens_run
from fpeval.match.greedy import FP, IGNORED, TP

# A figure that each target has: a number for one target, and a column for many.
N = TypeVar("N", int, Array)
_CELLS_IN_CACHE = 1 << 17


def count(events: Ints, kept: Ints) -> Ints:
    """How many of `events` (rising ranks) lie within each of the prefix lengths `kept`."""
    return events.searchsorted(kept)


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """`top / bottom`, where a count out of nothing is NaN."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.true_divide(top, bottom))


def running_sum(steps: Array) -> Floats:
    """Of none of the steps, the first, the first two and so on."""
    sums = np.zeros(len(steps) + 1)
    np.cumsum(steps, out=sums[1:])
    return sums


class Trials(NamedTuple):
    """An image adds `usual` to a target's denominator, and `step` each time that it is listed."""

    usual: int
    step: int
    target: Ints
    image: Ints


class Ranked(ABC, Generic[N]):
    rows: Ints
    score: Floats
    image: Ints
    status: Ints
    label_image: Ints
    label_ordinary: Bools
    groups: Groups

    @property
    @abstractmethod
    def edges(self) -> Ints:
        """Where each target's detections start, and where the last one's end."""

    @property
    @abstractmethod
    def label_target(self) -> Ints: ...

    @property
    @abstractmethod
    def _keys(self) -> Array:
        """They rise with the rank, and are equal where scores are tied."""

    @abstractmethod
    def by_target(self, values: Array) -> N:
        """One value for each target, fit to combine with prefixes."""

    @abstractmethod
    def kept(self, conf: ArrayLike) -> Ints:
        """How many detections have `score > conf`, compared in the scores' own precision."""

    @abstractmethod
    def count(self, events: Ints, kept: Ints) -> Ints:
        """How many of each target's `events` lie within each of its prefixes."""

    @property
    def targets(self) -> int:
        return len(self.edges) - 1

    @property
    def images(self) -> int:
        return len(self.groups.of_image)

    @cached_property
    def start(self) -> N:
        return self.by_target(self.edges[:-1])

    @cached_property
    def labels(self) -> N:
        return self._listed(self.label_target[self.label_ordinary])

    @cached_property
    def positives(self) -> N:
        target, _, positive = self._labelled
        return self._listed(target[positive])

    @cached_property
    def negatives(self) -> N:
        return self.images - self._listed(self._labelled[0])

    @cached_property
    def hits(self) -> Ints:
        return np.flatnonzero(self.status == TP)

    @cached_property
    def ignored(self) -> Ints:
        return np.flatnonzero(self.status == IGNORED)

    @cached_property
    def false_boxes(self) -> Ints:
        return np.flatnonzero(self.status == FP)

    @property
    def true_alarms(self) -> Ints:
        return self._alarms[0]

    @property
    def false_alarms(self) -> Ints:
        return self._alarms[1]

    def indices(self, metric: str) -> Ints:
        """What "fpr", "tpr", "fppi" or "recall" counts."""
        if metric in ("fpr", "tpr"):
            return self.false_alarms if metric == "fpr" else self.true_alarms
        return self.false_boxes if metric == "fppi" else self.hits

    def trials(self, metric: str) -> Trials:
        """What a metric is counted out of. For precision, the labels stand in."""
        if metric == "fppi":
            return Trials(1, 0, self.label_target[:0], self.label_image[:0])
        if metric not in ("fpr", "tpr"):
            ordinary = self.label_ordinary
            return Trials(0, 1, self.label_target[ordinary], self.label_image[ordinary])
        target, image, positive = self._labelled
        if metric == "fpr":
            return Trials(1, -1, target, image)
        return Trials(0, 1, target[positive], image[positive])

    def target_at(self, events: Ints) -> Ints:
        return np.arange(self.targets).repeat(np.diff(events.searchsorted(self.edges)))

    def group_at(self, events: Ints) -> Ints:
        return self.groups.of_image.take(self.image.take(events))

    def cell_at(self, events: Ints) -> Ints:
        """One number for each event's target and image."""
        return np.asarray(self.target_at(events) * self.images + self.image.take(events))

    def on_negatives(self, events: Ints) -> Bools:
        target, image, _ = self._labelled
        return ~np.isin(self.cell_at(events), target * self.images + image)

    def earlier(self, events: Ints) -> N:
        """How many of `events` belong to the targets before each."""
        return self.by_target(events.searchsorted(self.edges[:-1]))

    def total(self, events: Ints) -> N:
        return self.by_target(np.diff(events.searchsorted(self.edges)))

    def sum_first(self, events: Ints, values: Array, counts: Ints | int) -> Floats:
        """The sum of the `values` of each target's first `counts` events."""
        sums, earlier = running_sum(values), np.asarray(self.earlier(events))
        return np.asarray(sums.take(earlier + counts) - sums.take(earlier))

    def first(self, events: Ints, counts: Ints) -> Ints:
        """As many of each target's first `events` as the largest of its `counts`."""
        return events.take(_heads(events.searchsorted(self.edges), counts))

    def within(self, kept: Ints) -> Ints:
        """The ranks inside each target's longest prefix."""
        return _heads(self.edges, kept)

    def tied(self, ranks: Ints, side: Literal["left", "right"]) -> Ints:
        """Where the run of equal scores around each rank starts, or ends."""
        return self._keys.searchsorted(self._keys.take(ranks), side)

    def most_within(self, events: Ints, allowed: Array) -> Ints:
        """The longest prefix that some conf keeps with at most `allowed` of `events` in it."""
        total = self.total(events)
        allowed = np.minimum(allowed + 1e-9, total).astype(np.int64)
        ends, binding = np.full(allowed.shape, self.by_target(self.edges[1:])), allowed < total
        ends[binding] = self.tied(events.take((self.earlier(events) + allowed)[binding]), "left")
        return np.asarray(ends - self.start)

    def fewest_with(self, hits: Ints) -> Ints:
        """The shortest prefix that some conf keeps with at least `hits` hits in it."""
        ends, last = np.full(hits.shape, self.start), self.earlier(self.hits) + hits - 1
        ends[hits > 0] = self.tied(self.hits.take(last[hits > 0]), "right")
        return np.asarray(ends - self.start)

    def _listed(self, target: Ints) -> N:
        return self.by_target(np.bincount(target, minlength=self.targets))

    @cached_property
    def _labelled(self) -> tuple[Ints, Ints, Bools]:
        """Each target's images that have a label of it, and whether that makes them positives."""
        cells = self.label_target * self.images + self.label_image
        # An ordinary label sorts before the others of its cell.
        keys = np.sort(2 * cells + ~self.label_ordinary)
        firsts = keys[opens_run(keys >> 1)]
        target, image = np.divmod(firsts >> 1, self.images)
        return target, image, firsts & 1 == 0

    @cached_property
    def _alarms(self) -> tuple[Ints, Ints]:
        """The first detection of a target in each positive image, and in each negative."""
        (target, image, positive), edges, images = self._labelled, self.edges, self.images
        true, false, none = [], [], np.int32(edges[-1])
        # A table with a cell for each target and image is filled a few targets at a time.
        for low in range(0, self.targets, step := _CELLS_IN_CACHE // max(images, 1) + 1):
            own = edges[low : low + step + 1]
            cell, first = self.image[own[0] : own[-1]], np.full((len(own) - 1) * images, none)
            if len(own) > 2:
                cell = cell + np.arange(0, len(first), images, dtype=np.int32).repeat(np.diff(own))
            np.minimum.at(first, cell, np.arange(own[0], own[-1], dtype=np.int32))
            some = slice(*target.searchsorted([low, low + step]))
            labelled = (target[some] - low) * images + image[some]
            true.append(first[labelled[positive[some]]])
            first[labelled] = none
            false.append(first[first < none])
        on_positives, on_negatives = (np.sort(np.concatenate(parts)) for parts in (true, false))
        return on_positives[on_positives < none].astype(np.int64), on_negatives.astype(np.int64)


def _heads(edges: Ints, counts: Ints) -> Ints:
    """The first places of each span between `edges`: as many as the largest of its `counts`."""
    lengths = np.minimum(edges[1:] - edges[:-1], counts.max(axis=-1, initial=0))
    ends = np.cumsum(lengths)
    return np.asarray(np.arange(ends[-1]) + (edges[:-1] - ends + lengths).repeat(lengths))
