"""Alarms on video: from each frame's top score to events, at any conf."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.tables import Array, Bools, Floats, Ints
from fpeval.count.bounds import extrapolated, gamma_quantile

HOUR = 3600.0
# Frame times carry rounding, and a gap of exactly the cooldown must not count as less.
_EPSILON = 1e-6
MAX_WINDOW = 100_000


class AlarmRule(NamedTuple):
    """The alarm is on while at least `needed` of the last `window` frames keep a detection."""

    needed: int
    window: int

    @classmethod
    def parse(cls, text: str) -> AlarmRule:
        needed, _, window = (part.strip() for part in text.partition("/"))
        if (
            needed.isdecimal()
            and window.isdecimal()
            and 1 <= int(needed) <= int(window) <= MAX_WINDOW
        ):
            return cls(int(needed), int(window))
        raise InputError(f"--rule must be N/M with 1 <= N <= M, such as 3/5, not {text!r}.")

    def __str__(self) -> str:
        return f"{self.needed}/{self.window}"


@dataclass(frozen=True)
class Footage:
    """The processed frames of all clips, on one clock on which the clips follow each other."""

    first_frame: Ints
    edges: Floats

    @classmethod
    def of(cls, frames: Ints, start: Floats, end: Floats) -> Footage:
        """From each clip's number of frames, and each frame's times within its clip."""
        first = np.append(0, np.cumsum(frames))
        offsets = np.append(0, np.cumsum(end[first[1:] - 1]))
        return cls(first, np.append(start + offsets[:-1].repeat(frames), offsets[-1]))

    @cached_property
    def offsets(self) -> Floats:
        """When each clip starts, and then when the last one ends."""
        return self.edges[self.first_frame]

    def clip_of(self, frames: Ints) -> Ints:
        return self.first_frame.searchsorted(frames, "right") - 1


@dataclass(frozen=True)
class Truth:
    """One target's true intervals on the footage's clock. They may overlap."""

    clip: Ints
    start: Floats
    end: Floats

    def time_before(self, moments: Floats) -> Floats:
        """How much true time lies before each moment."""
        if not len(self.start):
            return np.zeros(len(moments))
        order = np.argsort(self.start)
        ends = np.maximum.accumulate(self.end[order])
        starts = np.maximum(self.start[order], np.append(0, ends[:-1]))
        covered = np.cumsum(ends - starts)
        knots = np.c_[starts, ends].ravel(), np.c_[covered - (ends - starts), covered].ravel()
        return np.asarray(np.interp(moments, *knots))


@dataclass(frozen=True)
class Events:
    """Frames are half-open ranges. `delay` is per true interval, NaN if it was never caught."""

    first: Ints
    stop: Ints
    false: Bools
    delay: Floats
    # Target-free seconds with the alarm on; and inside an event, counting its short pauses.
    alarm_seconds: float
    event_seconds: float


def alarm_levels(scores: Floats, footage: Footage, rule: AlarmRule) -> Floats:
    """Per frame, the conf below which the alarm is on: the Nth highest of the last M scores."""
    if rule.window == 1:
        return scores
    from scipy.ndimage import rank_filter

    levels = np.empty_like(scores)
    for first, stop in zip(footage.first_frame[:-1], footage.first_frame[1:], strict=True):
        padded = np.concatenate([np.zeros(2 * rule.window, scores.dtype), scores[first:stop]])
        trailing = rank_filter(padded, -rule.needed, rule.window, origin=(rule.window - 1) // 2)
        levels[first:stop] = trailing[2 * rule.window :]
    return levels


@dataclass(frozen=True)
class Alarm:
    """One target under one rule."""

    footage: Footage
    truth: Truth
    levels: Floats
    cooldown: float

    @cached_property
    def _blocks(self) -> tuple[Floats, Floats]:
        """The starts and target-free hours of blocks: clips, with long ones cut by the hour."""
        offsets = self.footage.offsets
        pieces = np.maximum(np.round(np.diff(offsets) / HOUR), 1).astype(int)
        spans = zip(offsets[:-1], offsets[1:], pieces, strict=True)
        edges = np.concatenate(
            [*(np.linspace(*span, endpoint=False) for span in spans), offsets[-1:]]
        )
        free = np.diff(edges - self.truth.time_before(edges))
        return edges[:-1], np.where(free > _EPSILON, free / HOUR, 0)

    @property
    def free_hours(self) -> float:
        return float(self._blocks[1].sum())

    def events(self, conf: float) -> Events:
        footage, edges, truth = self.footage, self.footage.edges, self.truth
        on = self.levels > np.float32(conf)
        opens, closes = on.copy(), on.copy()
        opens[1:] &= ~on[:-1]
        closes[:-1] &= ~on[1:]
        starts, lasts = footage.first_frame[:-1], footage.first_frame[1:] - 1
        opens[starts], closes[lasts] = on[starts], on[lasts]
        rises, falls = np.flatnonzero(opens), np.flatnonzero(closes) + 1

        apart = np.ones(len(rises) + 1, bool)
        apart[1:-1] = edges[rises[1:]] - edges[falls[:-1]] >= self.cooldown - _EPSILON
        apart[1:-1] |= np.diff(footage.clip_of(rises)) != 0
        first, stop = rises[apart[:-1]], falls[apart[1:]]

        # Each interval overlaps a run of events. An instant belongs to the frame that it falls in.
        since = edges[stop].searchsorted(truth.start + _EPSILON, "right")
        until = edges[first].searchsorted(np.maximum(truth.end - _EPSILON, truth.start + _EPSILON))
        caught = until > since
        marks = np.bincount(since[caught], minlength=len(first) + 1)
        marks -= np.bincount(until[caught], minlength=len(first) + 1)
        delay = np.full(len(caught), np.nan)
        delay[caught] = np.maximum(edges[first[since[caught]]] - truth.start[caught], 0)
        return Events(
            first=first,
            stop=stop,
            false=np.cumsum(marks)[:-1] == 0,
            delay=delay,
            alarm_seconds=self._free_seconds(rises, falls),
            event_seconds=self._free_seconds(first, stop),
        )

    def _free_seconds(self, first: Ints, stop: Ints) -> float:
        start, end = self.footage.edges[first], self.footage.edges[stop]
        true = self.truth.time_before(end) - self.truth.time_before(start)
        return max(float((end - start - true).sum()), 0.0)

    def dispersion(self, events: Events) -> float:
        """How much more the false events vary between blocks than a Poisson process's would."""
        starts, hours = self._blocks
        block = starts.searchsorted(self.footage.edges[events.first[events.false]], "right") - 1
        counts, hours = np.bincount(block, minlength=len(hours))[hours > 0], hours[hours > 0]
        if len(hours) < 2 or not counts.any():
            return 1.0
        scatter = np.square(counts - counts.sum() * hours / hours.sum()).sum()
        return max(1.0, float(scatter / counts.sum() / (1 - np.square(hours / hours.sum()).sum())))

    def rate_bound(self, events: Events, level: float, growth: Array | float = 1.0) -> Floats:
        """A quasi-Poisson quantile of false events an hour; exact when blocks do not differ.

        `growth` asks what it would be on that many times the footage, at the same rate.
        """
        spread, false = self.dispersion(events), np.asarray(events.false.sum() * growth)
        extra = extrapolated(spread) if level > 0.5 else 0
        hours = (self.free_hours or np.nan) * growth
        return gamma_quantile(false, spread * false, extra, level) / hours
