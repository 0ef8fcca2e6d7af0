"""The matcher: COCO's greedy rule, whose matches hold at every conf."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fpeval.core.overlap import BoxOverlap, best_of_each, nearby_pairs
from fpeval.core.parallel import thread_map
from fpeval.core.tables import (
    CROWD,
    DIFFICULT,
    MARKED,
    ORDINARY,
    ROWS_IN_CACHE,
    Array,
    Detections,
    Ints,
    Labels,
)

FP, TP, IGNORED = 0, 1, 2


@dataclass(frozen=True, eq=False, repr=False)
class Matches:
    """Each detection's status, and the detection that found each label (-1 for none)."""

    status: Ints
    found_by: Ints


def match(detections: Detections, labels: Labels, overlap: BoxOverlap, min_iou: float) -> Matches:
    """By falling score, each detection takes the free label of its class that it overlaps most.

    Equal overlaps go to the later label, as in pycocotools. A detection left without a label is
    ignored if a crowd or a difficult box absorbs it, or if it is the first on an object that a
    review found, and is otherwise false. `detections` must be sorted by image.
    """
    matches = Matches(np.full(len(detections), FP, np.int8), np.full(len(labels), -1, np.int32))
    # Images are independent, so runs of them are matched apart, in the cache and on every core.
    firsts = detections.image[::ROWS_IN_CACHE]
    by_image = np.argsort(labels.image, kind="stable")
    starts = [*detections.image.searchsorted(firsts), len(detections)]
    label_rows = np.split(by_image, labels.image.take(by_image).searchsorted(firsts))[1:]

    def match_part(n: int) -> None:
        part = slice(starts[n], starts[n + 1])
        _match_images(
            detections, part, labels, label_rows[n], overlap, min(min_iou, 1 - 1e-10), matches
        )

    thread_map(match_part, range(len(firsts)))
    return matches


def _match_images(
    detections: Detections,
    part: slice,
    labels: Labels,
    own_labels: Ints,
    overlap: BoxOverlap,
    min_iou: float,
    matches: Matches,
) -> None:
    status = matches.status
    found_by = matches.found_by
    own = detections.take(part)

    def overlapping(kind: int, overlap: BoxOverlap = overlap) -> Iterator[tuple[Ints, Ints, Array]]:
        chosen = own_labels[labels.kind.take(own_labels) == kind]
        for rows, label_rows in nearby_pairs(
            own,
            labels.take(chosen),
            same_class=True,
            min_iou=0 if kind == CROWD else overlap.least_box_iou(min_iou),
            scores=own.score if kind in (ORDINARY, MARKED) else None,
        ):
            label_rows = chosen.take(label_rows)
            free = np.flatnonzero(found_by.take(label_rows) < 0)
            rows = rows.take(free) + part.start
            label_rows = label_rows.take(free)
            overlaps = overlap(rows, label_rows, crowd=kind == CROWD)
            enough = np.flatnonzero(overlaps >= min_iou)
            yield rows.take(enough), label_rows.take(enough), overlaps.take(enough)

    for kind in (CROWD, DIFFICULT):
        for rows, _, _ in overlapping(kind):
            status[rows] = IGNORED

    first_claim = np.empty(len(labels), np.int64)

    def settle(rows: Ints, label_rows: Ints, overlaps: Array, verdict: int) -> None:
        # Pairs come by falling score. In each round a detection gets its favourite if no earlier
        # one could still want it; the earliest always does, so the rounds end.
        while len(rows):
            first_claim[label_rows] = len(rows)
            np.minimum.at(first_claim, label_rows, np.arange(len(rows)))
            favourites = best_of_each(rows, overlaps, label_rows)
            won = favourites[first_claim[label_rows[favourites]] == favourites]
            status[rows[won]] = verdict
            found_by[label_rows[won]] = rows[won]
            left = (status[rows] != verdict) & (found_by[label_rows] < 0)
            rows = rows[left]
            label_rows = label_rows[left]
            overlaps = overlaps[left]

    for pairs in overlapping(ORDINARY):
        settle(*pairs, TP)
    # Marks come second, so that they never change what is found. They have no masks.
    for rows, label_rows, overlaps in overlapping(MARKED, BoxOverlap(detections, labels)):
        false = status[rows] == FP
        settle(rows[false], label_rows[false], overlaps[false], IGNORED)
