"""The alarms that `video` counts, raised frame by frame in deployment."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

from fpeval.core.timeline import DEFAULT_COOLDOWN, DEFAULT_RULE, EPSILON, AlarmRule
from fpeval.deploy.thresholds import Thresholds


class Monitor:
    """Follows one clip or camera under the confs, filters, rules and cooldown of `thresholds`.

    Attributes
    ----------
    on : set of str
        The classes whose alarm is on after the last frame.
    """

    def __init__(self, thresholds: Thresholds, *, camera: str | None = None) -> None:
        self.camera = camera
        self.thresholds = thresholds
        self.on = set[str]()
        classes = thresholds.classes
        self._rules = {
            name: AlarmRule.parse(classes[name].rule or DEFAULT_RULE) for name in classes
        }
        self._recent = {name: deque[bool](maxlen=rule.window) for name, rule in self._rules.items()}
        self._off_since = dict.fromkeys(classes, -math.inf)

    def update(self, result: Any, seconds: float) -> list[str]:
        """Take the `Results` of the next processed frame, and its time on any steady clock.

        Returns the classes for which an event begins with this frame.
        """
        kept = self.thresholds.apply(result, camera=self.camera)
        found = (kept.boxes if kept.obb is None else kept.obb).cls.tolist()
        seen = self.thresholds.listed_as([kept.names[int(cls)] for cls in found])
        cooldown = (
            DEFAULT_COOLDOWN if self.thresholds.cooldown is None else self.thresholds.cooldown
        )
        begun = []
        for name, recent in self._recent.items():
            recent.append(name in seen)
            if sum(recent) >= self._rules[name].needed:
                if name not in self.on and seconds - self._off_since[name] >= cooldown - EPSILON:
                    begun.append(name)
                self.on.add(name)
            elif name in self.on:
                self.on.remove(name)
                self._off_since[name] = seconds
        return begun
