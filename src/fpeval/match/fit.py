"""Signs that predictions are for other images or another scale, or number classes otherwise."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fpeval.core.tables import Detections, Floats, Ints, Labels, Run, to_ltwh
from fpeval.match.fp_types import NEAR_IOU
from fpeval.match.overlap import BoxOverlap
from fpeval.match.pairs import best_of_each, nearby_pairs

CONFIDENT, ON_LABEL = 0.5, 0.5
SAMPLE = 4000
_USUAL_SIZES = (640, 320, 416, 512, 1024, 1280)


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Some of a run's confident boxes on labelled images, and the labels of those images."""

    boxes: Detections
    labels: Labels

    @classmethod
    def of(cls, run: Run) -> Fit:
        found, labels = run.detections, run.dataset.labels
        labelled = np.bincount(labels.image, minlength=len(run.dataset.images)) > 0
        rows = np.flatnonzero(found.score > CONFIDENT)
        if len(rows) < 20:
            rows = np.flatnonzero(found.score > CONFIDENT / 2)
        # Whole images are drawn, so that each label has its chance to be found.
        labelled[np.flatnonzero(labelled)] = (
            np.arange(labelled.sum()) % (len(rows) // SAMPLE + 1) == 0
        )
        boxes = found.take(rows[labelled[found.image[rows]]][: 2 * SAMPLE])
        return cls(boxes, labels.take(np.isin(labels.image, boxes.image, kind="table")))

    @cached_property
    def _nearest(self) -> tuple[Ints, Floats]:
        """Each box's closest label, of its own class if that is a match too, and their IoU."""
        label, iou = np.zeros(len(self.boxes), np.int64), np.zeros(len(self.boxes))
        overlap = BoxOverlap(self.boxes, self.labels)
        for own, others in nearby_pairs(
            self.boxes, self.labels, same_class=False, min_iou=NEAR_IOU
        ):
            ious = overlap(own, others)
            same = (self.boxes.cls[own] == self.labels.cls[others]) & (ious >= ON_LABEL)
            best = best_of_each(own, ious + same, others)
            label[own[best]], iou[own[best]] = others[best], ious[best]
        return label, iou

    def count(self, iou: float = ON_LABEL) -> int:
        return int(np.count_nonzero(self._nearest[1] >= iou))

    def share(self, iou: float = ON_LABEL) -> float:
        """Of the boxes or of the labels, whichever is more: a loud model still finds its labels."""
        label, ious = self._nearest
        found = int(np.count_nonzero(np.bincount(label[ious >= iou])))
        return max(self.count(iou) / max(len(self.boxes), 1), found / max(len(self.labels), 1))

    def by_chance(self, iou: float = ON_LABEL) -> float:
        """The share when each image is given another's boxes."""
        images, place = np.unique(self.boxes.image, return_inverse=True)
        moved = np.roll(images, len(images) // 2)[place]
        return replace(self, boxes=replace(self.boxes, image=moved)).share(iou)

    def is_far_better_than(self, share: float) -> bool:
        enough = self.count() >= 5 or self.count() == len(self.boxes) >= 3
        return enough and self.share() >= max(0.5, share + 0.3)

    def outside(self, sizes: Floats) -> int:
        """The boxes whose centre is not in their image."""
        centre = self.boxes.ltwh[:, :2] + self.boxes.ltwh[:, 2:] / 2
        return int(((centre < 0) | (centre > sizes[self.boxes.image])).any(axis=1).sum())

    def misreading(self, sizes: Floats) -> str | None:
        """How the boxes must have been written, if another reading puts them on their labels."""
        fits = {
            how: replace(self, boxes=replace(self.boxes, ltwh=ltwh))
            for how, ltwh in _readings(self.boxes.ltwh, sizes[self.boxes.image])
            if np.isfinite(ltwh).all()
        }
        how = max(fits, key=lambda how: (fits[how].count(), fits[how]._nearest[1].sum()))
        return how if fits[how].is_far_better_than(self.share()) else None

    def stretch(self) -> Floats | None:
        """How far the boxes are stretched in x and y, if undoing that clearly improves their fit.

        A slight stretch leaves large boxes on their labels, and moves small ones off.
        """
        label, iou = self._nearest
        pairs = self.boxes.ltwh[iou >= NEAR_IOU], self.labels.ltwh[label[iou >= NEAR_IOU]]
        ours, theirs = (np.maximum(ltwh[:, :2] + ltwh[:, 2:] / 2, 1e-9) for ltwh in pairs)
        if len(ours) < 20 or (abs((by := _middle(ours / theirs)) - 1) < 0.015).all():
            return None
        undone = replace(self, boxes=replace(self.boxes, ltwh=self.boxes.ltwh / np.tile(by, 2)))
        gains = (undone._nearest[1] - iou)[iou >= NEAR_IOU]
        return by if _middle(gains) >= 0.08 and np.mean(gains > 0) >= 0.8 else None

    def displaced(self) -> dict[int, tuple[int, int]]:
        """Each class whose boxes nearly all lie on labels of one other: that one, and how many."""
        label, iou = self._nearest
        own, theirs = self.boxes.cls[iou >= ON_LABEL], self.labels.cls[label[iou >= ON_LABEL]]
        totals, pairs = (
            Counter(own.tolist()),
            Counter(zip(own.tolist(), theirs.tolist(), strict=True)),
        )
        return {
            cls: (other, count)
            for (cls, other), count in pairs.items()
            # Labels that mostly do get their own class are only being confused.
            if cls != other and count >= 0.8 * totals[cls] and pairs[other, other] <= 0.2 * count
        }

    def agreeing(self) -> int:
        label, iou = self._nearest
        on_label = iou >= ON_LABEL
        return int((self.boxes.cls[on_label] == self.labels.cls[label[on_label]]).sum())


def _middle(values: Floats) -> Floats:
    """`np.median` would import masked arrays, which takes longer than all these checks."""
    return np.asarray(np.sort(values, axis=0)[len(values) // 2])


def _readings(ltwh: Floats, size: Floats) -> Iterator[tuple[str, Floats]]:
    both, longer = np.tile(size, 2), size.max(axis=1, keepdims=True)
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
