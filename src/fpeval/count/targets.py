"""Rank matched detections into one tally per class, and one for all targets together."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fpeval.core.parallel import thread_map
from fpeval.core.tables import ORDINARY, Array, Detections, Groups, Ints, Labels
from fpeval.count.tally import Tally
from fpeval.match.ranking import PACKED, score_keys


def tallies(
    detections: Detections, labels: Labels, status: Ints, groups: Groups, classes: Sequence[int]
) -> list[Tally]:
    """One for each of `classes`, then the pooled one. Ties rank by image, then by file order."""
    ordinary = labels.kind == ORDINARY

    def ranked(keys: Array, spans: list[slice], label_rows: list[Ints]) -> list[Tally]:
        for span in spans:
            keys[span].sort()
        # The score comes back out of the key, which spares a look-up in random order.
        score = np.negative(keys.view(PACKED)["key"]).view(np.float32)
        rows = np.bitwise_and(keys, 0xFFFFFFFF, out=keys)
        image, statuses = detections.image.take(rows), status.take(rows)
        return [
            Tally(
                rows=rows[span],
                score=score[span],
                image=image[span],
                status=statuses[span],
                label_image=labels.image.take(own),
                label_ordinary=ordinary.take(own),
                groups=groups,
            )
            for span, own in zip(spans, label_rows, strict=True)
        ]

    def pooled() -> list[Tally]:
        highest = max(detections.cls.max(initial=0), labels.cls.max(initial=0), *classes)
        wanted = np.zeros(highest + 1, bool)
        wanted[list(classes)] = True
        keys = score_keys(detections.score)
        keys = keys if wanted.all() else keys[wanted[detections.cls]]
        return ranked(keys, [slice(None)], [np.flatnonzero(wanted[labels.cls])])

    def each() -> list[Tally]:
        order, spans = _by_class(detections.cls, classes)
        label_order, label_spans = _by_class(labels.cls, classes)
        keys = score_keys(detections.score.take(order), order)
        return ranked(keys, spans, [label_order[span] for span in label_spans])

    if len(classes) == 1:
        return pooled() * 2
    return [tally for part in thread_map(lambda rank: rank(), [each, pooled]) for tally in part]


def _by_class(cls: Ints, classes: Sequence[int]) -> tuple[Ints, list[slice]]:
    """Rows in order of class, and each class's span of them. NumPy radix-sorts small integers."""
    small = cls.astype(np.min_scalar_type(max(cls.max(initial=0), *classes) + 1))
    order = np.argsort(small, kind="stable")
    edges = small.searchsorted(
        np.arange(max(classes) + 2, dtype=small.dtype), sorter=order
    ).tolist()
    return order, [slice(edges[c], edges[c + 1]) for c in classes]
