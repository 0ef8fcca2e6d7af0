"""Review marks on a run, and the false positives that still wait for one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fpeval.core.budget import Budget
from fpeval.core.records import Record
from fpeval.core.tables import MARKED, MARKS, REAL, Bools, Floats, Ints, Marks, Run, concatenate
from fpeval.count.evaluation import Evaluation
from fpeval.count.ranked import RankedDetections, running_sum
from fpeval.join.marks import merged, with_real
from fpeval.match.fp_types import DUPLICATE

# When a conf is chosen, this many boxes below it are what keeps it from being lower.
NEXT_IN_LINE = 20
# Under a limit on FPR only boxes on negatives are in line, so more are looked through.
_BOXES_FOR_EACH_IN_LINE = 10
# A box above this quantile of its class's hits scores like a real object.
LIKE_REAL = 0.25


class ReviewCounts(Record, frozen=True):
    """`pending` false positives decide the result, score like real objects, and have no mark."""

    real: int = 0
    false: int = 0
    unsure: int = 0
    pending: int = 0
    unmatched: int = 0

    @classmethod
    def of(cls, marks: Ints, pending: int, unmatched: int) -> ReviewCounts:
        real, false, unsure = np.bincount(marks, minlength=len(MARKS)).tolist()
        return cls(real, false, unsure, pending, unmatched)


@dataclass(frozen=True, eq=False, repr=False)
class Queue:
    """The top of each class's false positives, by falling score, as rows of the detections."""

    rows: Ints
    # The mark on each, or -1.
    mark: Ints
    # Those that have no mark and could be real, as a duplicate cannot.
    open: Bools
    deciding: Bools
    like_real: Bools

    @property
    def pending(self) -> Bools:
        return self.open & self.deciding & self.like_real


def like_real_above(ranked: RankedDetections) -> Floats:
    """That quantile of each target's hits' scores, which are already in order."""
    scores = np.append(ranked.score.take(ranked.hits), 0)
    hits = ranked.total(ranked.hits)
    place = ranked.earlier(ranked.hits) + (1 - LIKE_REAL) * (hits - 1)
    quantile = np.interp(place, np.arange(len(scores)), scores).astype(np.float32)
    return np.where(hits > 0, quantile, np.float32(np.inf))


def queue(
    result: Evaluation,
    ranked: RankedDetections,
    conf: ArrayLike,
    budget: Budget,
    *,
    chosen: bool,
    more: int = 0,
) -> Queue:
    """For each class, every box that decides the result at its `conf`, and `more` below those."""
    like_real = like_real_above(ranked)
    kept = ranked.kept(conf)
    above = ranked.kept(np.minimum(conf, like_real)) if chosen else kept
    in_line = NEXT_IN_LINE if chosen else 0
    spare = more + _BOXES_FOR_EACH_IN_LINE * in_line if more else 0
    ranks = ranked.first(ranked.false_boxes, ranked.count(ranked.false_boxes, above) + spare)
    rows = ranked.rows[ranks]
    own = ranked.target_at(ranks)
    relevant = np.ones(len(ranks), bool)
    if set(budget.limits) & {"fpr", "fppi", "precision"} == {"fpr"}:
        relevant = ranked.on_negatives(ranks)
    place = ranks - ranked.edges[own]
    passed = running_sum(relevant & (place >= kept.ravel()[own]))
    next_in_line = passed[1:] - passed[own.searchsorted(own)] <= in_line
    mark = result.mark_of(rows)
    could_be_real = result.types_of(rows).type[rows] != DUPLICATE
    return Queue(
        rows,
        mark,
        open=(mark < 0) & could_be_real,
        deciding=relevant & ((place < above.ravel()[own]) | next_in_line),
        like_real=ranked.score[ranks] > like_real.ravel()[own],
    )


def counts(run: Run, pending: int) -> ReviewCounts:
    if run.review is None:
        return ReviewCounts(pending=pending)
    return ReviewCounts.of(run.review.marks.mark, pending, run.review.unmatched)


def evened(results: Sequence[Evaluation]) -> list[Evaluation] | None:
    """The runs as they would be if every box that a review has yet to reach were real.

    A review of one model clears only its boxes. It reaches, in each class that has a real mark, as
    far as boxes score like real objects, or down to the lowest that was marked.
    """
    first = results[0]
    assumed = []
    if first.run.review is None:
        return None
    real = first.run.review.marks.take(first.run.review.marks.mark == REAL)
    for name, cls in zip(first.names, first.run.classes, strict=True):
        if cls not in real.cls:
            continue
        for result in results:
            ranked = result.ranked(name)
            absorbed = result.matches.found_by[
                (result.dataset.labels.kind == MARKED) & (result.dataset.labels.cls == cls)
            ]
            scores = result.detections.score[absorbed[absorbed >= 0]]
            lowest = min(
                float(like_real_above(ranked)), np.median(scores) if len(scores) else np.inf
            )
            own = queue(result, ranked, min(lowest, 1), Budget(), chosen=False)
            boxes = result.detections.take(own.rows[own.open])
            assumed.append(
                Marks(
                    image=boxes.image,
                    cls=boxes.cls,
                    ltwh=boxes.ltwh,
                    mark=np.full(len(boxes), REAL),
                )
            )
    if not sum(map(len, assumed)):
        return None
    marks = merged(concatenate(assumed), first.dataset.labels, first.settings["match_iou"])
    return [Evaluation(with_real(result.run, marks), result.settings) for result in results]
