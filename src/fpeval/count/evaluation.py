"""A run matched once, ready to be counted at any conf."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fpeval.core.classes import resolve_class
from fpeval.core.errors import InputError
from fpeval.core.options import Class, ScoringOptions
from fpeval.core.overlap import BoxOverlap, lying_on
from fpeval.core.sequences import Sequences
from fpeval.core.tables import MARKED, Columns, Dataset, Detections, Floor, Ints, Run
from fpeval.count.confs import conf_keeping
from fpeval.count.figures import Metrics, alarm_metrics, box_metrics, of_boxes, of_images
from fpeval.count.ranked import RankedDetections
from fpeval.count.ranking import Rankings, rank
from fpeval.count.summaries import (
    averaged_summaries,
    mean_of_defined,
    pooled_summaries,
    summary_rows,
)
from fpeval.count.uncertainty.unseen import unseen_objects
from fpeval.match.fp_types import Diagnosis
from fpeval.match.greedy import FP, Matches, match
from fpeval.match.shapes import overlap_for

# Testing each class for dependence is slow, so with more than these the pooled test comes first.
_CLASSES_EXAMINED = 12


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Methods take a target class by name or index, or None for all of them pooled."""

    run: Run
    settings: ScoringOptions
    # The lowest conf down to which false positives have been given their types.
    _typed_above: list[float] = field(default_factory=lambda: [np.inf], init=False)

    @property
    def names(self) -> list[str]:
        """The target classes."""
        return self.run.names

    @property
    def dataset(self) -> Dataset:
        return self.run.dataset

    @property
    def detections(self) -> Detections:
        return self.run.detections

    @property
    def floor(self) -> Floor:
        return self.run.floor

    @cached_property
    def matches(self) -> Matches:
        return self._match(self.settings["match_iou"])

    def ranked(self, name: Class | None = None) -> RankedDetections:
        return self._targets[self.target(name)]

    @cached_property
    def by_class(self) -> RankedDetections:
        """The target classes, stacked to count together."""
        return RankedDetections.stacked(
            [self._targets[name] for name in self.names], self._as_matched.by_class
        )

    def target(self, name: Class | None) -> str | None:
        """A target class's own name."""
        if name is None or (isinstance(name, str) and name in self._targets):
            return name
        if (found := self.dataset.names[resolve_class(self.dataset.names, name)]) not in self.names:
            raise InputError(f"{found!r} is not one of the target classes.")
        return found

    def curve(self, name: Class | None = None) -> Columns:
        """One row per distinct score, falling. A row counts the detections with at least its
        `score`, which are the ones that its `conf` keeps.
        """
        ranked = self.ranked(name)
        kept = ranked.steps()
        alarms = alarm_metrics(ranked, kept)
        return {
            "score": ranked.score.take(kept - 1),
            "conf": conf_keeping(ranked.score, kept, self.floor.conf),
            **(box_metrics(ranked, kept) if self.dataset.has_boxes else {}),
            "image_tp": alarms["tp"],
            "image_fp": alarms["fp"],
            "fpr": alarms["fpr"],
            "tpr": alarms["tpr"],
        }

    def summary(self, name: Class | None = None) -> dict[str, float]:
        """The one-number summaries of a target's curves; NaN where undefined."""
        target = self.target(name)
        return dict(self._overall_summary if target is None else self._class_summaries[target])

    def ranked_at(self, iou: float) -> Rankings:
        """As the detections would be ranked if they were matched at another IoU."""
        return self._rank(self._match(iou))

    def metrics(self, name: Class | None, confs: ArrayLike) -> list[Metrics]:
        """The counts, rates and intervals at each of the falling `confs`."""
        listed = np.array(confs, float).tolist()
        ranked = self.ranked(name)
        return self.metrics_of(ranked, ranked.kept(listed), listed, min(listed))

    def metrics_of(
        self, ranked: RankedDetections, kept: Ints, confs: Sequence[float | None], lowest: float
    ) -> list[Metrics]:
        """At each prefix of each target. They stand for `confs`, none of them below `lowest`."""
        has_boxes = self.dataset.has_boxes
        images = of_images(ranked, kept, self.settings["negatives_per_day"], has_boxes)
        boxes = of_boxes(ranked, kept, self.diagnosis(lowest).type) if has_boxes else None
        return [
            Metrics(
                conf=conf,
                below_floor=self.floor.hides(lowest if conf is None else conf),
                boxes=boxes[row] if boxes else None,
                images=images[row],
            )
            for row, conf in enumerate(confs)
        ]

    def conf_keeping(self, name: Class | None, kept: int) -> float:
        return float(conf_keeping(self.ranked(name).score, np.array([kept]), self.floor.conf)[0])

    def diagnosis(self, conf: float) -> Diagnosis:
        """Types for the false positives above `conf`. Lower ones are typed only when asked for."""
        lowest = np.float32(conf)
        done = self._typed_above[0]
        if lowest < done:
            score = self.detections.score
            fresh = np.flatnonzero((self.matches.status == FP) & (score > lowest) & (score <= done))
            iou = self._tolerant(self.settings["match_iou"])
            self._diagnosis.fill(fresh, self.dataset.labels, self.overlap, iou)
            self._typed_above[0] = float(lowest)
        return self._diagnosis

    def mark_of(self, rows: Ints) -> Ints:
        """The review's mark that each of some detections lies on most, or -1."""
        if self.run.review is None:
            return np.full(len(rows), -1, np.int8)
        marks = self.run.review.marks
        under = lying_on(self.detections.take(rows), marks, self.settings["match_iou"])
        return np.append(marks.mark, -1).astype(np.int8)[under]

    def types_of(self, rows: Ints) -> Diagnosis:
        """A diagnosis that covers the false positives `rows`."""
        lowest = self.detections.score[rows].min(initial=1)
        return self.diagnosis(float(np.nextafter(lowest, np.float32(-1))))

    @cached_property
    def overlap(self) -> BoxOverlap:
        kind = self.settings["match"] if self.dataset.has_boxes else "box"
        return overlap_for(kind, self.detections, self.dataset.labels, self.dataset.images.sizes)

    @cached_property
    def _as_matched(self) -> Rankings:
        return self._rank(self.matches)

    @cached_property
    def _averaged(self) -> Columns:
        return averaged_summaries(self)

    @cached_property
    def _class_summaries(self) -> dict[str, dict[str, float]]:
        columns = self._averaged | pooled_summaries(self.by_class)
        rows = summary_rows(columns, has_boxes=self.dataset.has_boxes)
        return dict(zip(self.names, rows, strict=True))

    @cached_property
    def _overall_summary(self) -> dict[str, float]:
        means = {name: mean_of_defined(values) for name, values in self._averaged.items()}
        columns = means | pooled_summaries(self.ranked())
        return summary_rows(columns, has_boxes=self.dataset.has_boxes)[0]

    @cached_property
    def _targets(self) -> dict[str | None, RankedDetections]:
        """Each target's ranking, with what its bounds must allow for."""
        run = self.run
        marked = set(run.dataset.labels.cls[run.dataset.labels.kind == MARKED].tolist())
        sequences = self._sequences()
        added = run.added if run.added.any() else None
        overall = replace(self._as_matched.pooled, sequences=sequences, added=added)
        if marked:
            overall = self._with_unseen(run.classes, overall)
        if len(self.names) == 1:
            return {self.names[0]: overall, None: overall}
        pooled = overall if len(self.names) > _CLASSES_EXAMINED else None
        targets: dict[str | None, RankedDetections] = {}
        each = self._as_matched.by_class.each
        for name, cls, ranked in zip(self.names, run.classes, each, strict=True):
            if cls in marked:
                ranked = self._with_unseen([cls], ranked)
            targets[name] = replace(ranked, sequences=sequences, added=added, pooled=pooled)
        return {**targets, None: overall}

    def _sequences(self) -> Sequences | None:
        """The order of the images, unless the user's groups say all that there is to say."""
        run = self.run
        if run.group_by is not None and not run.sources:
            return None
        days = next((v for k, v in run.facts.items() if k.lower() in ("day", "date")), None)
        declared = (run.sources.of_image, days) if run.sources else ()
        return Sequences(run.dataset.images.names, run.dataset.labels, run.added, *declared)

    def _with_unseen(self, classes: list[int], ranked: RankedDetections) -> RankedDetections:
        own = self.dataset.labels.take(np.isin(self.dataset.labels.cls, classes))
        images = np.setdiff1d(own.image[own.kind == MARKED], own.image[own.kind != MARKED])
        if not len(images):
            return ranked
        waiting = ranked.false_alarms[self.mark_of(ranked.rows[ranked.false_alarms]) < 0]
        depth = int(waiting[0]) if len(waiting) else len(ranked.rows)
        return replace(ranked, unseen=unseen_objects(ranked, images, depth))

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        return Diagnosis.blank(len(self.detections))

    def _tolerant(self, iou: float) -> float:
        # Fractions of an image do not convert exactly, and an IoU of exactly 0.5 must still match.
        return iou - 1e-9 * self.run.from_fractions

    def _match(self, iou: float) -> Matches:
        return match(self.detections, self.dataset.labels, self.overlap, self._tolerant(iou))

    def _rank(self, matches: Matches) -> Rankings:
        run = self.run
        return rank(run.detections, run.dataset.labels, matches.status, run.groups, run.classes)
