"""Review marks against each other, against labels, and against detections."""

from __future__ import annotations

import numpy as np

from fpeval.core.tables import ORDINARY, REAL, Boxes, Ints, Labels, Marks
from fpeval.match.overlap import BoxOverlap
from fpeval.match.pairs import nearby_pairs


def overlapping(boxes: Boxes, others: Boxes, min_iou: float) -> tuple[Ints, Ints]:
    """Every pair of one image and class whose boxes overlap that much."""
    overlap, pairs = BoxOverlap(boxes, others), [np.zeros((2, 0), np.int64)]
    for rows, other_rows in nearby_pairs(boxes, others, same_class=True, min_iou=min_iou):
        pairs.append(np.stack([rows, other_rows])[:, overlap(rows, other_rows) >= min_iou])
    first, second = np.hstack(pairs)
    return first, second


def merged(marks: Marks, labels: Labels, min_iou: float) -> Marks:
    """Of the marks on one object, the last stands. An object with a label needs no mark."""
    keep = np.ones(len(marks), bool)
    earlier, later = overlapping(marks, marks, min_iou)
    for last, first in sorted(zip(later.tolist(), earlier.tolist(), strict=True), reverse=True):
        if first < last and keep[last]:
            keep[first] = False
    labelled = overlapping(marks, labels.take(labels.kind == ORDINARY), min_iou)[0]
    keep[labelled[marks.mark[labelled] == REAL]] = False
    return marks.take(keep)


def mark_of(boxes: Boxes, marks: Marks, min_iou: float) -> Ints:
    """The mark that each box lies on, or -1."""
    rows, mark_rows = overlapping(boxes, marks, min_iou)
    found = np.full(len(boxes), -1, np.int8)
    found[rows] = marks.mark[mark_rows]
    return found
