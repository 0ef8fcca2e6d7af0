"""One-number summaries of the curves: AP, ROC AUC, log-average miss rate, FROC and oLRP."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from msgspec import UNSET, UnsetType

from fpeval.core.options import ScoringOptions
from fpeval.core.overlap import BoxOverlap
from fpeval.core.records import Record
from fpeval.core.tables import Array, Columns, Floats, Ints, Run, opens_run
from fpeval.count.ranked import RankedDetections, ratio, running_sum
from fpeval.count.ranking import Rankings
from fpeval.count.scan import accumulate
from fpeval.match.greedy import Matches

# COCO's recall points are the multiples of this, as floating point rounds them.
RECALL_STEP = 0.01
RECALL_POINTS = 101
MAP_IOUS = np.linspace(0.5, 0.95, 10)
# The reference points of the Caltech benchmark's miss rate, and of LUNA16's FROC score.
LAMR_FPPI = np.logspace(-2, 0, 9)
FROC_FPPI = 2.0 ** np.arange(-3, 4)


class Summary(Record, frozen=True, kw_only=True):
    ap: float | None
    map: float | UnsetType | None = UNSET
    roc_auc: float | None
    lamr: float | None
    froc: float | None
    olrp: float | None


class Matched(Protocol):
    """A run that has been matched and ranked, as an `Evaluation` is."""

    @property
    def run(self) -> Run: ...
    @property
    def settings(self) -> ScoringOptions: ...
    @property
    def matches(self) -> Matches: ...
    @property
    def overlap(self) -> BoxOverlap: ...
    @property
    def by_class(self) -> RankedDetections: ...
    def ranked(self) -> RankedDetections: ...
    def ranked_at(self, iou: float) -> Rankings: ...


def averaged_summaries(matched: Matched) -> Columns:
    """For each class, those whose overall value is the mean over the classes."""
    columns = {"ap": ap(matched.by_class)}
    if matched.settings["map"]:
        columns["map"] = np.mean([ap(matched.ranked_at(iou).by_class) for iou in MAP_IOUS], axis=0)
    return columns | {"olrp": optimal_lrp(matched)}


def pooled_summaries(ranked: RankedDetections) -> Columns:
    """For each target, those whose overall value is that of the pooled curve."""
    return {"roc_auc": roc_auc(ranked), "lamr": lamr(ranked), "froc": froc(ranked)}


def summary_rows(columns: Columns, *, has_boxes: bool) -> list[dict[str, float]]:
    """A dict for each target. Without boxes, only images can be ranked."""
    names = [name for name in Summary.__struct_fields__ if name in columns]
    table = np.transpose([np.ravel(columns[name]) for name in names])
    if not has_boxes:
        table[:, np.array(names) != "roc_auc"] = np.nan
    return [dict(zip(names, row, strict=True)) for row in table.tolist()]


def average_precision(ranked: RankedDetections, tp: Array, fp: Array, labels: Array) -> Floats:
    """COCO's 101-point AP, as (targets, samples), from the (hits, samples) counts at each hit."""
    target = ranked.target_at(ranked.hits)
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


def ap(ranked: RankedDetections) -> Floats:
    tp, fp = _counts_at_hits(ranked)
    labels = np.reshape(ranked.labels, (-1, 1))
    return average_precision(ranked, tp[:, None], fp[:, None], labels).ravel()


def _counts_at_hits(ranked: RankedDetections) -> tuple[Ints, Ints]:
    """The true and the false positives of each hit's target, down to that hit."""
    hits = ranked.hits
    start = ranked.edges[ranked.target_at(hits)]
    tp = np.arange(1, len(hits) + 1) - hits.searchsorted(start)
    ignored = ranked.ignored.searchsorted(hits) - ranked.ignored.searchsorted(start)
    return tp, hits + 1 - start - tp - ignored


def roc_auc(ranked: RankedDetections) -> Floats:
    """The chance that a positive image outscores a negative. Images with no detection tie last."""
    true = ranked.true_alarms
    false = ranked.false_alarms
    alarms = ranked.total(true)
    # Pairs are counted in halves: two for a negative above a positive, and one for a tie.
    above = false.searchsorted(ranked.tied(true, "left"))
    above_or_tied = false.searchsorted(ranked.tied(true, "right"))
    of_other_targets = 2 * alarms * ranked.earlier(false)
    lost_by_alarms = ranked.sum_first(true, above + above_or_tied, alarms) - of_other_targets
    lost_by_quiet = (ranked.positives - alarms) * (ranked.total(false) + ranked.negatives)
    return (
        1 - ratio(lost_by_alarms + lost_by_quiet, 2 * ranked.positives * ranked.negatives).ravel()
    )


def lamr(ranked: RankedDetections) -> Floats:
    return log_average_miss_rate(recall_at_fppi(ranked, LAMR_FPPI))


def froc(ranked: RankedDetections) -> Floats:
    return np.asarray(recall_at_fppi(ranked, FROC_FPPI).mean(axis=0))


def optimal_lrp(matched: Matched) -> Floats:
    """Each class's least error of localisation, recall and precision (Oksuz et al., 2018).

    Only a hit can lower it, so it is least at the end of some hit's run of equal scores, or else
    where nothing is kept, and it is 1.
    """
    ranked = matched.by_class
    target = ranked.target_at(ranked.hits)
    start = ranked.edges[target]
    end = ranked.tied(ranked.hits, "right")
    first_hit = ranked.hits.searchsorted(start)
    last_hit = ranked.hits.searchsorted(end)
    ignored = ranked.ignored.searchsorted(end) - ranked.ignored.searchsorted(start)
    tp = last_hit - first_hit
    fp = end - start - tp - ignored
    labels = ranked.labels.ravel()
    fn = labels[target] - tp
    looseness = running_sum(_looseness(matched, ranked.rows[ranked.hits]))
    lrp = (looseness[last_hit] - looseness[first_hit] + fp + fn) / (labels[target] + fp)
    least = np.where(labels > 0, 1.0, np.nan)
    np.minimum.at(least, target, lrp)
    return least


def _looseness(matched: Matched, hits: Ints) -> Floats:
    """From 0 for a perfect hit, to 1 for one at the very IoU of a match."""
    found_by = matched.matches.found_by
    found = np.flatnonzero(found_by >= 0)
    label_of = np.zeros(len(matched.run.detections), np.int32)
    label_of[found_by[found]] = found
    ious = matched.overlap(hits, label_of[hits])
    room = 1 - matched.settings["match_iou"]
    return np.clip((1 - ious) / room, 0, 1) if room else np.zeros(len(hits))


def recall_at_fppi(ranked: RankedDetections, fppi: Floats) -> Floats:
    """As (rates, targets)."""
    kept = ranked.most_within(ranked.false_boxes, fppi * ranked.images)
    return np.atleast_2d(ratio(ranked.count(ranked.hits, kept), ranked.labels)).T


def log_average_miss_rate(recalls: Floats) -> Floats:
    """The geometric mean of the miss rates, along the first axis."""
    return np.asarray(np.prod(1 - recalls, axis=0) ** (1 / len(recalls)))


def mean_of_defined(values: Array) -> Floats:
    """The mean along the first axis, leaving out NaN: classes with no labels."""
    return ratio(np.nansum(values, axis=0), np.sum(~np.isnan(values), axis=0))
