"""Choose a conf, and a rule, for a budget of false events an hour."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fpeval.core.tables import Bools, Floats, Ints
from fpeval.count.confs import conf_keeping
from fpeval.count.events import HOUR, Alarm, AlarmRule, Events
from fpeval.decide.search import passing_run

# A stuck alarm is one event however long it lasts. So false events may also fill no more of the
# footage than the budget would at a minute each, and never more than a quarter.
MINUTES_AN_EVENT, MOST_IN_ALARM = 1, 0.25
_GROWTHS = np.geomspace(1, 1000, 142)


@dataclass(frozen=True)
class HourlyBudget:
    per_hour: float
    confidence: float
    empirical: bool


@dataclass(frozen=True)
class Setting:
    rule: AlarmRule
    conf: float
    bound: float
    confidence: float
    reason: str | None


def choose_setting(
    alarms: Mapping[AlarmRule, Alarm], budget: HourlyBudget, floor: float
) -> Setting:
    """Each rule's lowest conf that holds; then the rule that catches most, and soonest."""
    # Trying several rules is several chances to be lucky, so they share the risk.
    confidence = 1 - (1 - budget.confidence) / len(alarms)
    ranked = []
    for rule, alarm in alarms.items():
        conf, reason = _lowest_conf(alarm, budget, confidence, floor)
        events = alarm.events(conf)
        caught = events.delay[~np.isnan(events.delay)]
        merit = reason is not None, -len(caught), caught.sum(), conf
        bound = float(alarm.rate_bound(events, confidence))
        ranked.append((merit, Setting(rule, conf, bound, confidence, reason)))
    return min(ranked, key=lambda entry: entry[0])[1]


def _lowest_conf(
    alarm: Alarm, budget: HourlyBudget, confidence: float, floor: float
) -> tuple[float, str | None]:
    levels = np.unique(alarm.levels[alarm.levels > np.float32(floor)])[::-1]
    hours, limit = alarm.free_hours, budget.per_hour
    most_seconds = hours * HOUR * min(limit * MINUTES_AN_EVENT / 60, MOST_IN_ALARM)

    def confs(kept: Ints) -> Floats:
        return conf_keeping(levels, kept, floor)

    def holds(events: Events, empirical: bool) -> bool:
        rate = events.false.sum() / hours if empirical else alarm.rate_bound(events, confidence)
        return bool(rate <= limit and events.event_seconds <= most_seconds + 1e-6)

    def walk(empirical: bool) -> float | None:
        def probe(kept: Ints) -> Bools:
            verdicts = np.zeros(len(kept), bool)
            for place, conf in enumerate(confs(kept)):
                if not holds(alarm.events(conf), empirical):
                    break
                verdicts[place] = True
            return verdicts

        # Doubling first keeps the steps fine at the top, where the answer usually is.
        doubled = np.minimum(2 ** np.arange(len(levels).bit_length() + 1), len(levels))
        failed = doubled[~probe(doubled)]
        passed = passing_run(probe, int(failed[0]) if len(failed) else len(levels) + 1)
        return float(confs(np.array([passed - 1]))[0]) if passed else None

    def blind(conf: float) -> bool:
        return bool(len(alarm.truth.start) and np.isnan(alarm.events(conf).delay).all())

    if not hours:
        return float(confs(np.array([0]))[0]), "There is no target-free footage to measure on."
    if (shown := walk(budget.empirical)) is not None and not blind(shown):
        return shown, None
    seen = walk(empirical=True)
    assert seen is not None
    if shown is None and limit:
        return seen, (
            f"{limit:g} an hour at {confidence * 100:.4g}% needs at least "
            f"{-math.log(1 - confidence) / limit:.3g} hours of target-free footage; "
            f"you have {hours:.3g}."
        )
    if not limit and not budget.empirical:
        return seen, "No amount of footage can show a rate of 0; see --empirical."
    if blind(seen):
        return seen, "Every conf within the budget catches none of the true intervals."
    first_catch = passing_run(
        lambda kept: np.array([blind(c) for c in confs(kept)]), len(levels) + 1
    )
    events = alarm.events(float(confs(np.array([first_catch]))[0]))
    enough = _GROWTHS[alarm.rate_bound(events, confidence, _GROWTHS) <= limit]
    more = f"About {enough[0] * hours:.3g} hours" if len(enough) else "Not even 1,000 times as much"
    return seen, (
        f"These {hours:.3g} hours meet the budget but are too few to show it. "
        f"{more}, at the same rate, would."
    )
