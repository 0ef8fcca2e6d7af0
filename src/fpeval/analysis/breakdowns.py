"""Where the false positives come from. Each function takes the kept detections."""

from __future__ import annotations

import numpy as np

from fpeval.core.overlap import BoxOverlap
from fpeval.core.records import Interval, Record, records
from fpeval.core.tables import ORDINARY, Columns, Detections, Floats, Groups, Ints, Labels
from fpeval.count.figures import alarm_metrics, box_metrics
from fpeval.count.ranked import RankedDetections, ratio
from fpeval.count.uncertainty.cluster_sums import cluster_sums
from fpeval.match.fp_types import WRONG_CLASS, Diagnosis

NO_CLASS = -1
MOST_SLICES = 50
CALIBRATION_EDGES = np.linspace(0, 1, 11)
# A spot is boxes that would match each other, in so many of a camera's frames and this share of
# them. The lists are as long as a reader will go through.
SPOT_IOU = 0.5
SPOT_FRAMES = 3
SPOT_SHARE = 0.05
MOST_SPOTS = 20
# COCO's limits of small and of medium boxes.
_SMALL_AREA = 32**2
_MEDIUM_AREA = 96**2
# The grid has three axes, so its lines may cut a spot into this many parts.
_PARTS_OF_A_SPOT = 8


class Slice(Record, frozen=True):
    value: str
    images: int
    negatives: int
    tp: int
    fp: int
    fn: int
    fppi: float
    recall: float | None
    false_alarms: int
    fpr: float | None
    fppi_interval: Interval
    fpr_interval: Interval | None
    recall_interval: Interval | None


class Spot(Record, frozen=True):
    camera: str
    frames: int
    of_frames: int
    false_positives_saved: int
    false_alarms_saved: int
    true_positives_lost: int


def confusion(
    kept: RankedDetections,
    detections: Detections,
    labels: Labels,
    diagnosis: Diagnosis,
    missed: Ints,
) -> Columns:
    """The cells that are not zero, with NO_CLASS for background.

    Each kept box is in one cell. A missed label is under background unless a box of another class
    accounts for it.
    """
    hits = kept.rows[kept.hits]
    false = kept.rows[kept.false_boxes]
    confused = diagnosis.type[false] == WRONG_CLASS
    mistaken = diagnosis.nearest[false[confused]]
    taken_for = np.full(len(false), NO_CLASS)
    taken_for[confused] = labels.cls[mistaken]
    unexplained = labels.cls[missed[~np.isin(missed, mistaken)]]
    predicted = np.r_[
        detections.cls[hits], detections.cls[false], np.full(len(unexplained), NO_CLASS)
    ]
    actual = np.r_[detections.cls[hits], taken_for, unexplained]
    cells, counts = np.unique((predicted + 1) << 32 | (actual + 1), return_counts=True)
    return {"predicted": (cells >> 32) - 1, "actual": (cells & 0xFFFFFFFF) - 1, "count": counts}


def by_size(
    kept: RankedDetections,
    detections: Detections,
    labels: Labels,
    wanted: Ints,
    missed: Ints,
    scale: Floats,
) -> Columns:
    """Counts in COCO's three sizes. `scale` is, for each image, the area of a 1 x 1 box."""

    def sizes(boxes: Detections | Labels, rows: Ints) -> Ints:
        _, _, width, height = boxes.ltwh.take(rows, axis=0).T
        area = width * height * scale.take(boxes.image.take(rows))
        return np.bincount((area >= _SMALL_AREA).astype(int) + (area >= _MEDIUM_AREA), minlength=3)

    tp, fp = (sizes(detections, kept.rows[events]) for events in (kept.hits, kept.false_boxes))
    total = sizes(labels, wanted[labels.kind[wanted] == ORDINARY])
    return {
        "size": np.array(["small", "medium", "large"]),
        "tp": tp,
        "fp": fp,
        "labels": total,
        "precision": ratio(tp, tp + fp),
        "recall": ratio(total - sizes(labels, missed), total),
    }


