"""Rank matched detections into one tally per class, and one for all targets together."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fpeval.core.parallel import thread_map
from fpeval.core.tables import ORDINARY, Array, Detections, Groups, Ints, Labels
from fpeval.count.tallies import Tallies
from fpeval.count.tally import Tally

# An int64 whose high half is the key and whose low half is the row, which breaks ties.
PACKED = np.dtype([("row", "i4"), ("key", "i4")][:: 1 if sys.byteorder == "little" else -1])


def tallies(
    detections: Detections, labels: Labels, status: Ints, groups: Groups, classes: Sequence[int]
) -> tuple[Tallies, Tally]:
    """Those of `classes`, and the pooled one. Ties rank by image, then by file order."""
    # Each class's place among the targets, with the others after the last.
    highest = max(detections.cls.max(initial=0), labels.cls.max(initial=0), *classes)
    place = np.full(highest + 1, len(classes), np.min_scalar_type(len(classes)))
    place[list(classes)] = np.arange(len(classes))

    def in_order(keys: Array, label_rows: Ints) -> Tally:
        # The score comes back out of the key, which spares a look-up in random order.
        score = np.negative(keys.view(PACKED)["key"]).view(np.float32)
        rows = np.bitwise_and(keys, 0xFFFFFFFF, out=keys)
        return Tally(
            rows=rows,
            score=score,
            image=detections.image.take(rows),
            status=status.take(rows),
            label_image=labels.image.take(label_rows),
            label_ordinary=labels.kind.take(label_rows) == ORDINARY,
            groups=groups,
        )

    def pooled() -> Tallies:
        keys, wanted = score_keys(detections.score), place < len(classes)
        keys = keys if wanted.all() else keys[wanted[detections.cls]]
        keys.sort()
        return Tallies([in_order(keys, np.flatnonzero(wanted[labels.cls]))])

    def each() -> Tallies:
        order, spans = _by_target(place.take(detections.cls), len(classes))
        label_order, label_spans = _by_target(place.take(labels.cls), len(classes))
        keys = score_keys(detections.score.take(order), order)
        for span in spans:
            keys[span].sort()
        joined = in_order(keys, label_order)
        own = [joined.only(*pair) for pair in zip(spans, label_spans, strict=True)]
        return Tallies(own, joined)

    ranked = thread_map(lambda rank: rank(), [each, pooled] if len(classes) > 1 else [pooled])
    return ranked[0], ranked[-1].each[0]


def _by_target(place: Array, targets: int) -> tuple[Ints, list[slice]]:
    """The targets' rows in order, and each one's span of them. NumPy radix-sorts small integers."""
    order = np.argsort(place, kind="stable")
    edges = place.searchsorted(np.arange(targets + 1, dtype=place.dtype), sorter=order).tolist()
    return order[: edges[-1]], [slice(*pair) for pair in pairwise(edges)]


def score_keys(scores: Array, rows: Ints | None = None) -> Ints:
    """Packed keys that rise as float32 scores of 0 or more fall. `rows` are overwritten."""
    packed = np.arange(len(scores), dtype=np.int64) if rows is None else rows
    np.negative(scores.view(np.int32), out=packed.view(PACKED)["key"])
    return packed
