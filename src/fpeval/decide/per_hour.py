"""Hold a budget of false events an hour, and choose the conf and the rule that hold it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from fpeval.core.budget import Budget, Check, HoldsFor
from fpeval.core.notes import Note
from fpeval.core.records import defined
from fpeval.core.tables import Bools, Floats, Ints
from fpeval.core.timeline import EPSILON, HOUR, AlarmRule
from fpeval.count.confs import conf_keeping
from fpeval.count.events import Alarms, Events, caught_delays, false_events
from fpeval.count.uncertainty.bounds import MIN_GROUPS
from fpeval.decide.decision import Decision
from fpeval.decide.limits import passing_run
from fpeval.decide.reasons import why_not

# A stuck alarm is one event however long it lasts. So false events may also fill no more of the
# footage than the budget would at a minute each, and never more than a quarter.
MINUTES_AN_EVENT = 1
MOST_IN_ALARM = 0.25
# What advice tries: usual cooldowns and rules, and more footage in steps of 5%.
_COOLDOWNS = (10, 30, 60, 120)
_RULES = (AlarmRule(3, 5), AlarmRule(8, 10))
_GROWTHS = np.geomspace(1, 1000, 142)


def gate(alarms: Alarms, events: list[Events], budget: Budget, *, below_floor: bool) -> Decision:
    """Whether the budget is shown to hold for these events; if not, why."""
    checked = _check(alarms, events, budget)
    reason = None
    if not checked.holds or below_floor:
        reason = why_not(checked, _shortage(alarms, budget), below_floor)
    elif _stuck(alarms, events, budget):
        reason = Note("alarm_stuck")
    elif _blind(alarms, events):
        reason = Note("catches_nothing")
    return Decision.of(budget, [checked], reason, _covers(alarms))


def choose(
    alarms: Alarms, rules: Sequence[AlarmRule], budget: Budget, floor: float
) -> tuple[float, AlarmRule, Decision]:
    """Each rule's lowest conf that holds; then the rule that catches most, and soonest."""
    # Trying several rules is several chances to be lucky, so they share the risk.
    shared = replace(budget, confidence=1 - (1 - budget.confidence) / len(rules))
    tried = []
    for rule in rules:
        conf, reason = _lowest_conf(alarms, rule, shared, floor)
        events = alarms.at(conf, rule)
        delays = caught_delays(events)
        decision = Decision.of(shared, [_check(alarms, events, shared)], reason, _covers(alarms))
        demerit = (not decision.feasible, -len(delays), delays.sum(), conf)
        tried.append((demerit, conf, rule, decision))
    _, conf, rule, decision = min(tried, key=lambda entry: entry[0])
    if decision.reason and not _shortage(alarms, budget):
        reason = _with_what_could(decision.reason, alarms, rule, budget, floor)
        decision = structs.replace(decision, reason=reason)
    return conf, rule, decision


def _with_what_could(
    reason: Note, alarms: Alarms, rule: AlarmRule, budget: Budget, floor: float
) -> Note:
    """A longer cooldown makes one event of a flicker, and a stricter rule may make none."""
    longer = [(replace(alarms, cooldown=s), rule) for s in _COOLDOWNS if s > alarms.cooldown]
    stricter = [(alarms, other) for other in _RULES if other.needed > rule.needed]
    for other, its_rule in [*longer, *stricter]:
        if _lowest_conf(other, its_rule, budget, floor)[1] is None:
            return Note(
                "other_rule_could_ship", reason=reason, cooldown=other.cooldown, rule=its_rule
            )
    return reason


def _covers(alarms: Alarms) -> HoldsFor:
    return "new images" if len(alarms.timeline.offsets) > MIN_GROUPS else "same sources"


def _check(alarms: Alarms, events: list[Events], budget: Budget) -> Check:
    limit = budget.limits["per_hour"]
    observed = false_events(events) / (alarms.free_hours or np.nan)
    bound = float(alarms.rate_bound(events, budget.confidence))
    holds = (observed if budget.empirical else bound) <= limit
    return Check("per_hour", limit, defined(observed), defined(bound), budget.confidence, holds)


def _stuck(alarms: Alarms, events: list[Events], budget: Budget) -> bool:
    share = min(budget.limits["per_hour"] * MINUTES_AN_EVENT / 60, MOST_IN_ALARM)
    seconds = alarms.free_seconds([(own.first, own.stop) for own in events])
    return seconds > share * alarms.free_hours * HOUR + EPSILON


def _blind(alarms: Alarms, events: list[Events]) -> bool:
    return bool(len(alarms.truth.start)) and not len(caught_delays(events))


def _shortage(alarms: Alarms, budget: Budget) -> Note | None:
    """Say so if this footage is too short to show the limit, however good the model."""
    hours = alarms.free_hours
    limit = budget.limits["per_hour"]
    if not hours:
        return Note("no_free_footage")
    if budget.empirical:
        return None
    if not limit:
        return Note("zero_rate")
    needed = -math.log(1 - budget.confidence) / limit
    if hours >= needed:
        return None
    return Note(
        "too_few_hours", limit=limit, percent=100 * budget.confidence, needed=needed, hours=hours
    )


def _lowest_conf(
    alarms: Alarms, rule: AlarmRule, budget: Budget, floor: float
) -> tuple[float, Note | None]:
    scores = np.concatenate([own.scores for own in alarms.frame_scores])
    scores = np.unique(scores[scores > np.float32(floor)])[::-1]

    def confs(kept: Ints) -> Floats:
        return conf_keeping(scores, kept, floor)

    def walk(budget: Budget) -> float:
        def probe(kept: Ints) -> Bools:
            held = np.zeros(len(kept), bool)
            for place, conf in enumerate(confs(kept)):
                events = alarms.at(conf, rule)
                if not _check(alarms, events, budget).holds or _stuck(alarms, events, budget):
                    break
                held[place] = True
            return held

        # Doubling first keeps the steps fine at the top, where the answer usually is.
        doubled = np.minimum(2 ** np.arange(len(scores).bit_length() + 1), len(scores))
        failed = doubled[~probe(doubled)]
        passed = passing_run(probe, int(failed[0]) if len(failed) else len(scores) + 1)
        return float(confs(np.array([max(passed - 1, 0)]))[0])

    def blind(conf: float) -> bool:
        return _blind(alarms, alarms.at(conf, rule))

    too_short = _shortage(alarms, budget)
    if not too_short:
        events = alarms.at(shown := walk(budget), rule)
        if _check(alarms, events, budget).holds and not _blind(alarms, events):
            return shown, None
    seen = walk(replace(budget, empirical=True))
    if too_short or blind(seen):
        return seen, too_short or Note("every_conf_catches_nothing")
    events = alarms.at(seen, rule)
    hours = alarms.free_hours
    bounds = alarms.rate_bound(events, budget.confidence, _GROWTHS)
    enough = _GROWTHS[bounds <= budget.limits["per_hour"]]
    if not len(enough):
        return seen, Note("more_hours_would_not_show", hours=hours, conf=seen, growth=_GROWTHS[-1])
    return seen, Note("more_hours_would_show", hours=hours, conf=seen, needed=enough[0] * hours)
