"""The counting routine under every curve, rate, budget and comparison.

A target's detections are ranked by falling score, so any conf keeps a prefix of them. Whatever is
counted (a hit, a false box, an image's first alarm) is an *event* at a rank, and a count at a conf
is the number of such events inside the prefix.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fpeval.core.sequences import Sequences
from fpeval.core.tables import Array, Bools, Floats, Groups, Ints, new_rows
from fpeval.count.dependence import INDEPENDENT, Dependence, Failures, Setting, measure
from fpeval.match.greedy import FP, IGNORED, TP

NEGATIVE, POSITIVE, EXCLUDED = 0, 1, 2


def count(events: Ints, kept: Ints) -> Ints:
    """How many of `events` (rising ranks) lie within each of the rising prefix lengths `kept`."""
    if len(kept) <= max(len(events), 256):
        return events.searchsorted(kept)
    # Searching for the shorter array in the longer is much faster for a whole curve.
    edges = np.empty(len(events) + 2, np.intp)
    edges[0], edges[1:-1], edges[-1] = (
        0,
        kept.searchsorted(events.astype(kept.dtype), "right"),
        len(kept),
    )
    return np.arange(len(events) + 1, dtype=np.int32).repeat(edges[1:] - edges[:-1])


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """`top / bottom`, where a count out of nothing is NaN."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.true_divide(top, bottom))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Tally:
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
    def images(self) -> int:
        return len(self.groups.of_image)

    @cached_property
    def labels(self) -> int:
        return int(np.count_nonzero(self.label_ordinary))

    def group_at(self, ranks: Ints) -> Ints:
        """The group of the detection at each rank."""
        return self.groups.of_image.take(self.image.take(ranks))

    def image_states(self) -> Ints:
        states = np.full(self.images, NEGATIVE, np.int8)
        states[self.label_image] = EXCLUDED
        states[self.label_image[self.label_ordinary]] = POSITIVE
        return states

    @cached_property
    def _image_level(self) -> tuple[Ints, Ints, int, int]:
        states, length = self.image_states(), len(self.score)
        first = np.full(self.images, length, np.int32)
        np.minimum.at(first, self.image, np.arange(length, dtype=np.int32))
        first.sort()
        alarms = first[: first.searchsorted(np.int32(length))].astype(np.int64)
        alarmed = states.take(self.image.take(alarms))
        return (
            alarms[alarmed == POSITIVE],
            alarms[alarmed == NEGATIVE],
            int(np.count_nonzero(states == POSITIVE)),
            int(np.count_nonzero(states == NEGATIVE)),
        )

    @property
    def true_alarms(self) -> Ints:
        return self._image_level[0]

    @property
    def false_alarms(self) -> Ints:
        return self._image_level[1]

    @property
    def positives(self) -> int:
        return self._image_level[2]

    @property
    def negatives(self) -> int:
        return self._image_level[3]

    @cached_property
    def hits(self) -> Ints:
        return np.flatnonzero(self.status == TP)

    @cached_property
    def ignored(self) -> Ints:
        return np.flatnonzero(self.status == IGNORED)

    @cached_property
    def false_boxes(self) -> Ints:
        return np.flatnonzero(self.status == FP)

    def first_false_boxes(self, most: int) -> Ints:
        """At least the first `most`, without ranking all the rest."""
        return np.flatnonzero(self.status[: most + len(self.hits) + len(self.ignored)] == FP)

    @cached_property
    def _falling(self) -> Floats:
        return -self.score

    def kept(self, conf: ArrayLike) -> Ints:
        """How many detections have `score > conf`, compared in the scores' own precision."""
        return self._falling.searchsorted(-np.atleast_1d(np.asarray(conf, self.score.dtype)))

    def steps(self) -> Ints:
        """The prefix lengths that some conf keeps: one for each distinct score."""
        last = np.ones(len(self.score), bool)
        np.not_equal(self.score[1:], self.score[:-1], out=last[:-1])
        return np.add(np.flatnonzero(last), 1, dtype=np.int32)

    def most_within(self, events: Ints, allowed: Array) -> Ints:
        """The longest prefix that some conf keeps with at most `allowed` of `events` in it."""
        allowed = np.floor(np.minimum(allowed + 1e-9, len(events))).astype(np.int64)
        kept = np.full(allowed.shape, len(self.score))
        binding = allowed < len(events)
        kept[binding] = self.kept(self.score[events[allowed[binding]]])
        return kept

    def fewest_with(self, hits: Ints) -> Ints:
        """The shortest prefix that some conf keeps with at least `hits` hits in it."""
        last = np.append(np.float32(np.inf), self.score[self.hits])[hits]
        return self._falling.searchsorted(-last, "right")

    def origins_at(self, kept: Ints) -> list[tuple[Tally, Ints]]:
        """Each of `origins`, with the prefixes of it that `kept` stand for."""
        if self.added is None or not self.origins:
            return []
        more = count(np.flatnonzero(self.added[self.image]), kept)
        return list(zip(self.origins, (kept - more, more), strict=True))

    @cached_property
    def origins(self) -> tuple[Tally, Tally] | None:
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
            layout, self.groups.of_image, self.trials(metric), declared, self.sequences.nameless
        )

    @cached_property
    def has_dependence(self) -> bool:
        return any(self.dependence(metric).same_sources for metric in ("fppi", "fpr", "recall"))

    @cached_property
    def _dependence(self) -> dict[str, Dependence]:
        return {}

    def events_by_image(self, metric: str, kept: int) -> Ints:
        """The false alarms, the false boxes or the hits that a prefix has."""
        ranks = {"fpr": self.false_alarms, "fppi": self.false_boxes, "recall": self.hits}[metric]
        return np.bincount(self.image.take(ranks[ranks < kept]), minlength=self.images)

    def trials(self, metric: str) -> Ints:
        """What each image adds to the denominator. For precision, its labels stand in."""
        if metric == "fppi":
            return np.ones(self.images, np.int64)
        if metric in ("fpr", "tpr"):
            return np.where(
                self.image_states() == (NEGATIVE if metric == "fpr" else POSITIVE), 1, 0
            )
        return np.bincount(self.label_image[self.label_ordinary], minlength=self.images)

    def _failures(self, metric: str) -> Failures:
        if metric in ("fpr", "fppi"):
            ranks = self.false_alarms if metric == "fpr" else self.false_boxes
            return Failures(self.image.take(ranks), self.score.take(ranks))
        ranks = (self.hits if metric == "recall" else self.true_alarms)[::-1]
        found = self.image.take(ranks)
        never = np.arange(self.images).repeat(
            self.trials(metric) - np.bincount(found, minlength=self.images)
        )
        return Failures(np.append(never, found), np.append(np.zeros(len(never)), self.score[ranks]))

    def only(self, keep: Bools | Ints | slice) -> Tally:
        """The tally of some of the detections, against the same labels."""
        columns = ("rows", "score", "image", "status")
        return replace(self, **{name: getattr(self, name)[keep] for name in columns})

    def on_images(self, keep: Bools) -> Tally:
        """The tally of some of the images. Within a single group, they count as independent."""
        part, rows, labelled = self.only(keep[self.image]), new_rows(keep), keep[self.label_image]
        groups = self.groups.take(keep)
        return replace(
            part,
            added=None,
            unseen=0,
            part_of_run=np.flatnonzero(keep)
            if self.part_of_run is None
            else self.part_of_run[keep],
            image=rows[part.image],
            label_image=rows[self.label_image[labelled]],
            label_ordinary=self.label_ordinary[labelled],
            groups=groups if len(groups.sizes) > 1 else Groups.singletons(len(groups.of_image)),
        )


# A tally, and rising prefixes of it.
Place = tuple[Tally, Ints]
