"""One-number summaries of the curves: AP, ROC AUC, log-average miss rate and FROC."""

from __future__ import annotations

from typing import Final

import numpy as np

from fpeval.core.tables import Array, Columns, Floats, Ints, opens_run
from fpeval.count.ranked import ratio
from fpeval.count.tallies import Counted

# COCO's recall points are the multiples of this, as floating point rounds them.
RECALL_STEP, RECALL_POINTS = 0.01, 101
MAP_IOUS = np.linspace(0.5, 0.95, 10)
LAMR_FPPI = np.logspace(-2, 0, 9)
FROC_FPPI = 2.0 ** np.arange(-3, 4)
_SIDES: Final = ("left", "right")


def average_precision(tally: Counted, tp: Array, fp: Array, labels: Array) -> Floats:
    """COCO's 101-point AP, as (targets, samples), from the (hits, samples) counts at each hit."""
    target = tally.target_at(tally.hits)
    firsts = np.flatnonzero(opens_run(target))
    envelope = np.divide(tp, np.maximum(tp + fp, 1), dtype=float)
    accumulate(np.maximum, envelope[::-1], target[::-1])

    # Each hit's precision stands for the recall points that it is the first to reach.
    recall = tp / np.maximum(labels, 1.0)[target]
    reached = np.rint(recall / RECALL_STEP)
    reached += reached * RECALL_STEP <= recall
    points = np.empty_like(reached)
    np.subtract(reached[1:], reached[:-1], out=points[1:])
    points[firsts] = reached[firsts]
    sums = np.zeros(labels.shape)
    sums[target[firsts]] = np.add.reduceat(envelope * points, firsts)
    return np.where(labels > 0, sums / RECALL_POINTS, np.nan)


def ap(tally: Counted) -> Floats:
    hits, start = tally.hits, tally.edges[tally.target_at(tally.hits)]
    tp = np.arange(1, len(hits) + 1) - hits.searchsorted(start)
    ignored = tally.ignored.searchsorted(hits) - tally.ignored.searchsorted(start)
    fp = hits + 1 - start - tp - ignored
    labels = np.reshape(tally.labels, (-1, 1))
    return average_precision(tally, tp[:, None], fp[:, None], labels).ravel()


def roc_auc(tally: Counted) -> Floats:
    """The chance that a positive image outscores a negative. Images with no detection tie last."""
    true, false = tally.true_alarms, tally.false_alarms
    above, through = (false.searchsorted(tally.tied(true, side)) for side in _SIDES)
    alarms = tally.total(true)
    ahead = tally.sum_first(true, above + through, alarms) - 2 * alarms * tally.earlier(false)
    quiet = (tally.positives - alarms) * (tally.total(false) + tally.negatives)
    return 1 - ratio(ahead + quiet, 2 * tally.positives * tally.negatives).ravel()


def recall_at_fppi(tally: Counted, fppi: Floats) -> Floats:
    """As (rates, targets)."""
    kept = tally.most_within(tally.false_boxes, fppi * tally.images)
    return np.atleast_2d(ratio(tally.count(tally.hits, kept), tally.labels)).T


def log_average_miss_rate(recalls: Floats) -> Floats:
    """The geometric mean of the miss rates, along the first axis."""
    return np.asarray(np.prod(1 - recalls, axis=0) ** (1 / len(recalls)))


def mean_of_defined(values: Array) -> Floats:
    """The mean along the first axis, leaving out NaN: classes with no labels."""
    return ratio(np.nansum(values, axis=0), np.sum(~np.isnan(values), axis=0))


def summarise(tally: Counted) -> Columns:
    """All but AP, whose overall figure is a mean over classes and not the pooled curve's."""
    return {
        "roc_auc": roc_auc(tally),
        "lamr": log_average_miss_rate(recall_at_fppi(tally, LAMR_FPPI)),
        "froc": recall_at_fppi(tally, FROC_FPPI).mean(axis=0),
    }


def accumulate(combine: np.ufunc, rows: Array, run: Ints | None = None) -> None:
    """`combine.accumulate(rows)` in place, starting afresh wherever `run` changes.

    NumPy's own takes one column at a time, and holds the GIL. This is Brent and Kung's scan: the
    odd rows take in the row before, are accumulated, and hand on to the row after.
    """

    def take_in_previous(first: int) -> None:
        own, previous = slice(first, None, 2), slice(first - 1, -1, 2)
        same = True if run is None else (run[own] == run[previous])[:, None]
        combine(rows[own], rows[previous], out=rows[own], where=same)

    if len(rows) > 1:
        take_in_previous(1)
        accumulate(combine, rows[1::2], None if run is None else run[1::2])
        take_in_previous(2)
