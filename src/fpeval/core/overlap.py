"""How much boxes overlap, and which few pairs could, without forming all of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fpeval.core.tables import Array, Bools, Boxes, Floats, Ints, opens_run

# A block's temporaries stay in the CPU's cache, and memory stays bounded on any image.
PAIRS_PER_BLOCK = 1 << 16
# Left edges are sorted in so many cells: a pixel each, on a 4K image.
CELLS = 1 << 12
# TIDE's threshold: a box that overlaps every label less is on background.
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
    wanted: Bools | None = None,
) -> Iterator[tuple[Ints, Ints]]:
    """Yield blocks of (box rows, label rows) that hold every pair with a box IoU >= `min_iou`.

    A box's pairs are adjacent and in one block. With `scores`, boxes come by falling score.
    Boxes that the caller has struck from `wanted` by the time of their block are passed over.
    """
    if not len(boxes) or not len(labels):
        return
    classes = int(max(boxes.cls.max(), labels.cls.max())) + 1

    def group(table: Boxes) -> Ints:
        image = table.image.astype(np.int64)
        return image * classes + table.cls if same_class else image

    groups = group(boxes)
    label_groups = group(labels)
    # Most boxes have no label of their class in the image; a small hash table rules them out.
    slots = 1 << (16 * len(labels)).bit_length()
    occupied = np.zeros(slots, bool)
    occupied[label_groups & (slots - 1)] = True
    rows = np.flatnonzero(occupied.take(groups & (slots - 1)))

    lefts = labels.ltwh[:, 0]
    origin = lefts.min()
    extent = max(float(np.ptp(lefts)), 1e-9)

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
        before = after / min_iou if min_iou else np.inf
        start[part] = places.searchsorted(place(own, left - before))

    some = np.flatnonzero(stop > start)
    if scores is not None:
        some = some.take(np.argsort(-scores.take(rows.take(some)), kind="stable"))
    rows = rows.take(some)
    counts = (stop - start).take(some)
    start = start.take(some)
    for block in _blocks(counts):
        own = block if wanted is None else block[wanted.take(rows.take(block))]
        if len(own):
            yield rows.take(own).repeat(counts[own]), by_place.take(_spans(start[own], counts[own]))


def _blocks(counts: Ints) -> Iterator[Ints]:
    """Runs of boxes that have about a block of pairs together."""
    ends = np.cumsum(counts)
    first = 0
    while first < len(counts):
        done = ends[first] - counts[first]
        last = max(first + 1, int(ends.searchsorted(done + PAIRS_PER_BLOCK, "right")))
        yield np.arange(first, last)
        first = last


def _spans(starts: Ints, lengths: Ints) -> Ints:
    """The whole numbers of each span, end to end."""
    ends = np.cumsum(lengths)
    return np.asarray(np.arange(ends[-1]) + (starts - ends + lengths).repeat(lengths))


def lying_on(boxes: Boxes, others: Boxes, min_iou: float) -> Ints:
    """For each box, one of `others` of its image and class that it overlaps so much, or -1."""
    found = np.full(len(boxes), -1)
    overlap = BoxOverlap(boxes, others)
    for rows, other_rows in nearby_pairs(boxes, others, same_class=True, min_iou=min_iou):
        ious = overlap(rows, other_rows)
        best = best_of_each(rows, ious, other_rows)
        best = best[ious[best] >= min_iou]
        found[rows[best]] = other_rows[best]
    return found


def suppressors(boxes: Boxes, scores: Array, most_iou: Floats | float, *, same_class: bool) -> Ints:
    """Greedy suppression: for each box, the kept one that drops it, or itself if it is kept.

    A box is dropped by the highest kept one that it overlaps by more than its `most_iou`. Of equal
    scores, the earlier box is the higher. Only one block of pairs is ever in memory.
    """
    order = np.lexsort((-scores, boxes.image))
    ranked = boxes.take(order)
    limits = np.broadcast_to(most_iou, len(boxes)).take(order)
    least = float(limits.min(initial=1))
    overlap = BoxOverlap(ranked, ranked)
    kept = np.ones(len(boxes), bool)
    dropped_by = np.arange(len(boxes))
    for high, low in nearby_pairs(
        ranked, ranked, same_class=same_class, min_iou=least, wanted=kept
    ):
        in_order = np.flatnonzero(high < low)
        high, low = high.take(in_order), low.take(in_order)
        close = np.flatnonzero(overlap(high, low) > limits.take(low))
        close = close[kept.take(low.take(close))]
        high, low = high.take(close), low.take(close)
        _settle(high, low, kept)
        # The pairs come by falling score, so a box's first kept rival is its highest.
        dropped, first = np.unique(low[kept[high]], return_index=True)
        dropped_by[order[dropped]] = order[high[kept[high]][first]]
    return dropped_by


def _settle(high: Ints, low: Ints, kept: Bools) -> None:
    while len(low):
        # A box that nothing still threatens is kept for good, and drops those that it overlaps.
        kept[low[~np.isin(high, low, kind="table")]] = False
        still_open = kept[low] & kept[high]
        high, low = high[still_open], low[still_open]


def at_least(iou: float) -> float:
    """The `most_iou` at which an overlap of exactly `iou` suppresses too."""
    return float(np.nextafter(iou, 0))


def best_of_each(rows: Ints, merit: Array, tiebreak: Ints) -> Ints:
    """For each run of equal `rows`, the position of its highest merit, then highest tiebreak."""
    opens = opens_run(rows)
    starts = np.flatnonzero(opens)
    if len(starts) == len(rows):
        return starts
    run = np.cumsum(opens) - 1
    contenders = np.where(merit == np.maximum.reduceat(merit, starts)[run], tiebreak, -1)
    return np.flatnonzero(contenders == np.maximum.reduceat(contenders, starts)[run])
