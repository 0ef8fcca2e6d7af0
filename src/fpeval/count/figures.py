"""Everything that is reported of ranked detections at some confs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from msgspec import UNSET, UnsetType

from fpeval.core.records import Interval, Record, records
from fpeval.core.tables import Columns, Floats, Ints
from fpeval.count.metrics import METRICS
from fpeval.count.ranked import RankedDetections, ratio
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

    @property
    def negatives(self) -> int:
        return self.fp + self.tn


class Metrics(Record, frozen=True, kw_only=True, omit_defaults=True):
    """At one conf, which is None where each class is at its own."""

    conf: float | None
    below_floor: bool
    boxes: BoxMetrics | None = None
    images: ImageMetrics

    def figure(self, metric: str) -> float | None:
        return getattr(getattr(self, METRICS[metric].level), metric, None)

    def interval(self, metric: str) -> Interval | None:
        return getattr(getattr(self, METRICS[metric].level), f"{metric}_interval", None) or None


def of_images(
    ranked: RankedDetections, kept: Ints, per_day: float | None, has_boxes: bool
) -> list[ImageMetrics]:
    """A record for each prefix of each target."""
    columns = _flat(image_metrics(ranked, kept))
    columns |= _intervals(ranked, kept, ("fpr",) if has_boxes else ("fpr", "tpr", "ppv"))
    if per_day:
        columns["false_alarms_per_day"] = columns["fpr"] * per_day
        columns["false_alarms_per_day_interval"] = columns["fpr_interval"] * per_day
    return records(ImageMetrics, columns)


def of_boxes(ranked: RankedDetections, kept: Ints, types: Ints) -> list[BoxMetrics]:
    """`types` has the type of each false positive, by detection row."""
    columns = box_metrics(ranked, kept)
    false = ranked.first(ranked.false_boxes, columns["fp"])
    kinds = types.take(ranked.rows.take(false))
    by_type = [ranked.count(false[kinds == kind], kept).ravel() for kind in range(len(FP_TYPES))]
    named = [dict(zip(FP_TYPES, counts, strict=True)) for counts in np.transpose(by_type).tolist()]
    intervals = _intervals(ranked, kept, ("fppi", "recall", "precision"))
    return records(BoxMetrics, _flat(columns) | intervals, fp_types=named)


def _intervals(ranked: RankedDetections, kept: Ints, metrics: Sequence[str]) -> Columns:
    return {
        f"{m}_interval": cluster_sums(ranked, m, kept).interval().reshape(-1, 2) for m in metrics
    }


def _flat(columns: Columns) -> Columns:
    return {key: values.ravel() for key, values in columns.items()}


def box_metrics(ranked: RankedDetections, kept: Ints) -> Columns:
    tp = ranked.count(ranked.hits, kept)
    ignored = ranked.count(ranked.ignored, kept)
    judged = kept - ignored
    fp = judged - tp
    return {
        "tp": tp,
        "fp": fp,
        "fn": ranked.labels - tp,
        "ignored": ignored,
        "precision": ratio(tp, judged),
        "recall": ratio(tp, ranked.labels),
        "f1": ratio(2 * tp, judged + ranked.labels),
        "fppi": fp / ranked.images,
    }


def alarm_metrics(ranked: RankedDetections, kept: Ints) -> Columns:
    """The image-level ROC."""
    tp = ranked.count(ranked.true_alarms, kept)
    fp = ranked.count(ranked.false_alarms, kept)
    return {
        "tp": tp,
        "fp": fp,
        "fpr": ratio(fp, ranked.negatives),
        "tpr": ratio(tp, ranked.positives),
    }


def image_metrics(ranked: RankedDetections, kept: Ints) -> Columns:
    """The image-level 2x2 table and every rate drawn from it."""
    tp, fp, fpr, tpr = alarm_metrics(ranked, kept).values()
    positives = ranked.positives
    negatives = ranked.negatives
    fn = positives - tp
    tn = negatives - fp
    alarms = (tp + fp).astype(float)
    quiet = (tn + fn).astype(float)
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "tp": tp,
            "fp": fp,
            "tn": tn,
            "fn": fn,
            "excluded": np.full(kept.shape, ranked.images - positives - negatives),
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


def observed(ranked: RankedDetections, metric: str, kept: Ints) -> Floats:
    """One of the metrics that a budget can limit."""
    figures = alarm_metrics if METRICS[metric].level == "images" else box_metrics
    return figures(ranked, kept)[metric]
