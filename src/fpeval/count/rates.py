"""Box-level and image-level metrics at any prefixes of a tally. Undefined rates are NaN."""

from __future__ import annotations

import numpy as np

from fpeval.core.tables import Columns, Floats, Ints
from fpeval.count.ranked import ratio
from fpeval.count.tallies import Counted


def box_metrics(tally: Counted, kept: Ints) -> Columns:
    tp, ignored = tally.count(tally.hits, kept), tally.count(tally.ignored, kept)
    judged = kept - ignored
    fp = judged - tp
    return {
        "tp": tp,
        "fp": fp,
        "fn": tally.labels - tp,
        "ignored": ignored,
        "precision": ratio(tp, judged),
        "recall": ratio(tp, tally.labels),
        "f1": ratio(2 * tp, judged + tally.labels),
        "fppi": fp / tally.images,
    }


def alarm_metrics(tally: Counted, kept: Ints) -> Columns:
    """The image-level ROC."""
    tp, fp = tally.count(tally.true_alarms, kept), tally.count(tally.false_alarms, kept)
    return {
        "tp": tp,
        "fp": fp,
        "fpr": ratio(fp, tally.negatives),
        "tpr": ratio(tp, tally.positives),
    }


def image_metrics(tally: Counted, kept: Ints) -> Columns:
    """The image-level 2x2 table and every rate drawn from it."""
    tp, fp, fpr, tpr = alarm_metrics(tally, kept).values()
    positives, negatives = tally.positives, tally.negatives
    fn, tn = positives - tp, negatives - fp
    alarms, quiet = (tp + fp).astype(float), (tn + fn).astype(float)
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "tp": tp,
            "fp": fp,
            "tn": tn,
            "fn": fn,
            "excluded": np.full(kept.shape, tally.images - positives - negatives),
            "fpr": fpr,
            "tpr": tpr,
            "tnr": tn / negatives,
            "ppv": tp / alarms,
            "npv": tn / quiet,
            "fnr": fn / positives,
            "fdr": fp / alarms,
            "for_": fn / quiet,
            "accuracy": (tp + tn) / (positives + negatives),
            "f1": 2 * tp / (alarms + positives),
            "mcc": (1.0 * tp * tn - 1.0 * fp * fn)
            / np.sqrt(alarms * quiet * positives * negatives),
            "youden": tpr - fpr,
            "markedness": tp / alarms - fn / quiet,
        }


def observed(tally: Counted, metric: str, kept: Ints) -> Floats:
    """One of the metrics that a budget can limit."""
    return (alarm_metrics if metric == "fpr" else box_metrics)(tally, kept)[metric]
