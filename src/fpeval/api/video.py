"""False-alarm events per hour of video."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fpeval.api.footage import Filmed, load_footage
from fpeval.api.reading import SCHEMA
from fpeval.core.errors import InputError, counted
from fpeval.core.options import DEFAULT_CONF, Budget, Options, PathLike, require
from fpeval.core.tables import Columns, Document, Floats, Floor, Images, Ints, objects
from fpeval.count.events import HOUR, Alarm, AlarmRule, Events, Truth, alarm_levels
from fpeval.count.figures import plain
from fpeval.count.tally import ratio
from fpeval.decide.per_hour import HourlyBudget, Setting, choose_setting
from fpeval.join.classes import resolve_class
from fpeval.join.floor import floor_of
from fpeval.join.images import UNKNOWN, ImageIndex
from fpeval.read.names import read_names
from fpeval.read.validate import refuse

SWEEP_CONFS = [step / 10 for step in range(1, 10)]


def video(
    clips: PathLike,
    pred: PathLike,
    *,
    truth: PathLike | None = None,
    conf: float = DEFAULT_CONF,
    rule: str | Sequence[str] = "1/1",
    cooldown: float = 1.0,
    max_per_hour: float | None = None,
    confidence: float = 0.95,
    empirical: bool = False,
    **options: Any,
) -> VideoResult:
    """Count alarm events at `conf`; or with `max_per_hour`, choose the conf and one of the rules.

    `truth` is a table of clip, class, start and end. Without one, pass `all_negative=True`.
    """
    settings = Options(**options)
    Budget(confidence=confidence)
    rules = list(
        dict.fromkeys(map(AlarmRule.parse, [rule] if isinstance(rule, str) else rule or ["1/1"]))
    )
    require(0 <= cooldown < np.inf, "cooldown", "0 or more", cooldown)
    require(0 <= (max_per_hour or 0) < np.inf, "max_per_hour", "0 or more", max_per_hour)
    if (truth is None) != settings.all_negative:
        raise InputError("Give either --truth FILE (clip, class, start, end) or --all-negative.")
    notes: list[str] = []
    filmed = load_footage(Path(clips), Path(pred), settings, notes)
    floor = floor_of([filmed.predictions], settings.floor)
    if max_per_hour is None and floor.hides(floor.check(conf, pred)):
        notes.append(
            f"conf {conf:g} is below {floor.conf:g}, where the saved scores end; see --floor."
        )
    names = _class_names(filmed, settings)
    intervals = _intervals(Path(truth), filmed, names, notes) if truth else np.zeros((0, 4))
    wanted = [resolve_class(names, name) for name in settings.wanted_classes]
    return VideoResult(
        filmed=filmed,
        classes={names[cls]: cls for cls in wanted or range(len(names))},
        named=bool(wanted),
        intervals=intervals,
        rules=rules,
        conf=conf,
        cooldown=cooldown,
        floor=floor,
        budget=None if max_per_hour is None else HourlyBudget(max_per_hour, confidence, empirical),
        sources={"clips": str(clips), "pred": str(pred), "truth": truth and str(truth)},
        notes=notes,
    )


@dataclass(frozen=True)
class _Target:
    point: Document
    events: Events
    truth: Truth
    peaks: Columns


@dataclass(frozen=True, kw_only=True, repr=False)
class VideoResult:
    """A name of None means all the target classes together."""

    filmed: Filmed
    classes: dict[str, int]
    named: bool
    # Rows of class, clip, start and end, on the footage's clock.
    intervals: Any
    rules: list[AlarmRule]
    conf: float
    cooldown: float
    floor: Floor
    budget: HourlyBudget | None
    sources: Document
    notes: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """Whether the budget is met: for the classes that were named, or else overall."""
        deciding = [*self.classes] if self.named else [None]
        return all(self._targets[name].point.get("feasible", True) for name in deciding)

    def to_dict(self) -> Document:
        filmed, footage = self.filmed, self.filmed.footage
        seen = np.unique(footage.clip_of(np.unique(filmed.predictions.detections.image)))
        settings = {
            "classes": list(self.classes),
            "classes_named": self.named,
            "rules": list(map(str, self.rules)),
            "cooldown": self.cooldown,
            "stride": filmed.stride,
            "floor": self.floor.conf,
            "budget": self.budget and vars(self.budget),
            "model": filmed.predictions.provenance or None,
        }
        counts = {
            "clips": len(filmed.clips),
            "clips_with_detections": len(seen),
            "frames": len(footage.edges) - 1,
            "hours": footage.edges[-1] / HOUR,
            "truncated": filmed.truncated,
        }
        document: Document = plain(
            {
                "schema": SCHEMA,
                "settings": self.sources | settings,
                "counts": counts,
                "notes": self.notes,
                "classes": {name: self._targets[name].point for name in self.classes},
                "overall": self._targets[None].point,
            }
        )
        return document | ({"feasible": self.passed} if self.budget else {})

    def events(self, name: str | None = None) -> Columns:
        """Each event: its clip, its times there in seconds, whether it is false, and its peak."""
        target, footage = self._targets[name], self.filmed.footage
        clip = footage.clip_of(target.events.first)
        return {
            "clip": objects(self.filmed.clips.names)[clip],
            "start": (footage.edges[target.events.first] - footage.offsets[clip]).round(6),
            "end": (footage.edges[target.events.stop] - footage.offsets[clip]).round(6),
            "false": target.events.false,
            "peak_score": target.peaks["score"].astype(float).round(7),
            "peak_frame": (target.peaks["frame"] - footage.first_frame[clip] + 1)
            * self.filmed.stride
            - 1,
        }

    def peak_boxes(self, name: str | None, events: Ints) -> Floats:
        """The highest-scoring box of some events, as xywh in fractions of the frame."""
        detections, frames = self.filmed.predictions.detections, self._targets[name].peaks["frame"]
        classes = list(self.classes.values()) if name is None else [self.classes[name]]
        rows = np.flatnonzero(np.isin(detections.image, frames[events]))
        rows = rows[np.isin(detections.cls[rows], classes)]
        rows = rows[np.argsort(detections.score[rows], kind="stable")]
        top = dict(zip(detections.image[rows].tolist(), rows, strict=True))
        return self.filmed.boxes(np.array([top[frame] for frame in frames[events].tolist()], int))

    def true_intervals(self, name: str | None = None) -> Columns:
        """Each true interval, with the delay to its first alarm: NaN if it was missed."""
        target = self._targets[name]
        truth, offset = target.truth, self.filmed.footage.offsets[target.truth.clip]
        return {
            "clip": objects(self.filmed.clips.names)[truth.clip],
            "start": (truth.start - offset).round(6),
            "end": (truth.end - offset).round(6),
            "delay": target.events.delay.round(6),
        }

    @cached_property
    def _targets(self) -> dict[str | None, _Target]:
        each: dict[str | None, _Target] = {
            name: self._target([cls]) for name, cls in self.classes.items()
        }
        only = next(iter(each.values())) if len(each) == 1 else None
        return each | {None: only or self._target(list(self.classes.values()))}

    def _target(self, classes: list[int]) -> _Target:
        footage, detections = self.filmed.footage, self.filmed.predictions.detections
        own = np.isin(detections.cls, classes)
        scores = np.zeros(len(footage.edges) - 1, np.float32)
        np.maximum.at(scores, detections.image[own], detections.score[own])
        _, clip, start, end = self.intervals[np.isin(self.intervals[:, 0], classes)].T
        truth = Truth(clip.astype(int), start, end)
        alarms = {
            rule: Alarm(footage, truth, alarm_levels(scores, footage, rule), self.cooldown)
            for rule in self.rules
        }
        rule, conf, verdict = self.rules[0], self.conf, {}
        if self.budget:
            setting = choose_setting(alarms, self.budget, self.floor.conf)
            rule, conf, verdict = setting.rule, setting.conf, self._verdict(setting)
        events = alarms[rule].events(conf)
        rows = [
            (r, c)
            for r in alarms
            for c in sorted({conf, *SWEEP_CONFS})
            if c == conf or c >= self.floor.conf
        ]
        point = {
            "conf": conf,
            "rule": str(rule),
            "below_floor": self.floor.hides(conf),
            "events": _figures(alarms[rule], events),
            **verdict,
            "sweep": [
                {"rule": str(r), "conf": c, "events": _figures(alarms[r], alarms[r].events(c))}
                for r, c in rows
            ],
        }
        # The detections that set an alarm off may come before it.
        since = np.maximum(
            events.first - rule.window + 1, footage.first_frame[footage.clip_of(events.first)]
        )
        peaks = np.array(
            [a + scores[a:b].argmax() for a, b in zip(since, events.stop, strict=True)], int
        )
        return _Target(point, events, truth, {"frame": peaks, "score": scores[peaks]})

    def _verdict(self, setting: Setting) -> Document:
        assert self.budget
        return {
            "feasible": setting.reason is None,
            "guaranteed": setting.reason is None and not self.budget.empirical,
            "basis": "empirical" if setting.reason or self.budget.empirical else "bound",
            "reason": setting.reason,
            "bound": setting.bound,
            "confidence": setting.confidence,
        }


def _figures(alarm: Alarm, events: Events) -> Document:
    false, hours = int(events.false.sum()), alarm.free_hours
    delays = events.delay[~np.isnan(events.delay)]
    interval = [float(alarm.rate_bound(events, level)) for level in (0.025, 0.975)]
    return {
        "total": len(events.false),
        "false": false,
        "target_free_hours": hours,
        "false_per_hour": false / hours if hours else None,
        "false_per_hour_interval": interval if hours else None,
        "alarm_share": events.alarm_seconds / HOUR / hours if hours else None,
        "intervals": len(events.delay),
        "caught": len(delays),
        "caught_share": float(ratio(len(delays), len(events.delay))),
        "median_delay": float(np.median(delays).round(6)) if len(delays) else None,
        "max_delay": float(delays.max().round(6)) if len(delays) else None,
    }


def _class_names(filmed: Filmed, options: Options) -> list[str]:
    predictions = filmed.predictions
    used = int(predictions.detections.cls.max(initial=0)) + 1
    names = list(predictions.names.values()) or (read_names(options.names) if options.names else [])
    if names and used > len(names):
        raise InputError(
            f"{predictions.source} has a class {used - 1}, but only {counted(len(names), 'name')}."
        )
    return names or [str(cls) for cls in range(used)]


def _intervals(path: Path, filmed: Filmed, names: list[str], notes: list[str]) -> Any:
    from fpeval.read.intervals import read_intervals

    truth, offsets = read_intervals(path), filmed.footage.offsets
    everything = Images.named(filmed.clips.names + filmed.skipped)
    clip = ImageIndex(everything).rows(truth.clips, notes, repeats=True)[0][truth.clip]
    refuse(
        clip == UNKNOWN, truth.where, lambda row: f"no clip {truth.clips.names[truth.clip[row]]!r}."
    )
    try:
        cls = np.array([resolve_class(names, name) for name in truth.names], int)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    rows = np.c_[cls, clip, truth.start, truth.end]
    counts = clip < len(filmed.clips)
    length = np.diff(offsets)[np.where(counts, clip, 0)]
    beyond = counts & (truth.start >= length)
    whole = ~np.isin(objects(everything.names)[clip], filmed.truncated)
    refuse(
        beyond & whole,
        truth.where,
        lambda row: f"it starts after the clip's {length[row]:g} seconds.",
    )
    if beyond.any():
        notes.append(f"Left out {counted(int(beyond.sum()), 'interval')} beyond what was decoded.")
    rows[:, 3] = np.minimum(rows[:, 3], length)
    rows = rows[counts & ~beyond]
    rows[:, 2:] += offsets[rows[:, 1].astype(int), None]
    return rows
