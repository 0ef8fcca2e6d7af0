"""How much a detection and a label overlap as masks, or as oriented boxes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from fpeval.core.machine import require_opencv
from fpeval.core.overlap import BoxOverlap
from fpeval.core.tables import Boxes, Floats, Ints


@dataclass(frozen=True, eq=False, repr=False)
class _ShapeOverlap(BoxOverlap):
    def least_box_iou(self, overlap: float) -> float:
        return 0.0

    def __call__(self, rows: Ints, label_rows: Ints, *, crowd: bool = False) -> Floats:
        overlaps = np.zeros(len(rows))
        for pair in np.flatnonzero(BoxOverlap.__call__(self, rows, label_rows)):
            overlaps[pair] = self.of_pair(rows[pair], label_rows[pair], crowd)
        return overlaps

    def of_pair(self, row: int, label_row: int, crowd: bool) -> float:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class MaskOverlap(_ShapeOverlap):
    sizes: Floats

    def of_pair(self, row: int, label_row: int, crowd: bool) -> float:
        from pycocotools import mask

        found = self._mask(self.detections, row)
        true = self._mask(self.labels, label_row)
        return float(mask.iou([found], [true], [crowd])[0, 0])

    def _mask(self, boxes: Boxes, row: int) -> Any:
        from pycocotools import mask

        shape = _shape(boxes, row)
        if isinstance(shape, dict):
            return shape
        width, height = (int(side) for side in self.sizes[boxes.image[row]])
        polygons = [polygon.ravel().tolist() for polygon in shape]
        return mask.merge(mask.frPyObjects(polygons, height, width))


class OrientedOverlap(_ShapeOverlap):
    def of_pair(self, row: int, label_row: int, crowd: bool) -> float:
        require_opencv()
        import cv2

        shapes = _shape(self.detections, row), _shape(self.labels, label_row)
        # OpenCV works in float32, so keep the coordinates small.
        origin = self.labels.ltwh[label_row, :2]
        found, true = (cv2.convexHull((np.vstack(s) - origin).astype(np.float32)) for s in shapes)
        common = cv2.intersectConvexConvex(found, true)[0]
        whole = cv2.contourArea(found) + (0 if crowd else cv2.contourArea(true) - common)
        return float(common / whole) if whole > 0 else 0.0


def _shape(boxes: Boxes, row: int) -> Any:
    """The row's own shape, or its box as a polygon."""
    if boxes.shapes is not None and boxes.shapes[row] is not None:
        return boxes.shapes[row]
    x, y, w, h = boxes.ltwh[row]
    return [np.array([[x, y], [x + w, y], [x + w, y + h], [x, y + h]])]


def overlap_for(kind: str, detections: Boxes, labels: Boxes, sizes: Floats) -> BoxOverlap:
    if kind == "mask":
        return MaskOverlap(detections, labels, sizes)
    return (OrientedOverlap if kind == "obb" else BoxOverlap)(detections, labels)
