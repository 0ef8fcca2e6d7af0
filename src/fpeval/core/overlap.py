"""How much boxes overlap, and which few pairs could, without forming all of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fpeval.core.tables import Array, Boxes, Floats, Ints, opens_run

# A block's temporaries stay in the CPU's cache, and memory stays bounded on any image.
PAIRS_PER_BLOCK = 1 << 16
CELLS = 1 << 12


NEAR_IOU = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class BoxOverlap:
    """Intersection over union, or over the detection's area for a crowd."""

    detections: Boxes
    labels: Boxes

    def least_box_iou(self, overlap: float) -> float:
        """The IoU that the enclosing boxes have at least, when the overlap is `overlap`."""
        return overlap

    def __call__(self, rows: Ints, label_rows: Ints, *, crowd: bool = False) -> Floats:
        # The operations and their order are pycocotools', so that borderline matches agree.
        x, y, w, h = self.detections.ltwh.take(rows, axis=0).T
        label_x, label_y, label_w, label_h = self.labels.ltwh.take(label_rows, axis=0).T
        width = np.minimum(x + w, label_x + label_w) - np.maximum(x, label_x)
        height = np.minimum(y + h, label_y + label_h) - np.maximum(y, label_y)
        common = np.maximum(width, 0) * np.maximum(height, 0)
        whole = w * h if crowd else w * h + label_w * label_h - common
        overlap: Floats = common / np.maximum(whole, 1e-300)
        return overlap


def nearby_pairs(
    boxes: Boxes,
    labels: Boxes,
    *,
    same_class: bool,
    min_iou: float,
    scores: Array | None = None,
    once: bool = False,
) -> Iterator[tuple[Ints, Ints]]:
    """Yield blocks of (box rows, label rows) that hold every pair with a box IoU >= `min_iou`.

    A box's pairs are adjacent and in one block. With `scores`, boxes come by falling score.
    `once` is for boxes against themselves: each pair comes one way round, and no box with itself.
    """
    if not len(boxes) or not len(labels):
        return
    classes = int(max(boxes.cls.max(), labels.cls.max())) + 1

    def group(table: Boxes) -> Ints:
        image = table.image.astype(np.int64)
        return image * classes + table.cls if same_class else image

    groups, label_groups = group(boxes), group(labels)
    # Most boxes have no label of their class in the image; a small hash table rules them out.
    slots = 1 << (16 * len(labels)).bit_length()
    occupied = np.zeros(slots, bool)
    occupied[label_groups & (slots - 1)] = True
    rows = np.flatnonzero(occupied.take(groups & (slots - 1)))

    lefts = labels.ltwh[:, 0]
    origin, extent = lefts.min(), max(float(np.ptp(lefts)), 1e-9)

    def place(group: Ints, left: Floats) -> Ints:
        cell: Floats = np.clip((left - origin) * (CELLS / extent), 0, CELLS - 1)
        return group * CELLS + cell.astype(np.int64)

    by_place = np.argsort(places := place(label_groups, lefts))
    places = places[by_place]
    start, stop = np.empty((2, len(rows)), np.int32)
    for first in range(0, len(rows), PAIRS_PER_BLOCK):
        part = slice(first, first + PAIRS_PER_BLOCK)
        left, _, width, _ = boxes.ltwh.take(rows[part], axis=0).T
        # IoU >= t needs a common width of t times either box's, which bounds the label's left edge.
        after = width * (1 + 1e-6 - min_iou) if min_iou else np.inf
        own = groups.take(rows[part])
        stop[part] = places.searchsorted(place(own, left + after), "right")
        if not once:
            before = after / min_iou if min_iou else np.inf
            start[part] = places.searchsorted(place(own, left - before))
    if once:
        start[by_place] = np.arange(1, len(rows) + 1)

    some = np.flatnonzero(stop > start)
    if scores is not None:
        some = some.take(np.argsort(-scores.take(rows.take(some)), kind="stable"))
    rows, start, counts = rows.take(some), start.take(some), (stop - start).take(some)
    ends = np.cumsum(counts)
    first = done = 0
    while first < len(rows):
        last = max(first + 1, int(ends.searchsorted(done + PAIRS_PER_BLOCK, "right")))
        part = slice(first, last)
        shift = np.repeat(start[part] - (ends[part] - counts[part]), counts[part])
        yield (
            rows[part].repeat(counts[part]),
            by_place.take(np.arange(done, ends[last - 1]) + shift),
        )
        first, done = last, int(ends[last - 1])


def best_of_each(rows: Ints, merit: Array, tiebreak: Ints) -> Ints:
    """For each run of equal `rows`, the position of its highest merit, then highest tiebreak."""
    opens = opens_run(rows)
    starts = np.flatnonzero(opens)
    if len(starts) == len(rows):
        return starts
    run = np.cumsum(opens) - 1
    contenders = np.where(merit == np.maximum.reduceat(merit, starts)[run], tiebreak, -1)
    return np.flatnonzero(contenders == np.maximum.reduceat(contenders, starts)[run])
