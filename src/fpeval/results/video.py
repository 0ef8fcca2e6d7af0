"""Video under thresholds: its events, and their figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from msgspec import structs

from fpeval.analysis.review import LIKE_REAL, ReviewCounts
from fpeval.core.classes import resolve_class
from fpeval.core.errors import InputError
from fpeval.core.options import Class
from fpeval.core.records import Json, Record
from fpeval.core.tables import Bools, Columns, Floats, Ints, objects
from fpeval.core.timeline import HOUR, AlarmRule, Timeline, Truth
from fpeval.count.events import Alarms, EventMetrics, Events, FrameScores, false_events
from fpeval.decide import per_hour
from fpeval.decide.decision import unless_dead
from fpeval.deploy.runs import above_confs
from fpeval.deploy.thresholds import Evidence
from fpeval.join.marks import EventMarks
from fpeval.results.outcome import Outcome, Target

SWEEP_CONFS = [step / 10 for step in range(1, 10)]


class Setting(Record, frozen=True):
    """The events at one rule and conf. Either is None where the classes have different ones."""

    rule: str | None
    conf: float | None
    events: EventMetrics


class VideoPoint(Setting, frozen=True):
    below_floor: bool
    sweep: tuple[Setting, ...]


def alarms_of(
    frame_scores: Mapping[str, FrameScores], name: Target, timeline: Timeline, cooldown: float
) -> Alarms:
    return Alarms(
        timeline, list(frame_scores.values()) if name is None else [frame_scores[name]], cooldown
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class VideoOutcome(Outcome):
    """Every event belongs to one class. `points` has them all together under None."""

    timeline: Timeline
    frame_scores: Mapping[str, FrameScores]
    # The rules of the table over conf.
    rules: Sequence[AlarmRule]
    truth_source: str | None
    # The true intervals that were given, without those that the marks add.
    given_truth: Truth
    marks: EventMarks | None = None

    @property
    def stride(self) -> int:
        return self.applied.inference.stride if self.applied.inference else 1

    @property
    def hours(self) -> float:
        return float(self.timeline.edges[-1] / HOUR)

    @cached_property
    def points(self) -> dict[Target, VideoPoint]:
        return {name: self._point(name) for name in (*self.run.names, None)}

    @property
    def review(self) -> ReviewCounts:
        """The marks, and the false events that score like true ones and have none."""
        pending = sum(int(self.pending(name).sum()) for name in self.run.names)
        if self.marks is None:
            return ReviewCounts(pending=pending)
        return ReviewCounts.of(self.marks.mark, pending, self.marks.unmatched)

    def false_events_before_review(self) -> int:
        classes = zip(self.run.names, self.run.classes, strict=True)
        truth = self.given_truth
        frame_scores = {
            n: self.frame_scores[n]._replace(truth=truth.take(truth.cls == c)) for n, c in classes
        }
        return false_events(list(replace(self, frame_scores=frame_scores)._events.values()))

    def recall_of(self, name: Target) -> float | None:
        return self.points[name].events.caught_share

    def marks_on(self, name: str) -> Ints:
        """The mark on each of a class's events, or -1."""
        events = self._events[name]
        edges = self.timeline.edges
        if self.marks is None:
            return np.full(len(events.first), -1)
        return self.marks.on(
            self.run.dataset.names.index(name), edges[events.first], edges[events.stop]
        )

    def pending(self, name: str) -> Bools:
        false = self._events[name].false
        peaks = self.frame_scores[name].scores[self._peaks[name]]
        like_real = peaks > (np.inf if false.all() else np.quantile(peaks[~false], LIKE_REAL))
        return np.asarray(false & like_real & (self.marks_on(name) < 0))

    def frames_of(self, name: str, event: int) -> Ints:
        """The frames of an event that keep a detection, as places on the timeline."""
        scores = self.frame_scores[name]
        events = self._events[name]
        inside = (scores.frames >= events.first[event]) & (scores.frames < events.stop[event])
        return np.compress(
            inside & (scores.scores > np.float32(self.applied.of(name))), scores.frames
        )

    def gated(self) -> VideoOutcome:
        decisions = {}
        for name in (*self.run.names, None):
            alarms = self._alarms(name)
            events = [self._events[n] for n in self._names(name)]
            decision = per_hour.gate(
                alarms, events, self.budget, below_floor=self._below_floor(name)
            )
            decisions[name] = unless_dead(self.run, decision, has_truth=len(alarms.truth.start) > 0)
        return replace(self, decisions=decisions)

    def to_dict(self) -> Json:
        """The JSON document."""
        run = self.run
        budget = self.budget
        limit = {"per_hour": budget.max_per_hour, "confidence": budget.confidence}
        settings: Json = {"clips": run.dataset.source, "truth": self.truth_source}
        settings |= {"rules": list(map(str, self.rules)), "cooldown": self.applied.cooldown}
        settings |= {"stride": self.stride}
        settings |= {"budget": limit | {"empirical": budget.empirical} if budget.limits else None}
        counts = {
            "clips": len(run.dataset.images),
            "clips_with_detections": run.images_with_detections,
            "frames": len(self.timeline.edges) - 1,
            "hours": self.hours,
            "truncated": list(self.timeline.truncated),
        }
        points = {name: self._point_json(point, name) for name, point in self.points.items()}
        for name, decision in self.decisions.items():
            check = decision.limits[0] if decision.limits else None
            points[name] |= {key: check and getattr(check, key) for key in ("bound", "confidence")}
        return self._document(settings, counts, points)

    def events(self, name: Class | None = None) -> Columns:
        """Each event: its class and clip, its times there, whether it is false, and its peak."""
        timeline = self.timeline
        parts = []
        for own in self._names(name):
            events = self._events[own]
            scores = self.frame_scores[own]
            peaks = self._peaks[own]
            clip = timeline.clip_of(events.first)
            frame = scores.frames[peaks] - timeline.first_frame[clip]
            parts.append(
                self._spans(own, clip, timeline.edges[events.first], timeline.edges[events.stop])
                | {"false": events.false, "peak_score": scores.scores[peaks].astype(float).round(7)}
                | {"peak_frame": (frame + 1) * self.stride - 1}
            )
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

    def true_intervals(self, name: Class | None = None) -> Columns:
        """Each true interval, with the delay to its first alarm: NaN if it was missed."""
        parts = [
            self._spans(own, *self.frame_scores[own].truth[1:])
            | {"delay": self._events[own].delay.round(6)}
            for own in self._names(name)
        ]
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

    def peak_boxes(self, name: Class | None = None) -> Floats:
        """Each event's highest-scoring box: left, top, width, height in fractions of the frame."""
        rows = np.concatenate(
            [self.frame_scores[own].rows[self._peaks[own]] for own in self._names(name)]
        )
        boxes = self.run.detections.take(rows)
        dataset = self.run.dataset
        return (boxes if dataset.normalised else boxes.scaled(1 / dataset.images.sizes)).ltwh

    def _names(self, name: Class | None) -> list[str]:
        if name is None:
            return self.run.names
        if (
            own := self.run.dataset.names[resolve_class(self.run.dataset.names, name)]
        ) not in self.frame_scores:
            raise InputError(f"{own!r} is not one of the target classes.")
        return [own]

    def _alarms(self, name: Target) -> Alarms:
        return alarms_of(self.frame_scores, name, self.timeline, self.applied.cooldown or 0)

    def _rule(self, name: str) -> AlarmRule:
        return AlarmRule.parse(self.applied.classes[name].rule or "")

    @cached_property
    def _events(self) -> dict[str, Events]:
        keeps = above_confs(self.run, self.applied)
        return {
            name: self._alarms(name).events(frames, keeps[frames.rows], self._rule(name))
            for name, frames in self.frame_scores.items()
        }

    @cached_property
    def _peaks(self) -> dict[str, Ints]:
        """Where in its frame scores each event has its highest score."""
        peaks = {}
        for name, (_, _, first, stop, *_) in self._events.items():
            # The detections that set an alarm off may come before it.
            opening = self.timeline.first_frame[self.timeline.clip_of(first)]
            since = np.maximum(first - self._rule(name).window + 1, opening)
            scores = self.frame_scores[name]
            spans = zip(
                scores.frames.searchsorted(since), scores.frames.searchsorted(stop), strict=True
            )
            peaks[name] = np.array([a + scores.scores[a:b].argmax() for a, b in spans], np.intp)
        return peaks

    def _spans(self, name: str, clip: Ints, start: Floats, end: Floats) -> Columns:
        offset = self.timeline.offsets[clip]
        clips = objects(self.run.dataset.images.names)
        times = {"start": (start - offset).round(6), "end": (end - offset).round(6)}
        return {"class": objects([name] * len(clip)), "clip": clips[clip], **times}

    def _below_floor(self, name: Target) -> bool:
        return self.run.floor.hides(min(map(self.applied.of, self._names(name))))

    def _point(self, name: Target) -> VideoPoint:
        alarms = self._alarms(name)
        names = self._names(name)
        conf = self.conf if name is None else self.applied.of(name)
        rule, *other_rules = {str(self._rule(own)) for own in names}
        confs = {conf, *(c for c in SWEEP_CONFS if c >= self.run.floor.conf)}
        return VideoPoint(
            rule=None if other_rules else rule,
            conf=conf,
            events=alarms.metrics([self._events[own] for own in names]),
            below_floor=self._below_floor(name),
            sweep=tuple(
                Setting(str(each), at, alarms.metrics(alarms.at(at, each)))
                for each in self.rules
                for at in sorted(c for c in confs if c is not None)
            ),
        )

    def _with_sizes(self, evidence: Evidence, name: Target) -> Evidence:
        alarms = self._alarms(name)
        return structs.replace(evidence, hours=alarms.free_hours, labels=len(alarms.truth.start))
