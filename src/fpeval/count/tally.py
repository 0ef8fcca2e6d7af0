"""One target's ranked detections, and what is known of how its images depend on each other."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fpeval.core.sequences import Sequences
from fpeval.core.tables import Array, Bools, Floats, Groups, Ints, new_rows
from fpeval.count.ranked import Ranked, count
from fpeval.count.uncertainty.dependence import INDEPENDENT, Dependence, Failures, Setting, measure

NEGATIVE, POSITIVE, EXCLUDED = 0, 1, 2


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Tally(Ranked[int]):
    """One class, or several pooled: its detections by falling score, and where its labels are."""

    rows: Ints
    score: Floats
    image: Ints
    status: Ints
    label_image: Ints
    label_ordinary: Bools
    groups: Groups
    # The images that were added as negatives, if any were.
    added: Bools | None = None
    # How many negatives a review implies to hold an object that it could not see.
    unseen: float = 0
    # Unless the groups are all that is known of dependence: the order of the run's images, and
    # which of them this tally has.
    sequences: Sequences | None = None
    part_of_run: Ints | None = None
    # Among many classes, one is examined for dependence only if all together show some.
    pooled: Tally | None = None

    @property
    def each(self) -> list[Tally]:
        return [self]

    @cached_property
    def edges(self) -> Ints:
        return np.array([0, len(self.score)])

    @property
    def label_target(self) -> Ints:
        return np.zeros(len(self.label_image), np.int64)

    @cached_property
    def _keys(self) -> Floats:
        return -self.score

    def by_target(self, values: Array) -> int:
        return values.item()  # type: ignore[no-any-return]

    def kept(self, conf: ArrayLike) -> Ints:
        return self._keys.searchsorted(-np.atleast_1d(np.asarray(conf, self.score.dtype)))

    def count(self, events: Ints, kept: Ints) -> Ints:
        return count(events, kept)

    def image_states(self) -> Ints:
        _, image, positive = self._labelled
        states = np.full(self.images, NEGATIVE, np.int8)
        states[image] = np.where(positive, POSITIVE, EXCLUDED)
        return states

    def steps(self) -> Ints:
        """The prefix lengths that some conf keeps: one for each distinct score."""
        last = np.ones(len(self.score), bool)
        np.not_equal(self.score[1:], self.score[:-1], out=last[:-1])
        return np.add(np.flatnonzero(last), 1, dtype=np.int32)

    @cached_property
    def strata(self) -> tuple[Tally, Tally] | None:
        """The tallies of the dataset's own images and of the added negatives, if it has both."""
        if self.added is None or self.added.all() or not self.added.any():
            return None
        return replace(self.on_images(~self.added), unseen=self.unseen), self.on_images(self.added)

    def dependence(self, metric: str) -> Dependence:
        """Of what "fpr", "fppi", "recall" or "tpr" counts."""
        if self.sequences is None or (self.pooled and not self.pooled.has_dependence):
            return INDEPENDENT
        if metric not in self._dependence:
            self._dependence[metric] = measure(self._failures(metric), self.setting(metric))
        return self._dependence[metric]

    def setting(self, metric: str) -> Setting:
        assert self.sequences is not None
        layout, declared = self.sequences.layout, self.sequences.declared is not None
        layout = layout if self.part_of_run is None else layout.take(self.part_of_run)
        return Setting(
            layout,
            self.groups.of_image,
            self.trials_by_image(metric),
            declared,
            self.sequences.nameless,
        )

    @cached_property
    def has_dependence(self) -> bool:
        return any(self.dependence(metric).same_sources for metric in ("fppi", "fpr", "recall"))

    @cached_property
    def _dependence(self) -> dict[str, Dependence]:
        return {}

    def events_by_image(self, metric: str, kept: int) -> Ints:
        """The false alarms, the false boxes or the hits that a prefix has."""
        ranks = self.indices(metric)
        return np.bincount(self.image.take(ranks[ranks < kept]), minlength=self.images)

    def trials_by_image(self, metric: str) -> Ints:
        usual, step, _, image = self.trials(metric)
        return usual + step * np.bincount(image, minlength=self.images)

    def _failures(self, metric: str) -> Failures:
        ranks = self.indices(metric)
        if metric in ("fpr", "fppi"):
            return Failures(self.image.take(ranks), self.score.take(ranks))
        ranks = ranks[::-1]
        found = self.image.take(ranks)
        never = np.arange(self.images).repeat(
            self.trials_by_image(metric) - np.bincount(found, minlength=self.images)
        )
        return Failures(np.append(never, found), np.append(np.zeros(len(never)), self.score[ranks]))

    def only(self, keep: Bools | Ints | slice, labels: Bools | slice = slice(None)) -> Tally:
        """The tally of some of the detections, against the same labels or some of them."""
        return replace(
            self,
            rows=self.rows[keep],
            score=self.score[keep],
            image=self.image[keep],
            status=self.status[keep],
            label_image=self.label_image[labels],
            label_ordinary=self.label_ordinary[labels],
        )

    def on_images(self, keep: Bools) -> Tally:
        """The tally of some of the images. Within a single group, they count as independent."""
        part, rows = self.only(keep[self.image], keep[self.label_image]), new_rows(keep)
        groups = self.groups.take(keep)
        return replace(
            part,
            added=None,
            unseen=0,
            part_of_run=np.flatnonzero(keep)
            if self.part_of_run is None
            else self.part_of_run[keep],
            image=rows[part.image],
            label_image=rows[part.label_image],
            groups=groups if len(groups.sizes) > 1 else Groups.singletons(len(groups.of_image)),
        )
