"""The alarms that `video` counts, raised frame by frame in deployment."""

from __future__ import annotations

import math
from collections import deque
from numbers import Real
from statistics import median
from typing import Any

from fpeval.core.errors import InputError, require
from fpeval.core.options import Names, Size
from fpeval.core.timeline import DEFAULT_COOLDOWN, DEFAULT_RULE, EPSILON, AlarmRule
from fpeval.deploy.pictures import as_picture, is_one_picture
from fpeval.deploy.steps import kept_under
from fpeval.deploy.thresholds import Thresholds

# A pause is a dropout if so many frames were due in it, and it is too long for a mere stall.
_FRAMES_MISSED = 10
_SHORTEST_DROPOUT = 1.0
# The usual interval is the median of the last so many, and a second until there is one.
_INTERVALS = 15


class Monitor:
    """Follows one clip or camera under the confs, filters, rules and cooldown of `thresholds`.

    Attributes
    ----------
    on : set of str
        The classes whose alarm is on after the last frame.
    """

    def __init__(self, thresholds: Thresholds, *, camera: str | int | None = None) -> None:
        given = type(thresholds).__name__
        require(isinstance(thresholds, Thresholds), "thresholds", "from `Thresholds.load`", given)
        self.thresholds = thresholds
        self.camera = None if camera is None else thresholds.camera_for(camera)
        self.on = set[str]()
        self._cooldown = DEFAULT_COOLDOWN if thresholds.cooldown is None else thresholds.cooldown
        self._rules = {
            name: AlarmRule.parse(entry.rule or DEFAULT_RULE)
            for name, entry in thresholds.classes.items()
        }
        self._recent = {name: deque[bool](maxlen=rule.window) for name, rule in self._rules.items()}
        self._off_since = dict.fromkeys(self._rules, -math.inf)
        self._last_time: float | None = None
        self._intervals = deque[float](maxlen=_INTERVALS)

    def update(
        self,
        result: Any,
        seconds: float,
        *,
        names: Names | None = None,
        image_size: Size | None = None,
    ) -> list[str]:
        """Take the boxes of the next processed frame, as `Thresholds.apply` does, and its time.

        Returns the classes for which an event begins with this frame. A clock that goes back starts
        a new clip, and a dropout ends any alarm that was on.
        """
        if not (isinstance(seconds, Real) and math.isfinite(seconds)):
            raise InputError(f"`seconds=` must be the frame's time, not {seconds!r}.")
        seen = self._classes_kept(result, names, image_size)
        self._follow_the_clock(float(seconds))
        begun = []
        for name, recent in self._recent.items():
            recent.append(name in seen)
            if sum(recent) >= self._rules[name].needed:
                rested = seconds - self._off_since[name] >= self._cooldown - EPSILON
                if name not in self.on and rested:
                    begun.append(name)
                self.on.add(name)
            elif name in self.on:
                self.on.remove(name)
                self._off_since[name] = seconds
        return begun

    def _classes_kept(self, result: Any, names: Names | None, size: Size | None) -> set[str | None]:
        # `predict` gives a list, even for one frame.
        if isinstance(result, list) and len(result) == 1 and not is_one_picture(result):
            (result,) = result
        output = self.thresholds.output_of(as_picture(result, names, size), self.camera)
        kept = output.boxes.cls[kept_under(self.thresholds.steps, output)]
        return set(self.thresholds.listed_as([output.names[cls] for cls in kept]))

    def _follow_the_clock(self, seconds: float) -> None:
        last = self._last_time
        self._last_time = seconds
        if last is None or seconds == last:
            return
        if seconds < last:
            self._end_alarms(last)
            self._off_since = dict.fromkeys(self._rules, -math.inf)
            return
        usual = median(self._intervals) if self._intervals else 1.0
        self._intervals.append(seconds - last)
        if seconds - last > max(_FRAMES_MISSED * usual, _SHORTEST_DROPOUT):
            self._end_alarms(last + usual)

    def _end_alarms(self, when: float) -> None:
        """The frames before say nothing of those to come."""
        self._off_since |= dict.fromkeys(self.on, when)
        self.on.clear()
        for recent in self._recent.values():
            recent.clear()
