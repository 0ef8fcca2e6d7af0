"""The counting routine under every curve, rate, budget and comparison.

A target's detections are ranked by falling score, so any conf keeps a prefix of them. Whatever is
counted (a hit, a false box, an image's first alarm) has an index in the ranking, and a count at a
conf is the number of such indices inside the prefix.

A stack has many targets end to end, so that one NumPy call counts them all. Indices then run
on through the targets, while prefixes and counts are each target's own, in a row for each.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fpeval.core.sequences import Sequences
from fpeval.core.tables import Array, Bools, Floats, Groups, Ints, new_rows, opens_run
from fpeval.count.metrics import METRICS
from fpeval.match.greedy import FP, IGNORED, TP

# What each target has one of: a number for a single target, and a column for a stack.
PerTarget = Any
NEGATIVE, POSITIVE, EXCLUDED = 0, 1, 2
# The table of first alarms is filled in parts of 512 kB, which stay in a core's L2 cache.
_CELLS_IN_CACHE = 1 << 17
# A limit times a count can fall just short of the whole number that it stands for.
WHOLE_NUMBER_SLACK = 1e-9
_COLUMNS = ("rows", "score", "image", "status", "label_image", "label_ordinary")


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


class _Labelled(NamedTuple):
    """Each target's images that have a label of it, and whether that makes them positives."""

    target: Ints
    image: Ints
    positive: Bools


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RankedDetections:
    """A target's detections by falling score, and where its labels are; or a stack of targets.

    A target is one class, or several pooled. Prefixes and counts are (confs,) for a single target,
    and (targets, confs) for a stack.
    """

    rows: Ints
    score: Floats
    image: Ints
    status: Ints
    label_image: Ints
    label_ordinary: Bools
    groups: Groups
    # The targets of a stack.
    stack: Sequence[RankedDetections] = ()
    # The images that were added as negatives, if any were.
    added: Bools | None = None
    # How many negatives a review implies to hold an object that it could not see.
    unseen: PerTarget = 0
    # Unless the groups are all that is known of dependence: the order of the run's images, and
    # which of them these are.
    sequences: Sequences | None = None
    part_of_run: Ints | None = None
    # Among many classes, one is examined for dependence only if all together show some.
    pooled: RankedDetections | None = None
    # What `design_effect.py` has measured, by metric.
    dependence: dict[str, Any] = field(default_factory=dict, init=False)

    @classmethod
    def stacked(
        cls, targets: Sequence[RankedDetections], joined: RankedDetections | None = None
    ) -> RankedDetections:
        """Targets on the same images. `joined` spares a copy, if it has them end to end already."""
        if len(targets) == 1:
            joined = targets[0]
        columns: dict[str, Any] = {}
        for name in _COLUMNS:
            if joined:
                columns[name] = getattr(joined, name)
            else:
                columns[name] = np.concatenate([getattr(target, name) for target in targets])
        unseen = np.array([target.unseen for target in targets])[:, None]
        first = targets[0]
        return cls(**columns, groups=first.groups, stack=targets, added=first.added, unseen=unseen)

    def only(
        self, keep: Bools | Ints | slice, labels: Bools | slice = slice(None)
    ) -> RankedDetections:
        """Some of a single target's detections, against the same labels or some of them."""
        return replace(
            self,
            rows=self.rows[keep],
            score=self.score[keep],
            image=self.image[keep],
            status=self.status[keep],
            label_image=self.label_image[labels],
            label_ordinary=self.label_ordinary[labels],
        )

    def on_images(self, keep: Bools) -> RankedDetections:
        """A single target on some of the images. Within one group, they count as independent."""
        part = self.only(keep[self.image], keep[self.label_image])
        rows = new_rows(keep)
        groups = self.groups.take(keep)
        if len(groups.sizes) <= 1:
            groups = Groups.singletons(len(groups.of_image))
        part_of_run = np.flatnonzero(keep) if self.part_of_run is None else self.part_of_run[keep]
        return replace(
            part,
            added=None,
            unseen=0,
            part_of_run=part_of_run,
            image=rows[part.image],
            label_image=rows[part.label_image],
            groups=groups,
        )

    @cached_property
    def strata(self) -> tuple[RankedDetections, RankedDetections] | None:
        """On the dataset's own images and on the added negatives, if there are both."""
        if self.added is None or self.added.all() or not self.added.any():
            return None
        if self.stack:
            own, added = zip(*(each.strata for each in self.stack if each.strata), strict=True)
            return self.stacked(own), self.stacked(added)
        return replace(self.on_images(~self.added), unseen=self.unseen), self.on_images(self.added)

    def strata_at(self, kept: Ints) -> list[tuple[RankedDetections, Ints]]:
        """Each of the `strata`, with the prefixes of it that `kept` stand for."""
        if self.added is None or not self.strata:
            return []
        own, added = self.strata
        kept_of_added = self.count(np.flatnonzero(self.added[self.image]), kept)
        return [(own, kept - kept_of_added), (added, kept_of_added)]

    # The targets, and their images and labels.

    @property
    def each(self) -> Sequence[RankedDetections]:
        return self.stack or [self]

    @property
    def targets(self) -> int:
        return len(self.each)

    def by_target(self, values: Array) -> PerTarget:
        """One value for each target, fit to combine with prefixes."""
        return values[:, None] if self.stack else values.item()

    @cached_property
    def edges(self) -> Ints:
        """Where each target's detections start, and where the last one's end."""
        return np.cumsum([0, *(len(target.score) for target in self.each)])

    @cached_property
    def start(self) -> PerTarget:
        return self.by_target(self.edges[:-1])

    @cached_property
    def label_target(self) -> Ints:
        return np.arange(self.targets).repeat([len(target.label_image) for target in self.each])

    @property
    def images(self) -> int:
        return len(self.groups.of_image)

    @cached_property
    def labels(self) -> PerTarget:
        return self._times_listed(self.label_target[self.label_ordinary])

    @cached_property
    def positives(self) -> PerTarget:
        return self._times_listed(self._labelled.target[self._labelled.positive])

    @cached_property
    def negatives(self) -> PerTarget:
        return self.images - self._times_listed(self._labelled.target)

    def image_states(self) -> Ints:
        """For a single target, whether each image is NEGATIVE, POSITIVE or EXCLUDED."""
        states = np.full(self.images, NEGATIVE, np.int8)
        states[self._labelled.image] = np.where(self._labelled.positive, POSITIVE, EXCLUDED)
        return states

    def trials(self, metric: str) -> Trials:
        """What a metric is counted out of. For a share of what is kept, the labels stand in."""
        out_of = METRICS[metric].out_of
        if out_of == "images":
            return Trials(1, 0, self.label_target[:0], self.label_image[:0])
        target, image, positive = self._labelled
        if out_of == "negatives":
            return Trials(1, -1, target, image)
        if out_of == "positives":
            return Trials(0, 1, target[positive], image[positive])
        ordinary = self.label_ordinary
        return Trials(0, 1, self.label_target[ordinary], self.label_image[ordinary])

    # What is counted, as rising indices.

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
        """What a metric counts."""
        counts = METRICS[metric].counts
        assert counts
        found: Ints = getattr(self, counts)
        return found

    def target_at(self, indices: Ints) -> Ints:
        return np.arange(self.targets).repeat(np.diff(indices.searchsorted(self.edges)))

    def group_at(self, indices: Ints) -> Ints:
        return self.groups.of_image.take(self.image.take(indices))

    def cell_at(self, indices: Ints) -> Ints:
        """One number for the target and the image at each index."""
        return np.asarray(self.target_at(indices) * self.images + self.image.take(indices))

    def on_negatives(self, indices: Ints) -> Bools:
        labelled_cells = self._labelled.target * self.images + self._labelled.image
        return ~np.isin(self.cell_at(indices), labelled_cells)

    # Prefixes, and the counts within them.

    def kept(self, conf: ArrayLike) -> Ints:
        """How many detections have `score > conf`, compared in the scores' own precision."""
        confs = np.atleast_1d(np.asarray(conf, self.score.dtype))
        if not self.stack:
            return self._keys.searchsorted(-confs)
        keys = _stack_keys(np.arange(self.targets)[:, None], confs)
        return np.asarray(self._keys.searchsorted(keys) - self.start)

    def steps(self) -> Ints:
        """A single target's prefixes that some conf keeps: one for each distinct score."""
        last = np.ones(len(self.score), bool)
        np.not_equal(self.score[1:], self.score[:-1], out=last[:-1])
        return np.flatnonzero(last) + 1

    def count(self, indices: Ints, kept: Ints) -> Ints:
        """How many of each target's `indices` lie within each of its prefixes."""
        if not self.stack:
            return indices.searchsorted(kept)
        return np.asarray(indices.searchsorted(self.start + kept) - self.earlier(indices))

    def earlier(self, indices: Ints) -> PerTarget:
        """How many of `indices` belong to the targets before each."""
        return self.by_target(indices.searchsorted(self.edges[:-1]))

    def total(self, indices: Ints) -> PerTarget:
        return self.by_target(np.diff(indices.searchsorted(self.edges)))

    def sum_first(self, indices: Ints, values: Array, counts: Ints | int) -> Floats:
        """The sum of the `values` at each target's first `counts` indices."""
        sums = running_sum(values)
        earlier = np.asarray(self.earlier(indices))
        return np.asarray(sums.take(earlier + counts) - sums.take(earlier))

    def first(self, indices: Ints, counts: Ints) -> Ints:
        """As many of each target's first `indices` as the largest of its `counts`."""
        return indices.take(_heads(indices.searchsorted(self.edges), counts))

    def within(self, kept: Ints) -> Ints:
        """The indices inside each target's longest prefix."""
        return _heads(self.edges, kept)

    def tied(self, indices: Ints, side: Literal["left", "right"]) -> Ints:
        """Where the run of equal scores around each index starts, or ends."""
        return self._keys.searchsorted(self._keys.take(indices), side)

    def most_within(self, indices: Ints, allowed: Array) -> Ints:
        """The longest prefix that some conf keeps with at most `allowed` of `indices` in it."""
        total = self.total(indices)
        allowed = np.minimum(allowed + WHOLE_NUMBER_SLACK, total).astype(np.int64)
        ends = np.full(allowed.shape, self.by_target(self.edges[1:]))
        binding = allowed < total
        one_too_many = indices.take((self.earlier(indices) + allowed)[binding])
        ends[binding] = self.tied(one_too_many, "left")
        return np.asarray(ends - self.start)

    def fewest_with(self, hits: Ints) -> Ints:
        """The shortest prefix that some conf keeps with at least `hits` hits in it."""
        ends = np.full(hits.shape, self.start)
        last = self.earlier(self.hits) + hits - 1
        ends[hits > 0] = self.tied(self.hits.take(last[hits > 0]), "right")
        return np.asarray(ends - self.start)

    @cached_property
    def _keys(self) -> Array:
        """They rise with the index, and are equal where scores are tied."""
        if not self.stack:
            return -self.score
        return _stack_keys(np.arange(self.targets).repeat(np.diff(self.edges)), self.score)

    def _times_listed(self, target: Ints) -> PerTarget:
        return self.by_target(np.bincount(target, minlength=self.targets))

    @cached_property
    def _labelled(self) -> _Labelled:
        cells = self.label_target * self.images + self.label_image
        # An ordinary label sorts before the others of its cell.
        keys = np.sort(2 * cells + ~self.label_ordinary)
        firsts = keys[opens_run(keys >> 1)]
        target, image = np.divmod(firsts >> 1, self.images)
        return _Labelled(target, image, firsts & 1 == 0)

    @cached_property
    def _alarms(self) -> tuple[Ints, Ints]:
        """The first detection of a target in each positive image, and in each negative."""
        target, image, positive = self._labelled
        none = np.int32(self.edges[-1])
        on_positives = []
        on_negatives = []
        # A table with a cell for each target and image is filled a few targets at a time.
        step = _CELLS_IN_CACHE // max(self.images, 1) + 1
        for low in range(0, self.targets, step):
            first = self._first_in_each_cell(self.edges[low : low + step + 1], none)
            own = slice(*target.searchsorted([low, low + step]))
            labelled = (target[own] - low) * self.images + image[own]
            on_positives.append(first[labelled[positive[own]]])
            first[labelled] = none
            on_negatives.append(first[first < none])
        true = np.sort(np.concatenate(on_positives))
        false = np.sort(np.concatenate(on_negatives))
        return true[true < none].astype(np.int64), false.astype(np.int64)

    def _first_in_each_cell(self, edges: Ints, none: np.int32) -> Ints:
        """For the targets between `edges`, a flat (targets, images) table of first indices."""
        first = np.full((len(edges) - 1) * self.images, none)
        cell = self.image[edges[0] : edges[-1]]
        if len(edges) > 2:
            row_starts = np.arange(0, len(first), self.images, dtype=np.int32)
            cell = cell + row_starts.repeat(np.diff(edges))
        np.minimum.at(first, cell, np.arange(edges[0], edges[-1], dtype=np.int32))
        return first


def _stack_keys(target: Ints, score: Floats) -> Ints:
    """As integers, float32 scores of 0 or more keep their order."""
    return np.asarray((target << 32) - score.view(np.int32))


def _heads(edges: Ints, counts: Ints) -> Ints:
    """The first places of each span between `edges`: as many as the largest of its `counts`."""
    lengths = np.minimum(edges[1:] - edges[:-1], counts.max(axis=-1, initial=0))
    ends = np.cumsum(lengths)
    return np.asarray(np.arange(ends[-1]) + (edges[:-1] - ends + lengths).repeat(lengths))


class Prefixes(NamedTuple):
    """Some targets, their ranked detections, and the prefix of each that is kept."""

    names: Sequence[str | None]
    ranked: RankedDetections
    kept: Ints
