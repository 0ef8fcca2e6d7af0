"""Review marks on false events. One that is real becomes a true interval."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from fpeval.core.settings import PathLike
from fpeval.core.tables import REAL, Bools, Floats, Ints, ReviewFile, Run
from fpeval.core.timeline import Timeline, Truth
from fpeval.join.review import placed
from fpeval.read.review import read_marks


class EventMarks(NamedTuple):
    file: ReviewFile
    spans: Truth
    mark: Ints
    unmatched: int

    @classmethod
    def read(cls, path: PathLike, run: Run, timeline: Timeline) -> EventMarks:
        given = read_marks(Path(path), video=True)
        clip, target = placed(given, run)
        length = np.diff(timeline.offsets)[clip]
        start, end = np.minimum(given.place, length[:, None]).T + timeline.offsets[clip]
        fits = (clip >= 0) & (given.place[:, 0] < length)
        spans, mark = Truth(target, clip, start, end).take(fits), given.mark[fits]
        # Of the marks on one event, the last stands.
        stands = np.array(
            [
                not _overlaps(spans, spans.cls[n], spans.start[n], spans.end[n])[n + 1 :].any()
                for n in range(len(mark))
            ],
            bool,
        )
        return cls(given.file, spans.take(stands), mark[stands], int((~fits).sum()))

    def added_to(self, truth: Truth) -> Truth:
        real = self.spans.take(self.mark == REAL)
        new = [not _overlaps(truth, c, a, b).any() for c, _, a, b in zip(*real, strict=True)]
        return Truth._make(
            map(np.concatenate, zip(truth, real.take(np.array(new, bool)), strict=True))
        )

    def on(self, cls: int, start: Floats, end: Floats) -> Ints:
        """The mark on each of a class's events, or -1."""
        found = np.full(len(start), -1, np.int8)
        for n in np.flatnonzero(self.spans.cls == cls):
            found[(start < self.spans.end[n] - 1e-4) & (end > self.spans.start[n] + 1e-4)] = (
                self.mark[n]
            )
        return found


def _overlaps(spans: Truth, cls: int, start: float, end: float) -> Bools:
    return np.asarray((spans.cls == cls) & (spans.start < end) & (spans.end > start))
