"""A run matched once, ready to be counted at any conf."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fpeval.core.classes import resolve_class
from fpeval.core.errors import InputError
from fpeval.core.options import Class, ScoringOptions
from fpeval.core.overlap import BoxOverlap
from fpeval.core.sequences import Sequences
from fpeval.core.tables import MARKED, Columns, Dataset, Detections, Floats, Floor, Ints, Run
from fpeval.count import summaries
from fpeval.count.confs import conf_keeping
from fpeval.count.figures import Metrics, alarm_metrics, box_metrics, of_boxes, of_images
from fpeval.count.ranked import count
from fpeval.count.tallies import Counted, Tallies
from fpeval.count.tally import Tally
from fpeval.count.targets import tallies
from fpeval.join.marks import mark_of
from fpeval.match.fp_types import Diagnosis
from fpeval.match.greedy import FP, Matches, match
from fpeval.match.shapes import overlap_for

_CLASSES_EXAMINED = 12


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Methods take a target class by name or index, or None for all of them pooled."""

    run: Run
    settings: ScoringOptions
    # The lowest conf down to which false positives have been given their types.
    _typed_above: list[float] = field(default_factory=lambda: [np.inf], init=False)

    def __repr__(self) -> str:
        images, detections = len(self.dataset.images), len(self.detections)
        return f"<Result: {images:,} images, {detections:,} detections, {len(self.names)} classes>"

    @property
    def names(self) -> list[str]:
        """The target classes."""
        return self.run.names

    @property
    def notes(self) -> list[str]:
        """What was assumed, dropped or merged."""
        return self.run.notes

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

    def tally(self, name: Class | None = None) -> Tally:
        return self._tally_of[self.target(name)]

    @cached_property
    def by_class(self) -> Tallies:
        """The target classes' tallies, to count together."""
        return Tallies([self._tally_of[name] for name in self.names], self._ranked[0])

    def target(self, name: Class | None) -> str | None:
        """A target class's own name."""
        if name is None or (isinstance(name, str) and name in self._tally_of):
            return name
        if (found := self.dataset.names[resolve_class(self.dataset.names, name)]) not in self.names:
            raise InputError(f"{found!r} is not one of the target classes.")
        return found

    def curve(self, name: Class | None = None) -> Columns:
        """One row per distinct score, falling. A row counts the detections with at least its
        `score`, which are the ones that its `conf` keeps.
        """
        tally = self.tally(name)
        kept = tally.steps()
        alarms = alarm_metrics(tally, kept)
        return {
            "score": tally.score.take(kept - 1),
            "conf": conf_keeping(tally.score, kept, self.floor.conf),
            **(box_metrics(tally, kept) if self.dataset.has_boxes else {}),
            "image_tp": alarms["tp"],
            "image_fp": alarms["fp"],
            "fpr": alarms["fpr"],
            "tpr": alarms["tpr"],
        }

    def curves(self) -> dict[str | None, Columns]:
        """Every class's curve, and under None the pooled one."""
        return {name: self.curve(name) for name in (*self.names, None)}

    def summary(self, name: Class | None = None) -> dict[str, float]:
        """AP, ROC AUC, log-average miss rate and FROC; NaN where undefined."""
        target = self.target(name)
        summary = {kind: aps[target] for kind, aps in self._average_precisions.items()}
        summary |= self._pooled_summary if target is None else self._class_summaries[target]
        if self.dataset.has_boxes:
            return summary
        return dict.fromkeys(summary, np.nan) | {"roc_auc": summary["roc_auc"]}

    def metrics(self, name: Class | None, confs: ArrayLike) -> list[Metrics]:
        """The counts, rates and intervals at each of the falling `confs`."""
        listed = np.array(confs, float).tolist()
        tally = self.tally(name)
        return self.metrics_of(tally, tally.kept(listed), listed, min(listed))

    def metrics_of(
        self, tally: Counted, kept: Ints, confs: Sequence[float | None], lowest: float
    ) -> list[Metrics]:
        """At each prefix of each target. They stand for `confs`, none of them below `lowest`."""
        has_boxes = self.dataset.has_boxes
        images = of_images(tally, kept, self.settings["negatives_per_day"], has_boxes)
        boxes = of_boxes(tally, kept, self.diagnosis(lowest).type) if has_boxes else None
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
        return float(conf_keeping(self.tally(name).score, np.array([kept]), self.floor.conf)[0])

    def diagnosis(self, conf: float) -> Diagnosis:
        """Types for the false positives above `conf`. Lower ones are typed only when asked for."""
        if (lowest := np.float32(conf)) < (done := self._typed_above[0]):
            score = self.detections.score
            fresh = np.flatnonzero((self.matches.status == FP) & (score > lowest) & (score <= done))
            iou = self._tolerant(self.settings["match_iou"])
            self._diagnosis.fill(fresh, self.dataset.labels, self._overlap, iou)
            self._typed_above[0] = float(lowest)
        return self._diagnosis

    def mark_of(self, rows: Ints) -> Ints:
        """The review's mark on each of some detections, or -1."""
        if self.run.review is None:
            return np.full(len(rows), -1, np.int8)
        return mark_of(
            self.detections.take(rows), self.run.review.marks, self.settings["match_iou"]
        )

    def types_of(self, rows: Ints) -> Diagnosis:
        """A diagnosis that covers the false positives `rows`."""
        lowest = self.detections.score[rows].min(initial=1)
        return self.diagnosis(float(np.nextafter(lowest, np.float32(-1))))

    @cached_property
    def _overlap(self) -> BoxOverlap:
        kind = self.settings["match"] if self.dataset.has_boxes else "box"
        return overlap_for(kind, self.detections, self.dataset.labels, self.dataset.images.sizes)

    @cached_property
    def _ranked(self) -> tuple[Tallies, Tally]:
        return self._tallies(self.matches)

    @cached_property
    def _tally_of(self) -> dict[str | None, Tally]:
        run, (by_class, together) = self.run, self._ranked
        ranked = dict(zip([*self.names, None], [*by_class.each, together], strict=True))
        if run.review:
            marked = run.dataset.labels.take(run.dataset.labels.kind == MARKED)
            for cls in np.intersect1d(marked.cls, run.classes).tolist():
                name = run.dataset.names[cls]
                ranked[name] = self._with_unseen([cls], ranked[name])
            ranked[None] = self._with_unseen(run.classes, ranked[None])
        sequences = None
        if run.sources or run.group_by is None:
            days = next((v for k, v in run.facts.items() if k.lower() in ("day", "date")), None)
            declared = (run.sources.of_image, days) if run.sources else ()
            sequences = Sequences(
                run.dataset.images.names, run.dataset.labels, run.added, *declared
            )
        added = run.added if run.added.any() else None
        overall = replace(ranked[None], sequences=sequences, added=added)
        pooled = overall if len(self.names) > _CLASSES_EXAMINED else None
        if len(self.names) == 1:
            return dict.fromkeys(ranked, overall)
        each: dict[str | None, Tally] = {
            n: replace(ranked[n], sequences=sequences, added=added, pooled=pooled)
            for n in self.names
        }
        return {**each, None: overall}

    def _with_unseen(self, classes: list[int], tally: Tally) -> Tally:
        own = self.dataset.labels.take(np.isin(self.dataset.labels.cls, classes))
        images = np.setdiff1d(own.image[own.kind == MARKED], own.image[own.kind != MARKED])
        if not len(images):
            return tally
        waiting = tally.false_alarms[self.mark_of(tally.rows[tally.false_alarms]) < 0]
        depth = int(waiting[0]) if len(waiting) else len(tally.rows)
        return replace(tally, unseen=unseen_objects(tally, Marked(images, depth)))

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        return Diagnosis.blank(len(self.detections))

    @cached_property
    def _average_precisions(self) -> dict[str, dict[str | None, float]]:
        """Each class's, and overall their mean over the classes that have labels."""

        def at(by_class: Tallies) -> Floats:
            aps = summaries.ap(by_class)
            return np.append(aps, summaries.mean_of_defined(aps))

        kinds = {"ap": at(self.by_class)}
        if self.settings["map"]:
            by_iou = [at(self._tallies(self._match(iou))[0]) for iou in summaries.MAP_IOUS]
            kinds["map"] = np.mean(by_iou, axis=0)
        return {k: dict(zip(self._tally_of, aps.tolist(), strict=True)) for k, aps in kinds.items()}

    @cached_property
    def _pooled_summary(self) -> dict[str, float]:
        return {kind: values.item() for kind, values in summaries.summarise(self.tally()).items()}

    @cached_property
    def _class_summaries(self) -> dict[str, dict[str, float]]:
        columns = summaries.summarise(self.by_class)
        rows = np.transpose([*columns.values()]).tolist()
        return {
            n: dict(zip(columns, row, strict=True)) for n, row in zip(self.names, rows, strict=True)
        }

    def _tolerant(self, iou: float) -> float:
        # Fractions of an image do not convert exactly, and an IoU of exactly 0.5 must still match.
        return iou - 1e-9 * self.run.from_fractions

    def _match(self, iou: float) -> Matches:
        return match(self.detections, self.dataset.labels, self._overlap, self._tolerant(iou))

    def _tallies(self, matches: Matches) -> tuple[Tallies, Tally]:
        run = self.run
        return tallies(run.detections, run.dataset.labels, matches.status, run.groups, run.classes)


class Marked(NamedTuple):
    """For one target: the images that only a real mark keeps from being negatives, and the first
    rank at which an unreviewed box raises a false alarm.
    """

    images: Ints
    depth: int


def unseen_objects(tally: Tally, marked: Marked) -> float:
    """How many negatives hold an object that never alarmed, or not above the review's depth.

    The review found its images among the alarms down to some score. At that score the model alarms
    on a share of the labelled positives, and presumably on the same share of the unlabelled ones.
    """
    own = np.flatnonzero(np.isin(tally.image, marked.images))
    firsts = np.sort(own[np.unique(tally.image[own], return_index=True)[1]])
    if not len(firsts) or not tally.positives:
        return 0.0
    # Marks from another model's review lie below this one's depth, so both depths are tried.
    depths = np.array([min(marked.depth, firsts[-1] + 1), firsts[-1] + 1])
    caught = (count(tally.true_alarms, depths) + 1) / (tally.positives + 1)
    implied = float((count(firsts, depths) / caught).max())
    return float(np.clip(implied - len(marked.images), 0, 0.9 * tally.negatives))
