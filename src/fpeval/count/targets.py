"""Split matched detections into one tally per class, and one for all targets together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fpeval.core.tables import ORDINARY, Array, Detections, Groups, Ints, Labels
from fpeval.count.tally import Tally
from fpeval.match.pairs import rank


@dataclass(frozen=True)
class Targets:
    detections: Detections
    labels: Labels
    verdict: Ints
    groups: Groups
    classes: Sequence[int]
    class_count: int

    @cached_property
    def overall(self) -> Tally:
        wanted = np.zeros(self.class_count, bool)
        wanted[list(self.classes)] = True
        rows = rank(self.detections.score)
        if not wanted.all():
            rows = rows[wanted[self.detections.cls[rows]]]
        return self._tally(rows, np.flatnonzero(wanted[self.labels.cls]))

    @cached_property
    def each(self) -> list[Tally]:
        """In the order of `classes`."""
        if len(self.classes) == 1:
            return [self.overall]
        ranked = self.overall.rows
        places = self._by_class(self.detections.cls.astype(np.uint16).take(ranked))
        label_rows = self._by_class(self.labels.cls.astype(np.uint16))
        return [self._tally(ranked.take(places[c]), label_rows[c]) for c in self.classes]

    def _by_class(self, cls: Array) -> list[Ints]:
        # NumPy radix-sorts 16-bit keys.
        order = np.argsort(cls, kind="stable")
        return list(np.split(order, cls.take(order).searchsorted(np.arange(1, self.class_count))))

    def _tally(self, rows: Ints, label_rows: Ints) -> Tally:
        return Tally(
            rows=rows,
            score=self.detections.score.take(rows),
            image=self.detections.image.take(rows),
            verdict=self.verdict.take(rows),
            label_image=self.labels.image[label_rows],
            label_ordinary=self.labels.kind[label_rows] == ORDINARY,
            groups=self.groups,
        )
