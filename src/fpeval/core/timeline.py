"""Video on one clock, on which the clips follow each other: its frames, and what is true when."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.tables import Bools, Floats, Ints

HOUR = 3600.0
# Frame times carry rounding, and a gap of exactly the cooldown must not count as less.
EPSILON = 1e-6
DEFAULT_RULE = "1/1"
DEFAULT_COOLDOWN = 1.0
MAX_WINDOW = 100_000


class AlarmRule(NamedTuple):
    """The alarm is on while at least `needed` of the last `window` frames keep a detection."""

    needed: int
    window: int

    @classmethod
    def parse(cls, text: str) -> AlarmRule:
        needed, _, window = (part.strip() for part in text.partition("/"))
        whole = needed.isdecimal() and window.isdecimal() and len(text) < 30
        if whole and 1 <= int(needed) <= int(window) <= MAX_WINDOW:
            return cls(int(needed), int(window))
        raise InputError(f"`rule=` must be N/M with 1 <= N <= M, such as 3/5, not {text!r}.")

    def __str__(self) -> str:
        return f"{self.needed}/{self.window}"


@dataclass(frozen=True, eq=False, repr=False)
class Timeline:
    """Processed frame `i` lasts from `edges[i]` to `edges[i + 1]`. `truncated` names clips."""

    first_frame: Ints
    edges: Floats
    truncated: Sequence[str]

    @classmethod
    def of(cls, clips: Sequence[Floats], truncated: Sequence[str] = ()) -> Timeline:
        """From the edges of each clip's frames, on its own clock."""
        offsets = np.cumsum([0, *(edges[-1] for edges in clips)])
        starts = [edges[:-1] + offset for edges, offset in zip(clips, offsets, strict=False)]
        first = np.cumsum([0, *map(len, starts)])
        return cls(first, np.concatenate([*starts, offsets[-1:]]), truncated)

    @cached_property
    def offsets(self) -> Floats:
        """When each clip starts, and then when the last one ends."""
        return self.edges[self.first_frame]

    def clip_of(self, frames: Ints) -> Ints:
        return self.first_frame.searchsorted(frames, "right") - 1


class Truth(NamedTuple):
    """True intervals. They may overlap."""

    cls: Ints
    clip: Ints
    start: Floats
    end: Floats

    @classmethod
    def nothing(cls) -> Truth:
        return cls(np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0))

    def take(self, keep: Bools) -> Truth:
        return Truth(self.cls[keep], self.clip[keep], self.start[keep], self.end[keep])

    def time_before(self, moments: Floats) -> Floats:
        """How much true time lies before each moment."""
        if not len(self.start):
            return np.zeros(len(moments))
        starts, ends = without_overlap(self.start, self.end)
        covered = np.cumsum(ends - starts)
        knots = np.c_[starts, ends].ravel(), np.c_[covered - (ends - starts), covered].ravel()
        return np.asarray(np.interp(moments, *knots))


def without_overlap(start: Floats, end: Floats) -> tuple[Floats, Floats]:
    """Spans in order that cover the same time as those given, but none of it twice."""
    order = np.argsort(start)
    ends = np.maximum.accumulate(end[order])
    return np.maximum(start[order], np.append(0, ends)[:-1]), ends
