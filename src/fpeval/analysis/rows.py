"""The rows behind the counts, as columns with names in place of numbers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fpeval.core.tables import CORNERS, ORDINARY, Array, Boxes, Columns, Ints, objects, to_xyxy
from fpeval.count.evaluation import Evaluation
from fpeval.count.ranked import EXCLUDED, POSITIVE, RankedDetections
from fpeval.match.fp_types import FP_TYPES
from fpeval.read.images import learn_sizes


def _named(names: Sequence[str], rows: Ints) -> Array:
    """Row -1 has no name."""
    return objects([*names, ""])[rows]


def _box_columns(result: Evaluation, boxes: Boxes, rows: Ints) -> Columns:
    image = boxes.image[rows]
    columns = {
        "image": _named(result.dataset.images.names, image),
        "class": _named(result.dataset.names, boxes.cls[rows]),
    }
    if not result.dataset.has_boxes:
        return columns
    corners = to_xyxy(boxes.ltwh[rows])
    pixels = np.ones(len(rows), bool)
    if result.dataset.normalised:
        # A box stays a fraction of its image if no size is known.
        learn_sizes(result.dataset.images, np.unique(image))
        sizes = result.dataset.images.sizes[image]
        corners = corners * np.tile(np.nan_to_num(sizes, nan=1), 2)
        pixels = ~np.isnan(sizes[:, 0])
    units = _named(["fraction", "pixels"], pixels.astype(int))
    return columns | dict(zip(CORNERS, corners.round(4).T, strict=True)) | {"units": units}


def labels(result: Evaluation, rows: Ints) -> Columns:
    return _box_columns(result, result.dataset.labels, rows)


def false_positives(result: Evaluation, rows: Ints) -> Columns:
    score = result.detections.score[rows]
    boxes = _box_columns(result, result.detections, rows)
    # Seven digits give back a float32's short form.
    columns = {key: boxes.pop(key) for key in ("image", "class")} | {
        "score": score.astype(float).round(7)
    }
    if not result.dataset.has_boxes:
        return columns
    diagnosis = result.types_of(rows)
    nearest = diagnosis.nearest[rows]
    near = nearest >= 0
    described = labels(result, nearest[near])
    columns |= boxes | {"type": _named(FP_TYPES, diagnosis.type[rows])}
    for key in ("class", *CORNERS):
        columns[f"nearest_{key}"] = np.full(
            len(rows), *(("", object) if key == "class" else (np.nan,))
        )
        columns[f"nearest_{key}"][near] = described[key]
    return columns | {
        "nearest_iou": np.where(near, diagnosis.iou[rows].astype(float).round(4), np.nan)
    }


def target_labels(result: Evaluation) -> Ints:
    table = result.dataset.labels
    return np.flatnonzero((table.kind == ORDINARY) & np.isin(table.cls, result.run.classes))


def missed_rows(result: Evaluation, kept: RankedDetections) -> Ints:
    wanted = target_labels(result)
    return wanted[~np.isin(result.matches.found_by[wanted], kept.rows[kept.hits])]


def images(result: Evaluation, kept: RankedDetections) -> Columns:
    def per_image(image: Ints) -> Ints:
        return np.bincount(image, minlength=kept.images)

    overall = result.ranked()
    states = kept.image_states()
    top = np.zeros(kept.images, np.float32)
    np.maximum.at(top, overall.image, overall.score)
    total = per_image(kept.label_image[kept.label_ordinary])
    tp = per_image(kept.image[kept.hits])
    alarm = per_image(kept.image) > 0
    outcome = np.where(states == EXCLUDED, 4, 2 * (states == POSITIVE) + alarm)
    groups = (
        {"group": _named(result.run.groups.names, result.run.groups.of_image)}
        if result.run.groups.names
        else {}
    )
    return {
        "image": objects(result.dataset.images.names),
        **groups,
        "outcome": _named(["tn", "fp", "fn", "tp", "excluded"], outcome),
        "top_score": np.where(per_image(overall.image) > 0, top.astype(float).round(7), np.nan),
        "labels": total,
        "tp": tp,
        "fp": per_image(kept.image[kept.false_boxes]),
        "fn": total - tp,
        "ignored": per_image(kept.image[kept.ignored]),
    }
