"""Everything that is reported of a tally at some confs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from msgspec import UNSET, UnsetType

from fpeval.core.records import Interval, Record, records
from fpeval.core.tables import Columns, Ints
from fpeval.count.bounds import evidence_at
from fpeval.count.rates import box_metrics, image_counts, image_metrics
from fpeval.count.tally import Place, count
from fpeval.match.fp_types import FP_TYPES
from fpeval.match.greedy import FP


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
    places: Sequence[Place], per_day: float | None, has_boxes: bool
) -> list[ImageMetrics]:
    """A record for each prefix of each place."""
    columns = image_metrics(**_joined([image_counts(*place) for place in places]))
    columns |= _intervals(places, ("fpr",) if has_boxes else ("fpr", "tpr", "ppv"))
    if per_day:
        columns["false_alarms_per_day"] = columns["fpr"] * per_day
        columns["false_alarms_per_day_interval"] = columns["fpr_interval"] * per_day
    return records(ImageMetrics, columns)


def of_boxes(places: Sequence[Place], types: Ints) -> list[BoxMetrics]:
    """`types` has the type of each false positive, by detection row."""
    columns = _joined([box_metrics(*place) for place in places])
    columns |= _intervals(places, ("fppi", "recall", "precision"))
    by_type = []
    for tally, kept in places:
        false = np.flatnonzero(tally.status[: kept.max(initial=0)] == FP)
        kinds = types.take(tally.rows.take(false))
        by_type += [np.bincount(kinds[:n], minlength=len(FP_TYPES)) for n in count(false, kept)]
    named = [dict(zip(FP_TYPES, counts.tolist(), strict=True)) for counts in by_type]
    return records(BoxMetrics, columns, fp_types=named)


def _intervals(places: Sequence[Place], metrics: Sequence[str]) -> Columns:
    """Bounds are computed for all places at once: with many classes, each call costs most."""
    return {f"{metric}_interval": evidence_at(places, metric).interval() for metric in metrics}


def _joined(parts: list[Columns]) -> Columns:
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
