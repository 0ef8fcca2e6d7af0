"""Review marks on a run, and the false positives that still wait for one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fpeval.core.settings import Budget, Options
from fpeval.core.tables import MARKED, REAL, Marks, Run, concatenate
from fpeval.count.evaluation import Evaluation
from fpeval.count.ranked import running_sum
from fpeval.count.review import Queue, ReviewCounts, like_real_above
from fpeval.count.tallies import Counted
from fpeval.match.fp_types import DUPLICATE
from fpeval.match.marks import merged

# When a conf is chosen, this many boxes below it are what keeps it from being lower.
NEXT_IN_LINE = 20


def reviewed(run: Run, options: Options) -> Run:
    if options.review is None:
        return run
    from fpeval.join.review import marks_on, with_real
    from fpeval.read.review import read_marks

    review = marks_on(read_marks(Path(options.review), video=False), run)
    marks = merged(review.marks, run.dataset.labels, options.match_iou)
    return replace(with_real(run, marks), review=replace(review, marks=marks))


def unreviewed(run: Run) -> Run:
    labels = run.dataset.labels
    dataset = replace(run.dataset, labels=labels.take(labels.kind != MARKED))
    return replace(run, dataset=dataset, review=None)


def queue(
    result: Evaluation,
    tally: Counted,
    conf: ArrayLike,
    budget: Budget,
    *,
    chosen: bool,
    more: int = 0,
) -> Queue:
    """For each class, every box that decides the result at its `conf`, and `more` below those."""
    like_real, kept = like_real_above(tally), tally.kept(conf)
    above = tally.kept(np.minimum(conf, like_real)) if chosen else kept
    spare = more + 10 * NEXT_IN_LINE * (chosen and more > 0)
    ranks = tally.first(tally.false_boxes, tally.count(tally.false_boxes, above) + spare)
    rows, own, relevant = tally.rows[ranks], tally.target_at(ranks), np.ones(len(ranks), bool)
    if set(budget.limits) & {"fpr", "fppi", "precision"} == {"fpr"}:
        relevant = tally.on_negatives(ranks)
    place = ranks - tally.edges[own]
    passed = running_sum(relevant & (place >= kept.ravel()[own]))
    next_in_line = passed[1:] - passed[own.searchsorted(own)] <= NEXT_IN_LINE * chosen
    mark = result.mark_of(rows)
    could_be_real = result.types_of(rows).type[rows] != DUPLICATE
    return Queue(
        rows,
        mark,
        open=(mark < 0) & could_be_real,
        deciding=relevant & ((place < above.ravel()[own]) | next_in_line),
        like_real=tally.score[ranks] > like_real.ravel()[own],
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
    from fpeval.join.review import with_real

    first, assumed = results[0], []
    if first.run.review is None:
        return None
    real = first.run.review.marks.take(first.run.review.marks.mark == REAL)
    for name, cls in zip(first.names, first.run.classes, strict=True):
        if cls not in real.cls:
            continue
        for result in results:
            tally = result.tally(name)
            absorbed = result.matches.found_by[
                (result.dataset.labels.kind == MARKED) & (result.dataset.labels.cls == cls)
            ]
            scores = result.detections.score[absorbed[absorbed >= 0]]
            lowest = min(
                float(like_real_above(tally)), np.median(scores) if len(scores) else np.inf
            )
            own = queue(result, tally, min(lowest, 1), Budget(), chosen=False)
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
    marks = merged(concatenate(assumed), first.dataset.labels, first.settings.match_iou)
    return [Evaluation(with_real(result.run, marks), result.settings) for result in results]
