"""One-number summaries of the curves: AP, ROC AUC, log-average miss rate and FROC."""

from __future__ import annotations

import numpy as np

from fpeval.core.tables import Array, Floats
from fpeval.count.tally import Tally, count, ratio

RECALL_POINTS = np.linspace(0, 1, 101)
MAP_IOUS = np.linspace(0.5, 0.95, 10)
LAMR_FPPI = np.logspace(-2, 0, 9)
FROC_FPPI = 2.0 ** np.arange(-3, 4)
_FPPI = np.sort(np.concatenate([LAMR_FPPI, FROC_FPPI]))


def average_precision(tp: Array, fp: Array, labels: Array) -> Floats:
    """COCO's 101-point AP for each row of `tp` and `fp`, the (samples, hits) counts at each hit."""
    samples, hits = tp.shape
    if not hits:
        return ratio(np.zeros(samples), labels)
    # Each row gets a last column of no precision, for the recalls that it never reaches.
    precision = np.zeros((samples, hits + 1))
    np.divide(tp, np.maximum(tp + fp, 1), out=precision[:, :-1], dtype=np.float64)
    recall = np.full((samples, hits + 1), 1.5)
    np.divide(tp, np.maximum(labels, 1)[:, None], out=recall[:, :-1], dtype=np.float64)
    # Shifting the rows apart lets one search serve them all.
    shift = 2.0 * np.arange(samples)[:, None]
    recall += shift
    reached = recall.ravel().searchsorted((RECALL_POINTS + shift).ravel())
    peaks = np.maximum.reduceat(precision.ravel(), reached).reshape(samples, -1)
    envelope = np.maximum.accumulate(peaks[:, ::-1], axis=1)
    return np.where(labels > 0, envelope.mean(axis=1), np.nan)


def ap(tally: Tally) -> float:
    tp = np.arange(1, len(tally.hits) + 1)
    fp = tally.hits + 1 - tp - count(tally.ignored, tally.hits)
    return float(average_precision(tp[None], fp[None], np.array([tally.labels]))[0])


def roc_auc(tally: Tally) -> float:
    """The chance that a positive image outscores a negative. Images with no detection tie last."""
    positive, negative = -tally.score[tally.true_alarms], -tally.score[tally.false_alarms]
    ahead = negative.searchsorted(positive, "left") + negative.searchsorted(positive, "right")
    quiet = (tally.positives - len(positive)) * (len(negative) + tally.negatives)
    return float(1 - ratio(ahead.sum() + quiet, 2 * tally.positives * tally.negatives))


def recall_at_fppi(tally: Tally, fppi: Floats) -> Floats:
    allowed = fppi * tally.images
    kept = tally.most_within(tally.first_false_boxes(int(allowed.max()) + 2), allowed)
    return ratio(count(tally.hits, kept), tally.labels)


def log_average_miss_rate(recalls: Floats) -> Floats:
    """The geometric mean of the miss rates, along the first axis."""
    return np.asarray(np.prod(1 - recalls, axis=0) ** (1 / len(recalls)))


def mean_of_defined(values: Array) -> Floats:
    """The mean along the first axis, leaving out NaN: classes with no labels."""
    return ratio(np.nansum(values, axis=0), np.sum(~np.isnan(values), axis=0))


def summarise(tally: Tally) -> dict[str, float]:
    """All but AP, whose overall figure is a mean over classes and not the pooled curve's."""
    recalls = dict(zip(_FPPI, recall_at_fppi(tally, _FPPI), strict=True))
    return {
        "roc_auc": roc_auc(tally),
        "lamr": float(log_average_miss_rate(np.array([recalls[fppi] for fppi in LAMR_FPPI]))),
        "froc": float(np.mean([recalls[fppi] for fppi in FROC_FPPI])),
    }
