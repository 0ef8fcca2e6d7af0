"""Everything that is reported of a tally at some confs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from msgspec import UNSET, UnsetType

from fpeval.core.records import Interval, Record, records
from fpeval.core.tables import Columns, Floats, Ints
from fpeval.count.ranked import ratio
from fpeval.count.tallies import Counted
from fpeval.count.uncertainty.cluster_sums import cluster_sums
from fpeval.match.fp_types import FP_TYPES


class BoxMetrics(Record, frozen=True):
    tp: int
    fp: int
    fn: int
    ignored: int
    precision: float | None
    recall: float | None
    f1: float | None
    fppi: float
    fppi_interval: Interval
    recall_interval: Interval | None
    precision_interval: Interval | None
    fp_types: dict[str, int]


class ImageMetrics(Record, frozen=True, rename={"for_": "for"}):
    """The last four are set only with a number of negatives a day, or where there are no boxes."""

    tp: int
    fp: int
    tn: int
    fn: int
    excluded: int
    fpr: float | None
    tpr: float | None
    tnr: float | None
    ppv: float | None
    npv: float | None
    fnr: float | None
    fdr: float | None
    for_: float | None
    accuracy: float | None
    f1: float | None
    mcc: float | None
    youden: float | None
    markedness: float | None
    fpr_interval: Interval | None
    false_alarms_per_day: float | UnsetType | None = UNSET
    false_alarms_per_day_interval: Interval | UnsetType | None = UNSET
    tpr_interval: Interval | UnsetType | None = UNSET
    ppv_interval: Interval | UnsetType | None = UNSET


class Metrics(Record, frozen=True, kw_only=True, omit_defaults=True):
    """At one conf, which is None where each class is at its own."""

    conf: float | None
    below_floor: bool
    boxes: BoxMetrics | None = None
    images: ImageMetrics


def of_images(
    tally: Counted, kept: Ints, per_day: float | None, has_boxes: bool
) -> list[ImageMetrics]:
    """A record for each prefix of each target."""
    columns = _flat(image_metrics(tally, kept))
    columns |= _intervals(tally, kept, ("fpr",) if has_boxes else ("fpr", "tpr", "ppv"))
    if per_day:
        columns["false_alarms_per_day"] = columns["fpr"] * per_day
        columns["false_alarms_per_day_interval"] = columns["fpr_interval"] * per_day
    return records(ImageMetrics, columns)


def of_boxes(tally: Counted, kept: Ints, types: Ints) -> list[BoxMetrics]:
    """`types` has the type of each false positive, by detection row."""
    columns = box_metrics(tally, kept)
    false = tally.first(tally.false_boxes, columns["fp"])
    kinds = types.take(tally.rows.take(false))
    by_type = [tally.count(false[kinds == kind], kept).ravel() for kind in range(len(FP_TYPES))]
    named = [dict(zip(FP_TYPES, counts, strict=True)) for counts in np.transpose(by_type).tolist()]
    intervals = _intervals(tally, kept, ("fppi", "recall", "precision"))
    return records(BoxMetrics, _flat(columns) | intervals, fp_types=named)


def _intervals(tally: Counted, kept: Ints, metrics: Sequence[str]) -> Columns:
    return {
        f"{m}_interval": cluster_sums(tally, m, kept).interval().reshape(-1, 2) for m in metrics
    }


def _flat(columns: Columns) -> Columns:
    return {key: values.ravel() for key, values in columns.items()}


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
