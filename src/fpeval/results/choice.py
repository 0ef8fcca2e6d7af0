"""The conf to ship, the evidence for it, and its figures on held-out images."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fpeval.core.budget import Budget
from fpeval.core.errors import InputError
from fpeval.core.options import Scope
from fpeval.core.records import Json, to_json_values
from fpeval.count.metrics import METRICS
from fpeval.decide import advice
from fpeval.decide.choose import choose
from fpeval.decide.decision import Decision, subject, unless_dead
from fpeval.deploy.thresholds import Entry
from fpeval.results.filtered import FilteredEvaluation
from fpeval.results.outcome import Target, choose_in_scope
from fpeval.results.reading import ImageOutcome, check_can_hold, thresholds_at


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ChosenOutcome(ImageOutcome):
    """A reading at the confs that were chosen for a budget.

    Unless it has `passed`, a conf is only the empirical or the closest point.
    """

    test: ImageOutcome | None = None
    left_out: int = 0

    @staticmethod
    def within(result: FilteredEvaluation, budget: Budget, scope: Scope) -> ChosenOutcome:
        if not budget.limits:
            raise InputError(
                "Give a budget: `max_fpr=`, `max_fppi=`, `min_recall=` or `min_precision=`."
            )
        check_can_hold(result, budget)
        entries, decisions = choose_in_scope(
            result.run, scope, lambda n: _choose(result, n, budget)
        )
        return ChosenOutcome(
            run=result.run,
            result=result,
            applied=thresholds_at(result, scope, entries),
            budget=budget,
            decisions=decisions,
            chosen=True,
        )

    def _again(self, result: FilteredEvaluation) -> ChosenOutcome:
        return ChosenOutcome.within(result, self.budget, self.scope)

    @cached_property
    def starved(self) -> list[advice.Starved]:
        """The classes that a shared conf starves, those that lose most objects first."""
        if self.deciding != [None]:
            return []
        found = (
            advice.starved(
                self.result, name, conf, _choose(self.result, name, self.budget)[0].conf or 0
            )
            for name, conf in self.confs.items()
        )
        return sorted(filter(None, found), key=lambda each: each.found - each.found_at_own_conf)

    @cached_property
    def quieter(self) -> dict[Target, advice.Quieter]:
        """Higher confs that find as much with far fewer false positives, where there are any."""
        confs = {
            name: self.lowest_conf_of(name)
            for name in self.deciding
            if self.decisions[name].feasible
        }
        found = {name: advice.quieter(self.result, name, conf) for name, conf in confs.items()}
        return {name: higher for name, higher in found.items() if higher}

    @property
    def broken_on_test(self) -> list[tuple[Target, str]]:
        """Targets and metrics whose 95% interval on the held-out images is off the limit."""
        if self.test is None:
            return []
        broken = []
        for name in self.deciding:
            for metric, limit in self.budget.limits.items():
                interval = self.test.points[name].interval(metric)
                if interval and not METRICS[metric].within(np.array(interval), limit).any():
                    broken.append((name, metric))
        return broken

    def to_dict(self) -> Json:
        document = super().to_dict() | {"starved": to_json_values(self.starved)}
        for name, higher in self.quieter.items():
            point = document["overall"] if name is None else document["classes"][name]
            point["quieter"] = to_json_values(higher)
        if self.test:
            document["test"] = self.test.document(self.test.points) | {"left_out": self.left_out}
            del document["test"]["schema"]
        return document


def _choose(result: FilteredEvaluation, name: Target, budget: Budget) -> tuple[Entry, Decision]:
    ranked = result.ranked(name)
    conf, decision = choose(ranked, budget, result.floor.conf, subject(result.run, name))
    return Entry(conf), unless_dead(result.run, decision, has_truth=ranked.labels > 0)
