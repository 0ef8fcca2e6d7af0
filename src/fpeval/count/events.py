"""Alarms on video: from the frames that keep a detection to events, and their rate an hour."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fpeval.core.records import Interval, Record
from fpeval.core.tables import Array, Bools, Detections, Floats, Ints
from fpeval.core.timeline import EPSILON, HOUR, AlarmRule, Timeline, Truth, without_overlap
from fpeval.count.uncertainty.bounds import GROUPS_TO_SEE_BURSTS, extrapolated, gamma_quantile

# A nuisance that flickers gives several events, nearly always within one such block.
BURST_SECONDS = 120
# Of seeing bursts in events that are independent.
_RISK = 0.01


class _Blocks(NamedTuple):
    """When each stretch of the footage starts, and its target-free hours."""

    starts: Floats
    hours: Floats

    def counts(self, moments: Floats) -> Ints:
        block = self.starts.searchsorted(moments, "right") - 1
        return np.bincount(block, minlength=len(self.hours))[self.hours > 0]

    def dispersion(self, moments: Floats) -> float:
        """How much more the events vary between blocks than a Poisson process's would."""
        counts = self.counts(moments)
        share = self._shares()
        if len(share) < 2 or not counts.any():
            return 1.0
        scatter = np.square(counts - counts.sum() * share).sum()
        return max(1.0, float(scatter / counts.sum() / (1 - share @ share)))

    def bursts(self, moments: Floats) -> float:
        """The dispersion, if more events share a block than chance allows."""
        from scipy.special import pdtrc

        counts = self.counts(moments).astype(float)
        share = self._shares()
        pairs = counts @ (counts - 1) / 2
        total = counts.sum()
        chance = pdtrc(pairs - 1, total * (total - 1) / 2 * (share @ share)) if pairs else 1
        return self.dispersion(moments) if chance < _RISK else 1.0

    def _shares(self) -> Floats:
        shares: Floats = self.hours[self.hours > 0] / (self.hours.sum() or 1)
        return shares


class FrameScores(NamedTuple):
    """One class: the rising frames that it is detected in, with the top detection of each."""

    frames: Ints
    scores: Floats
    rows: Ints
    truth: Truth

    @classmethod
    def of(cls, target: int, found: Detections, timeline: Timeline, truth: Truth) -> FrameScores:
        assert found.frame is not None
        rows = np.flatnonzero(found.cls == target)
        frames = timeline.first_frame[found.image[rows]] + found.frame[rows]
        order = np.lexsort((-found.score[rows], frames))
        top = order[np.diff(frames[order], prepend=-1) > 0]
        return cls(frames[top], found.score[rows[top]], rows[top], truth.take(truth.cls == target))


class Events(NamedTuple):
    """One class's. Frames are half-open ranges: the alarm is on from each of `rises` to its fall,
    and an event runs from `first` to `stop`. `delay` is per true interval, NaN if it was missed.
    """

    rises: Ints
    falls: Ints
    first: Ints
    stop: Ints
    false: Bools
    delay: Floats
    rule: AlarmRule


