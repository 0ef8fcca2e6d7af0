"""Rank matched detections for each class, and for all target classes together."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fpeval.core.parallel import thread_map
from fpeval.core.tables import ORDINARY, Array, Detections, Groups, Ints, Labels
from fpeval.count.ranked import RankedDetections

# An int64 whose high half is the key and whose low half is the row, which breaks ties. Sorting
# these is several times faster than NumPy's stable argsort.
_PACKED = np.dtype([("row", "i4"), ("key", "i4")][:: 1 if sys.byteorder == "little" else -1])


class Rankings(NamedTuple):
    by_class: RankedDetections
    pooled: RankedDetections


def rank(
    detections: Detections, labels: Labels, status: Ints, groups: Groups, classes: Sequence[int]
) -> Rankings:
    """Ties rank by image, then by file order."""
    # Each class's place among the targets, with the others after the last.
    highest = max(detections.cls.max(initial=0), labels.cls.max(initial=0), *classes)
    place = np.full(highest + 1, len(classes), np.min_scalar_type(len(classes)))
    place[list(classes)] = np.arange(len(classes))

    def in_order(keys: Array, label_rows: Ints) -> RankedDetections:
        # The score comes back out of the key, which spares a look-up in random order.
        score = np.negative(keys.view(_PACKED)["key"]).view(np.float32)
        rows = np.bitwise_and(keys, 0xFFFFFFFF, out=keys)
        return RankedDetections(
            rows=rows,
            score=score,
            image=detections.image.take(rows),
            status=status.take(rows),
            label_image=labels.image.take(label_rows),
            label_ordinary=labels.kind.take(label_rows) == ORDINARY,
            groups=groups,
        )

    def pooled() -> RankedDetections:
        wanted = place < len(classes)
        keys = _score_keys(detections.score, np.arange(len(detections), dtype=np.int64))
        if not wanted.all():
            keys = keys[wanted[detections.cls]]
        keys.sort()
        return in_order(keys, np.flatnonzero(wanted[labels.cls]))

    def by_class() -> RankedDetections:
        order, spans = _by_target(place.take(detections.cls), len(classes))
        label_order, label_spans = _by_target(place.take(labels.cls), len(classes))
        keys = _score_keys(detections.score.take(order), order)
        for span in spans:
            keys[span].sort()
        joined = in_order(keys, label_order)
        each = [joined.only(*pair) for pair in zip(spans, label_spans, strict=True)]
        return RankedDetections.stacked(each, joined)

    if len(classes) == 1:
        alone = pooled()
        return Rankings(RankedDetections.stacked([alone]), alone)
    return Rankings(*thread_map(lambda ranking: ranking(), [by_class, pooled]))


def _score_keys(scores: Array, rows: Ints) -> Ints:
    """Packed keys that rise as float32 scores of 0 or more fall. `rows` are overwritten."""
    np.negative(scores.view(np.int32), out=rows.view(_PACKED)["key"])
    return rows


def _by_target(place: Array, targets: int) -> tuple[Ints, list[slice]]:
    """The targets' rows in order, and each one's span of them. NumPy radix-sorts small integers."""
    order = np.argsort(place, kind="stable")
    edges = place.searchsorted(np.arange(targets + 1, dtype=place.dtype), sorter=order).tolist()
    return order[: edges[-1]], [slice(*pair) for pair in pairwise(edges)]
