"""The conf to ship, the evidence for it, and its figures on held-out images."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fpeval.checks.leakage import same_content
from fpeval.core.budget import Budget
from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.options import Scope
from fpeval.core.records import Json, to_json_values
from fpeval.count.evaluation import Evaluation
from fpeval.count.metrics import METRICS
from fpeval.decide import advice
from fpeval.decide.choose import choose
from fpeval.decide.decision import Decision, subject, unless_dead
from fpeval.deploy.thresholds import Entry
from fpeval.results.outcome import Target, choose_in_scope
from fpeval.results.reading import Reading, check_can_hold, thresholds_at


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Choice(Reading):
    """A reading at the confs that were chosen for a budget.

    Check `feasible`: without it, a conf is only the empirical or the closest point.
    """

    test: Reading | None = None
    left_out: int = 0

    @staticmethod
    def within(result: Evaluation, budget: Budget, scope: Scope) -> Choice:
        if not budget.limits:
            raise InputError(
                "Give a budget: `max_fpr=`, `max_fppi=`, `min_recall=` or `min_precision=`."
            )
        check_can_hold(result, budget)
        entries, decisions = choose_in_scope(
            result.run, scope, lambda n: _choose(result, n, budget)
        )
        return Choice(
            run=result.run,
            result=result,
            applied=thresholds_at(result, scope, entries),
            budget=budget,
            decisions=decisions,
            chosen=True,
        )

    def _again(self, result: Evaluation) -> Choice:
        return Choice.within(result, self.budget, self.scope)

    @property
    def feasible(self) -> bool:
        return self.passed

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
            name: self._conf_of(name)[1] for name in self.deciding if self.decisions[name].feasible
        }
        found = {name: advice.quieter(self.result, name, conf) for name, conf in confs.items()}
        return {name: higher for name, higher in found.items() if higher}

    def tested_on(self, test: Evaluation) -> Choice:
        """Add the figures on held-out images, leaving out those that the choice was made on."""
        notes, own, other = list(self.notes), self.run.dataset, test.dataset
        if test.names != self.run.names:
            raise InputError("The test set must have the same target classes, in the same order.")
        if own.source != "arrays" and (own.source, own.split) == (other.source, other.split):
            raise InputError(f"The test set is the one that the conf was chosen on: {own.source}.")
        if not (other.images.paths and own.images.paths):
            notes.append(Note("overlap_unknown"))
        shared = same_content(other.images, own.images)
        if shared.all():
            raise InputError("Every test image is also in the split that the conf was chosen on.")
        if left_out := int(shared.sum()):
            test = replace(test, run=test.run.on_images(~shared))
            notes.append(Note("in_both_splits", images=left_out))
        confs = {name: test.floor.check(c, test.run.source) for name, c in self.confs.items()}
        return replace(
            self, test=Reading.of(test, confs, self.scope), left_out=left_out, notes=notes
        )

    @property
    def broken_on_test(self) -> list[tuple[Target, str]]:
        """Targets and metrics whose 95% interval on the held-out images is off the limit."""
        broken = []
        for name in self.deciding if self.test else ():
            point = self.test.points[name]  # type: ignore[union-attr]
            for metric, limit in self.budget.limits.items():
                interval = point.interval(metric)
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


def _choose(result: Evaluation, name: Target, budget: Budget) -> tuple[Entry, Decision]:
    ranked = result.ranked(name)
    conf, decision = choose(ranked, budget, result.floor.conf, subject(result.run, name))
    return Entry(conf), unless_dead(result.run, decision, has_truth=ranked.labels > 0)