class EventMetrics(Record, frozen=True):
    total: int
    false: int
    target_free_hours: float
    false_per_hour: float | None
    false_per_hour_interval: Interval | None
    alarm_share: float | None
    intervals: int
    caught: int
    caught_share: float | None
    median_delay: float | None
    max_delay: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Alarms:
    """Some classes, counted together. Each has its own events, which only its own truth excuses."""

    timeline: Timeline
    frame_scores: Sequence[FrameScores]
    cooldown: float

    def at(self, conf: float, rule: AlarmRule) -> list[Events]:
        return [self.events(t, t.scores > np.float32(conf), rule) for t in self.frame_scores]

    def events(self, track: FrameScores, kept: Bools, rule: AlarmRule) -> Events:
        timeline = self.timeline
        edges = self.timeline.edges
        truth = track.truth
        # The alarm is on from a kept frame until the Nth last one leaves the window or the clip.
        frames = track.frames[kept]
        rises = frames[rule.needed - 1 :]
        clip = timeline.clip_of(oldest := frames[: len(rises)])
        falls = np.minimum(oldest + rule.window, timeline.first_frame[clip + 1])
        rises, falls, clip = (column[rises < falls] for column in (rises, falls, clip))
        apart = np.ones(len(rises) + 1, bool)
        apart[1:-1] = (rises[1:] > falls[:-1]) | (clip[1:] != clip[:-1])
        rises = rises[apart[:-1]]
        falls = falls[apart[1:]]
        clip = clip[apart[:-1]]

        apart = np.ones(len(rises) + 1, bool)
        apart[1:-1] = edges[rises[1:]] - edges[falls[:-1]] >= self.cooldown - EPSILON
        apart[1:-1] |= clip[1:] != clip[:-1]
        first = rises[apart[:-1]]
        stop = falls[apart[1:]]

        # Each interval overlaps a run of events. An instant belongs to the frame that it falls in.
        since = edges[stop].searchsorted(truth.start + EPSILON, "right")
        until = edges[first].searchsorted(np.maximum(truth.end - EPSILON, truth.start + EPSILON))
        caught = until > since
        marks = np.bincount(since[caught], minlength=len(first) + 1)
        marks -= np.bincount(until[caught], minlength=len(first) + 1)
        delay = np.full(len(caught), np.nan)
        delay[caught] = np.maximum(edges[first[since[caught]]] - truth.start[caught], 0)
        return Events(rises, falls, first, stop, np.cumsum(marks)[:-1] == 0, delay, rule)

    @cached_property
    def truth(self) -> Truth:
        return Truth(*map(np.concatenate, zip(*(t.truth for t in self.frame_scores), strict=True)))

    def _cut(self, seconds: float) -> _Blocks:
        """Clips, with long ones cut into blocks of about `seconds`."""
        offsets = self.timeline.offsets
        pieces = np.maximum(np.round(np.diff(offsets) / seconds), 1).astype(int)
        places = np.interp(np.arange(pieces.sum() + 1), np.append(0, np.cumsum(pieces)), offsets)
        free = np.diff(places - self.truth.time_before(places))
        return _Blocks(places[:-1], np.where(free > EPSILON, free / HOUR, 0))

    @cached_property
    def _hours(self) -> _Blocks:
        return self._cut(HOUR)

    @cached_property
    def _minutes(self) -> _Blocks:
        return self._cut(BURST_SECONDS)

    @property
    def free_hours(self) -> float:
        return float(self._hours.hours.sum())

    def free_seconds(self, spans: Sequence[tuple[Ints, Ints]]) -> float:
        """The target-free time that any of some ranges of frames covers."""
        sides = (self.timeline.edges[np.concatenate(side)] for side in zip(*spans, strict=True))
        start, end = without_overlap(*sides)
        true = self.truth.time_before(end) - self.truth.time_before(start)
        return max(float((end - start - true).sum()), 0.0)

    def rate_bound(self, events: list[Events], level: float, growth: Array | float = 1.0) -> Floats:
        """A quasi-Poisson quantile of false events an hour; exact when blocks do not differ.

        `growth` asks what it would be on that many times the footage, at the same rate.
        """
        starts = self._false_starts(events)
        rules = [own.rule for own in events]
        bursts = max(self._minutes.bursts(starts), self._bursts_further_down(tuple(rules)))
        spread = max(self._hours.dispersion(starts), bursts)
        false = np.asarray(len(starts) * growth)
        extra = extrapolated(spread) if level > 0.5 else 0
        hours = (self.free_hours or np.nan) * growth
        return gamma_quantile(false, spread * false, extra, level) / hours

    def _false_starts(self, events: list[Events]) -> Floats:
        return np.concatenate([self.timeline.edges[own.first[own.false]] for own in events])

    def _bursts_further_down(self, rules: tuple[AlarmRule, ...]) -> float:
        """The top events are too few to show how nuisances flicker, so look at lower confs."""
        if rules not in self._bursts:
            scores = np.sort(np.concatenate([track.scores for track in self.frame_scores]))[::-1]
            self._bursts[rules] = 1.0
            for level in range(2, len(scores).bit_length() + 1):
                lowest = scores[min(2**level, len(scores)) - 1]
                pairs = zip(self.frame_scores, rules, strict=True)
                starts = self._false_starts(
                    [self.events(t, t.scores >= lowest, r) for t, r in pairs]
                )
                self._bursts[rules] = max(self._bursts[rules], self._minutes.bursts(starts))
                if np.count_nonzero(self._minutes.counts(starts)) >= GROUPS_TO_SEE_BURSTS:
                    break
        return self._bursts[rules]

    @cached_property
    def _bursts(self) -> dict[tuple[AlarmRule, ...], float]:
        return {}

    def metrics(self, events: list[Events]) -> EventMetrics:
        false = false_events(events)
        hours = self.free_hours
        delays = caught_delays(events)
        low, high = (float(self.rate_bound(events, level)) for level in (0.025, 0.975))
        in_alarm = self.free_seconds([(own.rises, own.falls) for own in events]) / HOUR
        intervals = len(self.truth.start)
        return EventMetrics(
            total=sum(len(own.first) for own in events),
            false=false,
            target_free_hours=hours,
            false_per_hour=false / hours if hours else None,
            false_per_hour_interval=(low, high) if hours else None,
            alarm_share=in_alarm / hours if hours else None,
            intervals=intervals,
            caught=len(delays),
            caught_share=len(delays) / intervals if intervals else None,
            median_delay=float(np.median(delays).round(6)) if len(delays) else None,
            max_delay=float(delays.max().round(6)) if len(delays) else None,
        )


def false_events(events: list[Events]) -> int:
    return sum(int(own.false.sum()) for own in events)


def caught_delays(events: list[Events]) -> Floats:
    return np.concatenate([own.delay[~np.isnan(own.delay)] for own in events])
