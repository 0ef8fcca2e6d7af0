"""Why each false positive is false."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fpeval.core.overlap import NEAR_IOU, BoxOverlap, best_of_each, nearby_pairs
from fpeval.core.tables import MARKED, ORDINARY, Floats, Ints, Labels

FP_TYPES = ("duplicate", "localization", "wrong_class", "both", "background")
DUPLICATE, LOCALIZATION, WRONG_CLASS, BOTH, BACKGROUND = range(len(FP_TYPES))


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """Per detection: its type, the label that decided it (-1 for background) and their IoU."""

    type: Ints
    nearest: Ints
    iou: Floats

    @classmethod
    def blank(cls, detections: int) -> Diagnosis:
        return cls(
            np.full(detections, BACKGROUND, np.int8),
            np.full(detections, -1, np.int32),
            np.zeros(detections, np.float32),
        )

    def fill(self, rows: Ints, labels: Labels, overlap: BoxOverlap, match_iou: float) -> None:
        """Give each of `rows` the first type that fits."""
        boxes = overlap.detections.take(rows)
        ordinary = np.flatnonzero(np.isin(labels.kind, (ORDINARY, MARKED)))
        near = min(NEAR_IOU, match_iou)
        for own, others in nearby_pairs(
            boxes, labels.take(ordinary), same_class=False, min_iou=overlap.least_box_iou(near)
        ):
            pairs = rows.take(own)
            label_rows = ordinary.take(others)
            ious = overlap(pairs, label_rows)
            close = np.flatnonzero(ious >= near)
            pairs = pairs.take(close)
            label_rows = label_rows.take(close)
            ious = ious.take(close)
            same = overlap.detections.cls.take(pairs) == labels.cls.take(label_rows)
            best = best_of_each(pairs, ious + 2 * same, label_rows)
            types = np.where(same[best], DUPLICATE, WRONG_CLASS) + (ious[best] < match_iou)
            self.type[pairs[best]] = types
            self.nearest[pairs[best]] = label_rows[best]
            self.iou[pairs[best]] = ious[best]