def by_slice(kept: RankedDetections, slices: Groups, most: int = MOST_SLICES) -> list[Slice]:
    """The metrics of each slice of the images, those with most false positives first."""
    false = np.bincount(slices.of_image[kept.image[kept.false_boxes]], minlength=len(slices.names))
    rows = []
    for chosen in np.argsort(-false, kind="stable")[:most]:
        part = kept.on_images(slices.of_image == chosen)
        everything = np.array([len(part.score)])
        boxes = box_metrics(part, everything)
        alarms = alarm_metrics(part, everything)
        columns = {key: boxes[key] for key in ("tp", "fp", "fn", "fppi", "recall")}
        columns |= {"false_alarms": alarms["fp"], "fpr": alarms["fpr"]}
        for metric in ("fppi", "fpr", "recall"):
            columns[f"{metric}_interval"] = cluster_sums(part, metric, everything).interval()
        value = [slices.names[chosen]]
        images = [part.images]
        negatives = [part.negatives]
        rows += records(Slice, columns, value=value, images=images, negatives=negatives)
    return rows


def calibration(ranked: RankedDetections) -> tuple[Columns, float]:
    """Precision against mean score in ten bins, and the detection calibration error (D-ECE)."""
    edges = np.append(ranked.kept(CALIBRATION_EDGES[:0:-1]), len(ranked.score))
    tp, ignored = (np.diff(ranked.count(own, edges)) for own in (ranked.hits, ranked.ignored))
    judged = np.diff(edges) - ignored
    scores = ranked.score.copy()
    scores[ranked.ignored] = 0
    sums = np.array([part.sum(dtype=np.float64) for part in np.split(scores, edges[1:-1])])
    bins = {
        "above": CALIBRATION_EDGES[:-1].round(1),
        "detections": judged[::-1],
        "mean_score": ratio(sums, judged)[::-1],
        "precision": ratio(tp, judged)[::-1],
    }
    return bins, float(ratio(np.abs(tp - sums).sum(), judged.sum()))


def repeat_offenders(
    kept: RankedDetections, detections: Detections, cameras: Groups
) -> dict[int, Spot]:
    """Spots where one class fires falsely in many of one camera's frames, by a typical row.

    Masking a spot drops every box of its class that overlaps it, hits included.
    """
    boxes = detections.take(kept.rows)
    source = cameras.of_image.take(boxes.image).astype(np.int64) << 16 | boxes.cls
    enough = np.maximum(SPOT_FRAMES, SPOT_SHARE * cameras.sizes)
    # Seeds come from a coarse grid of place and size, whose lines may cut a spot in several parts.
    x, y, width, height = boxes.ltwh.take(kept.false_boxes, axis=0).T
    scale = np.ceil(np.log2(np.maximum(np.maximum(width, height), 1e-6)))
    cell = source[kept.false_boxes]
    for part in (
        scale,
        (x + width / 2) / np.exp2(scale - 1),
        (y + height / 2) / np.exp2(scale - 1),
    ):
        cell = cell * 1_000_003 + part.astype(np.int64)
    cells, counts = np.unique(cell, return_counts=True)

    overlap = BoxOverlap(boxes, boxes)
    free = np.ones(len(boxes), bool)
    is_false = ~free
    is_hit = ~free
    spots = {}
    is_false[kept.false_boxes] = is_hit[kept.hits] = True
    for busiest in np.argsort(-counts, kind="stable")[: 3 * MOST_SPOTS]:
        members = kept.false_boxes[cell == cells[busiest]]
        camera = cameras.of_image[boxes.image[members[0]]]
        if counts[busiest] < max(2, enough[camera] / _PARTS_OF_A_SPOT):
            continue
        middle = np.median(boxes.ltwh[members], axis=0)
        seed = members[np.abs(boxes.ltwh[members] - middle).sum(axis=1).argmin()]
        near = np.flatnonzero((source == source[seed]) & free)
        masked = near[overlap(near, np.full(len(near), seed)) >= SPOT_IOU]
        frames = len(np.unique(boxes.image[masked[is_false[masked]]]))
        if frames >= enough[camera]:
            free[masked] = False
            rest = np.ones(len(boxes), bool)
            rest[masked] = False
            spots[int(kept.rows[seed])] = Spot(
                camera=cameras.names[camera],
                frames=frames,
                of_frames=int(cameras.sizes[camera]),
                false_positives_saved=int(is_false[masked].sum()),
                false_alarms_saved=len(kept.false_alarms) - len(kept.only(rest).false_alarms),
                true_positives_lost=int(is_hit[masked].sum()),
            )
    return dict(sorted(spots.items(), key=lambda entry: -entry[1].frames)[:MOST_SPOTS])
