"""How well a run's confident boxes agree with the labels, as they are and read in other ways."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fpeval.core.options import DEFAULT_CONF
from fpeval.core.overlap import NEAR_IOU, BoxOverlap, best_of_each, nearby_pairs
from fpeval.core.tables import Detections, Floats, Ints, Labels, Run, to_ltwh

# These were set by hand, between the misread runs of tests/checks/test_alignment.py, which must be
# caught, and the weak models there and in the real data, which must not.
CONFIDENT = 0.5
# A model with too few confident boxes is judged by those that `yolo predict` would keep.
FAIRLY_CONFIDENT = DEFAULT_CONF
# With fewer, a weak model can miss every label by luck.
ENOUGH_BOXES = 20
ON_LABEL = 0.5
# About so many boxes are looked at, which gives a share to within two points.
SAMPLE = 4000
# Another reading is far better if it puts so many boxes on labels, or all of so few; and that is
# at least this share of them, and this much more than before.
_SEVERAL_BOXES = 5
_FEWEST_BOXES = 3
_GOOD_SHARE = 0.5
_CLEAR_GAIN = 0.3
# A stretch counts if it is this large, and undoing it gains so much IoU, for this share of boxes.
_LEAST_STRETCH = 0.015
_LEAST_IOU_GAIN = 0.08
_NEARLY_ALL = 0.8
# Labels that mostly do get their own class are only being confused. These get it so seldom.
_SELDOM = 0.2
# The sizes that YOLO models are most often run at.
_USUAL_SIZES = (640, 320, 416, 512, 1024, 1280)


class Displaced(NamedTuple):
    """The class of the labels that another class's boxes lie on, and how many do."""

    onto: int
    boxes: int


