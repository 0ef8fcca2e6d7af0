"""Which false positives are new, fixed or shared between two runs, and which objects changed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fpeval.analysis import rows as listings
from fpeval.core.overlap import BoxOverlap
from fpeval.core.records import Record, records
from fpeval.core.tables import Columns, Ints, Labels, objects
from fpeval.count.evaluation import Evaluation
from fpeval.count.ranked import Prefixes, RankedDetections
from fpeval.count.uncertainty.design_effect import design_effect
from fpeval.decide.paired_bootstrap import mcnemar
from fpeval.match.greedy import TP, match

# Two runs' boxes are the same one at the usual IoU of a match.
SAME_BOX_IOU = 0.5


class AlarmChanges(Record, frozen=True):
    """The negative images that alarm in one run or both, with McNemar's exact test."""

    new: int
    fixed: int
    shared: int
    mcnemar_p: float | None


class ChangeCounts(Record, frozen=True, rename={"name": "class"}):
    run: str
    name: str | None
    false_positives: dict[str, int]
    objects: dict[str, int]
    false_alarms: AlarmChanges


@dataclass(frozen=True, eq=False, repr=False)
class Changes:
    """`new` and `shared` are the candidate's detection rows, `fixed` the baseline's; `lost` and
    `gained` are label rows.
    """

    baseline: Evaluation
    candidate: Evaluation
    new: Ints
    shared: Ints
    fixed: Ints
    lost: Ints
    gained: Ints

    @classmethod
    def between(
        cls,
        baseline: Evaluation,
        before: RankedDetections,
        candidate: Evaluation,
        after: RankedDetections,
    ) -> Changes:
        """`before` and `after` hold the kept detections."""
        old_rows, new_rows = (np.sort(kept.rows[kept.false_boxes]) for kept in (before, after))
        old = baseline.detections.take(old_rows)
        new = candidate.detections.take(new_rows)
        as_labels = Labels(
            image=old.image, cls=old.cls, ltwh=old.ltwh, kind=np.zeros(len(old), np.int8)
        )
        pairs = match(new, as_labels, BoxOverlap(new, as_labels), SAME_BOX_IOU)
        missed_before = listings.missed_rows(baseline, before)
        missed_after = listings.missed_rows(candidate, after)
        return cls(
            baseline,
            candidate,
            new=_by_score(candidate, new_rows[pairs.status != TP]),
            shared=_by_score(candidate, new_rows[pairs.status == TP]),
            fixed=_by_score(baseline, old_rows[pairs.found_by < 0]),
            lost=np.setdiff1d(missed_after, missed_before),
            gained=np.setdiff1d(missed_before, missed_after),
        )

    def counts(self) -> dict[str, Ints]:
        """Each kind of change, by class."""
        candidate = self.candidate.detections.cls
        labels = self.baseline.dataset.labels.cls
        classes = {
            "new": candidate[self.new],
            "fixed": self.baseline.detections.cls[self.fixed],
            "shared": candidate[self.shared],
            "lost": labels[self.lost],
            "gained": labels[self.gained],
        }
        count = len(self.baseline.dataset.names)
        return {kind: np.bincount(cls, minlength=count) for kind, cls in classes.items()}

    def columns(self) -> Columns:
        parts = {
            "new": listings.false_positives(self.candidate, self.new),
            "fixed": listings.false_positives(self.baseline, self.fixed),
            "shared": listings.false_positives(self.candidate, self.shared),
            "lost": listings.labels(self.baseline, self.lost),
            "gained": listings.labels(self.baseline, self.gained),
        }
        sizes = [len(part["image"]) for part in parts.values()]
        columns = {"change": objects(list(parts)).repeat(sizes)}
        for key, like in parts["new"].items():
            blank = "" if like.dtype == object else np.nan
            filled = zip(parts.values(), sizes, strict=True)
            columns[key] = np.concatenate(
                [p.get(key, np.full(n, blank, like.dtype)) for p, n in filled]
            )
        return columns


def alarm_changes(before: Prefixes, after: Prefixes) -> list[AlarmChanges]:
    """For each target."""
    ranked = before.ranked
    independent = np.bool_(not before.ranked.groups.clustered)
    alarms = []
    for _, own, kept in (before, after):
        ranks = own.first(own.false_alarms, own.count(own.false_alarms, kept))
        alarms.append(own.cell_at(ranks))
        # The test takes images to be independent.
        independent &= design_effect(own, "fpr", kept) == 1
    old, new, shared = (
        np.bincount(cells // ranked.images, minlength=ranked.targets)
        for cells in (*alarms, np.intersect1d(alarms[0], alarms[1], assume_unique=True))
    )
    testable = np.ravel(independent & (ranked.negatives > 0))
    p_value = np.where(testable, mcnemar(old - shared, new - shared), np.nan)
    return records(
        AlarmChanges,
        {"new": new - shared, "fixed": old - shared, "shared": shared},
        mcnemar_p=p_value,
    )


def _by_score(result: Evaluation, rows: Ints) -> Ints:
    return rows[np.argsort(-result.detections.score[rows], kind="stable")]
