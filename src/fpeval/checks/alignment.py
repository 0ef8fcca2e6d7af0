"""Signs that predictions are for other images or another scale, or number classes otherwise."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fpeval.checks.missing import (
    IF_PROCESSED,
    missing_on_labelled,
    missing_on_negatives,
    with_missing,
)
from fpeval.core.errors import InputError, Misalignment
from fpeval.core.options import Options
from fpeval.core.overlap import NEAR_IOU, BoxOverlap, best_of_each, nearby_pairs
from fpeval.core.tables import Detections, Floats, Ints, Labels, Run, to_ltwh
from fpeval.core.text import counted, some
from fpeval.read.images import learn_sizes

CONFIDENT, ON_LABEL = 0.5, 0.5
SAMPLE = 4000
_USUAL_SIZES = (640, 320, 416, 512, 1024, 1280)


@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    """Some of a run's confident boxes on labelled images, and the labels of those images."""

    boxes: Detections
    labels: Labels

    @classmethod
    def of(cls, run: Run) -> Alignment:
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
        if len(ours) < 20 or (abs((by := np.median(ours / theirs, axis=0)) - 1) < 0.015).all():
            return None
        undone = replace(self, boxes=replace(self.boxes, ltwh=self.boxes.ltwh / np.tile(by, 2)))
        gains = (undone._nearest[1] - iou)[iou >= NEAR_IOU]
        return by if np.median(gains) >= 0.08 and np.mean(gains > 0) >= 0.8 else None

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


_IF_RIGHT = "If the model really is that bad, add `as_is=True`."
# A model that numbers its classes was most likely trained on these very ones.
_ALARMS_TO_DOUBT_NUMBERS = 10
# With fewer, a weak model can miss every label by luck.
_ENOUGH_BOXES = 20


def checked_run(run: Run, options: Options) -> Run:
    """A model that we ran ourselves gets its figures, however bad."""
    if run.dataset.has_boxes and len(run.dataset.labels):
        alignment, trusted = Alignment.of(run), options["as_is"] or run.provenance is not None
        if not trusted and (finding := _misplaced(run, alignment) or _stretched(run, alignment)):
            raise Misalignment(finding, f" {_IF_RIGHT}")
        if finding := _misnumbered(run, alignment):
            if not trusted and options["class_offset"] is None and options["pred_names"] is None:
                raise InputError(
                    f"{finding} Settle it with `pred_names=` or `class_offset=`. {_IF_RIGHT}"
                )
            run = replace(run, notes=[*run.notes, finding])
    _refuse_hidden_alarms(run)
    if finding := missing_on_labelled(run):
        raise Misalignment(f"{finding}.", f" {IF_PROCESSED}")
    return with_missing(run, missing_on_negatives(run))


def no_better_than_chance(run: Run) -> bool:
    if not run.dataset.has_boxes or run.provenance:
        return False
    alignment = Alignment.of(run)
    return (
        len(alignment.boxes) >= 3
        and alignment.share() < 0.7
        and alignment.share() <= alignment.by_chance() + 0.15
    )


def _misplaced(run: Run, alignment: Alignment) -> str | None:
    if not len(alignment.boxes) or alignment.share() >= 0.6:
        return None
    images, boxes = (
        run.dataset.images,
        f"{counted(len(alignment.boxes), 'confident box')} of {run.source}",
    )
    if not run.dataset.normalised:
        learn_sizes(images, np.unique(alignment.boxes.image))
    sizes = np.ones_like(images.sizes) if run.dataset.normalised else images.sizes
    if how := alignment.misreading(sizes):
        return (
            f"Only {alignment.count():,} of {boxes} lie on a label, but most would if they "
            f"were {how}."
        )
    if (outside := alignment.outside(sizes)) >= max(2, 0.3 * len(alignment.boxes)):
        return (
            f"{outside:,} of {boxes} lie outside their image. They may be scaled to another size."
        )
    # Large boxes touch some label whichever image they are for.
    by_chance = min(alignment.by_chance(NEAR_IOU), 0.25)
    if (
        len(alignment.boxes) >= _ENOUGH_BOXES
        and alignment.share() <= 0.1
        and alignment.share(NEAR_IOU) <= by_chance + 0.12
    ):
        return (
            f"Only {alignment.count():,} of {boxes} lie on a label, as if by chance. They may "
            "be for other images, "
            "such as another split's, or scaled to another size."
        )
    return None


def _stretched(run: Run, alignment: Alignment) -> str | None:
    if (by := alignment.stretch()) is None:
        return None
    return (
        f"The confident boxes of {run.source} are stretched by {by[0]:.2f} in x and {by[1]:.2f} "
        "in y against their labels. They may be scaled to another size."
    )


def _misnumbered(run: Run, alignment: Alignment) -> str | None:
    """One class that is taken for another is a false alarm. A numbering displaces several."""
    displaced, names = alignment.displaced(), run.dataset.names
    chained = {
        cls: (other, count)
        for cls, (other, count) in displaced.items()
        if other in displaced and min(count, displaced[other][1]) >= 4
    }
    if chained:
        pairs = (f"{names[c]!r} on {names[o]!r} ({n:,})" for c, (o, n) in chained.items())
        return (
            f"Nearly all confident boxes of some classes of {run.source} lie on labels of another: "
            f"{some(pairs)}. The classes may be numbered differently."
        )
    asked_for = run.classes_named and set(displaced) <= set(run.classes)
    enough = 8 if len(displaced) > 1 else 10
    if (
        run.by_number
        and not (asked_for and len(displaced) == 1)
        and alignment.count() >= enough
        and alignment.agreeing() <= 0.1 * alignment.count()
    ):
        return (
            f"Only {alignment.agreeing()} of {alignment.count()} confident boxes of {run.source} "
            "that lie on a label have its class, so the classes may be numbered differently."
        )
    return None


def _refuse_hidden_alarms(run: Run) -> None:
    if not run.never_predicted:
        return
    labels, hiding = run.dataset.labels, np.zeros(len(run.seen), bool)
    never = np.isin(labels.cls, run.never_predicted)
    hiding[labels.image[never]] = True
    hiding[labels.image[~never]] = False
    hidden = hiding & (np.bincount(run.detections.image, minlength=len(hiding)) > 0)
    by_class = np.bincount(labels.cls[never & hidden[labels.image]], minlength=1)
    enough = _ALARMS_TO_DOUBT_NUMBERS if run.by_number and run.dataset.has_boxes else 1
    if min(by_class.max(), hidden.sum()) >= enough:
        raise InputError(
            f"{run.source} never predicts {run.dataset.names[by_class.argmax()]!r}, and has "
            f"detections on {counted(int(hidden.sum()), 'image')} labelled only so. Unless the "
            "model has that class, those are false alarms. Name the target classes with "
            "`classes=`, or all of the model's with `pred_names=`."
        )