@dataclass(frozen=True, eq=False, repr=False)
class Agreement:
    """Some of a run's confident boxes on labelled images, and the labels of those images."""

    boxes: Detections
    labels: Labels

    @classmethod
    def of(cls, run: Run) -> Agreement:
        found = run.detections
        labels = run.dataset.labels
        rows = np.flatnonzero(found.score > CONFIDENT)
        if len(rows) < ENOUGH_BOXES:
            rows = np.flatnonzero(found.score > FAIRLY_CONFIDENT)
        # Whole images are drawn, so that each label has its chance to be found.
        labelled = np.flatnonzero(np.bincount(labels.image))
        drawn = np.zeros(len(run.dataset.images), bool)
        drawn[labelled[:: len(rows) // SAMPLE + 1]] = True
        boxes = found.take(rows[drawn[found.image[rows]]][: 2 * SAMPLE])
        return cls(boxes, labels.take(np.isin(labels.image, boxes.image, kind="table")))

    def on_labels(self, iou: float = ON_LABEL) -> int:
        return int(np.count_nonzero(self._nearest[1] >= iou))

    def of_right_class(self) -> int:
        predicted, labelled = self._classes_on_labels()
        return int((predicted == labelled).sum())

    def share(self, iou: float = ON_LABEL) -> float:
        """Of the boxes or of the labels, whichever is more: a loud model still finds its labels."""
        label, ious = self._nearest
        labels_found = int(np.count_nonzero(np.bincount(label[ious >= iou])))
        of_boxes = self.on_labels(iou) / max(len(self.boxes), 1)
        return max(of_boxes, labels_found / max(len(self.labels), 1))

    def by_chance(self, iou: float = ON_LABEL) -> float:
        """The share when each image is given another's boxes."""
        images, place = np.unique(self.boxes.image, return_inverse=True)
        moved = np.roll(images, len(images) // 2)[place]
        return replace(self, boxes=replace(self.boxes, image=moved)).share(iou)

    def is_far_better_than(self, share: float) -> bool:
        all_of_a_few = self.on_labels() == len(self.boxes) >= _FEWEST_BOXES
        enough = self.on_labels() >= _SEVERAL_BOXES or all_of_a_few
        return enough and self.share() >= max(_GOOD_SHARE, share + _CLEAR_GAIN)

    def outside(self, sizes: Floats) -> int:
        """The boxes whose centre is not in their image."""
        centre = _centres(self.boxes.ltwh)
        return int(((centre < 0) | (centre > sizes[self.boxes.image])).any(axis=1).sum())

    def misreading(self, sizes: Floats) -> str | None:
        """How the boxes must have been written, if another reading puts them on their labels."""
        readings = {
            how: self._with_boxes(ltwh)
            for how, ltwh in _readings(self.boxes.ltwh, sizes[self.boxes.image])
            if np.isfinite(ltwh).all()
        }
        best = max(readings, key=lambda how: readings[how]._merit())
        return best if readings[best].is_far_better_than(self.share()) else None

    def stretch(self) -> Floats | None:
        """How far the boxes are stretched in x and y, if undoing that clearly improves their fit.

        A slight stretch leaves large boxes on their labels, and moves small ones off.
        """
        label, iou = self._nearest
        near = iou >= NEAR_IOU
        if near.sum() < ENOUGH_BOXES:
            return None
        # A centre on the image's edge would be divided by zero.
        ours = np.maximum(_centres(self.boxes.ltwh[near]), 1e-9)
        theirs = np.maximum(_centres(self.labels.ltwh[label[near]]), 1e-9)
        stretch = _middle(ours / theirs)
        if (abs(stretch - 1) < _LEAST_STRETCH).all():
            return None
        _, iou_undone = self._with_boxes(self.boxes.ltwh / np.tile(stretch, 2))._nearest
        gains = (iou_undone - iou)[near]
        clear = _middle(gains) >= _LEAST_IOU_GAIN and np.mean(gains > 0) >= _NEARLY_ALL
        return stretch if clear else None

    def displaced(self) -> dict[int, Displaced]:
        """Each class whose boxes nearly all lie on labels of one other."""
        predicted, labelled = self._classes_on_labels()
        totals = Counter(predicted.tolist())
        pairs = Counter(zip(predicted.tolist(), labelled.tolist(), strict=True))
        displaced = {}
        for (cls, other), boxes in pairs.items():
            nearly_all = boxes >= _NEARLY_ALL * totals[cls]
            if cls != other and nearly_all and pairs[other, other] <= _SELDOM * boxes:
                displaced[cls] = Displaced(other, boxes)
        return displaced

    @cached_property
    def _nearest(self) -> tuple[Ints, Floats]:
        """Each box's closest label, of its own class if that is a match too, and their IoU."""
        label = np.zeros(len(self.boxes), np.int64)
        iou = np.zeros(len(self.boxes))
        overlap = BoxOverlap(self.boxes, self.labels)
        for own, others in nearby_pairs(
            self.boxes, self.labels, same_class=False, min_iou=NEAR_IOU
        ):
            ious = overlap(own, others)
            matches = (self.boxes.cls[own] == self.labels.cls[others]) & (ious >= ON_LABEL)
            best = best_of_each(own, ious + matches, others)
            label[own[best]] = others[best]
            iou[own[best]] = ious[best]
        return label, iou

    def _classes_on_labels(self) -> tuple[Ints, Ints]:
        label, iou = self._nearest
        return self.boxes.cls[iou >= ON_LABEL], self.labels.cls[label[iou >= ON_LABEL]]

    def _with_boxes(self, ltwh: Floats) -> Agreement:
        return replace(self, boxes=replace(self.boxes, ltwh=ltwh))

    def _merit(self) -> tuple[int, float]:
        return self.on_labels(), float(self._nearest[1].sum())


def _middle(values: Floats) -> Floats:
    """`np.median` imports masked arrays, as `np.unique` does, which adds 10 ms to every run."""
    return np.asarray(np.sort(values, axis=0)[len(values) // 2])


def _centres(ltwh: Floats) -> Floats:
    return ltwh[:, :2] + ltwh[:, 2:] / 2


def _readings(ltwh: Floats, size: Floats) -> Iterator[tuple[str, Floats]]:
    both = np.tile(size, 2)
    longer = size.max(axis=1, keepdims=True)
    yield "two corners (`box_format='xyxy'`)", to_ltwh(ltwh, "xyxy").clip(0)
    yield "a centre and a size (`box_format='cxcywh'`)", to_ltwh(ltwh, "cxcywh")
    yield (
        "a corner and a size (`box_format='xywh'`)",
        ltwh + np.pad(ltwh[:, 2:] / 2, [(0, 0), (0, 2)]),
    )
    yield "written with y before x", ltwh[:, [1, 0, 3, 2]]
    yield "in percent of the image", ltwh * both / 100
    yield "in fractions of the image", ltwh * both
    for side in _USUAL_SIZES:
        yield f"scaled to {side} px", ltwh * both / side
        yield f"scaled to {side} px on the longer side", ltwh * longer / side
        padding = np.pad((longer - size) / 2, [(0, 0), (0, 2)])
        yield f"letterboxed to {side} px", ltwh * longer / side - padding
