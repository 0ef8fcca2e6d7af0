"""What images and video have in common: a run under thresholds, held against a budget."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from fpeval.analysis.review import ReviewCounts
from fpeval.checks.leakage import NO_LEAKAGE, Leakage
from fpeval.core.budget import Budget
from fpeval.core.notes import Note
from fpeval.core.options import Scope
from fpeval.core.records import Json, Record, to_json_values
from fpeval.core.tables import Run
from fpeval.decide.decision import Decision, deciding
from fpeval.deploy.cameras import are_independent, cameras_of
from fpeval.deploy.thresholds import Entry, Evidence, Thresholds

SCHEMA = 1
# A target class, or None for all of them together.
Target = str | None
# With no budget there are only figures. One that is not guaranteed, but not broken, is unsure.
Status = Literal["figures", "pass", "ship", "unsure", "fail"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Outcome:
    """Every figure is counted under `applied`. With a budget, each target has a decision."""

    run: Run
    applied: Thresholds
    budget: Budget
    decisions: Mapping[Target, Decision]
    # Whether the confs were chosen for the budget, and not given.
    chosen: bool = False
    notes: Sequence[Note] = ()
    leakage: Leakage = NO_LEAKAGE
    # The thresholds that were given, if the confs are theirs.
    stored: Thresholds | None = None

    @property
    def scope(self) -> Scope:
        return self.applied.scope or "total"

    @property
    def confs(self) -> dict[str, float]:
        """Each class's conf."""
        return dict(self._confs)

    @cached_property
    def _confs(self) -> dict[str, float]:
        return {name: self.applied.of(name) for name in self.run.names}

    @property
    def conf(self) -> float | None:
        """The conf that all classes share; None if they have different ones."""
        first, *others = set(self.confs.values())
        return None if others else first

    @property
    def deciding(self) -> list[Target]:
        return deciding(self.run, self.scope)

    @property
    def passed(self) -> bool:
        """Whether the budget holds for all that it covers. True if there is none."""
        return not self.decisions or all(self.decisions[name].feasible for name in self.deciding)

    @property
    def status(self) -> Status:
        if not self.decisions:
            return "figures"
        if not self.passed:
            met_here = all(self.decisions[name].basis != "closest" for name in self.deciding)
            return "unsure" if self.chosen and met_here else "fail"
        if self.budget.empirical:
            return "unsure"
        return "ship" if self.chosen else "pass"

    @property
    def thresholds(self) -> Thresholds:
        """What ships. A class for which no conf could be chosen has none in it."""
        if not self.chosen:
            return self.applied
        each = self.scope == "each"
        classes = {}
        for name, entry in self.applied.classes.items():
            evidence = self._evidence(name) if each else None
            if self.decisions[name].feasible:
                classes[name] = Entry(entry.conf, entry.rule, evidence, self.recall_of(name))
            else:
                classes[name] = Entry(None, entry.rule, evidence)
        return replace(
            self.applied,
            classes=classes,
            new_cameras=self._holds_for_new_cameras(),
            budget=self.budget,
            evidence=None if each else self._evidence(None),
        )

    def _holds_for_new_cameras(self) -> bool:
        filters = self.applied.filters
        cameras = cameras_of(self.run, filters.cameras) if filters and filters.cameras else None
        for_new = all(self.decisions[name].holds_for == "new images" for name in self.deciding)
        return cameras is not None and for_new and are_independent(self.run, cameras)

    @cached_property
    def other_weights(self) -> Note | None:
        """If the thresholds were chosen for other weights: what has become of the recall."""
        stored = self.stored
        if stored is None or self.run.provenance is None:
            return None
        if stored.provenance.weights_sha256 in (None, self.run.provenance.weights_sha256):
            return None
        then: dict[Target, float | None] = {
            name: stored.entry(name).recall for name in self.run.names
        }
        if stored.evidence and len(stored.classes) == len(self.run.names) > 1:
            then = {None: stored.evidence.recall}
        changes = []
        for name, recorded in then.items():
            now = self.recall_of(name)
            if now is not None:
                changes.append((now - (recorded or 0), name, now, recorded))
        if not changes:
            return Note("other_weights", recalls=None)
        # The class that has lost most speaks for them all.
        _, name, now, recorded = min(changes, key=lambda change: change[0])
        of = Note("all_targets") if name is None else repr(name)
        if recorded is None:
            return Note("other_weights", recalls=Note("recall_now", of=of, now=now))
        return Note(
            "other_weights", recalls=Note("recall_changed", of=of, now=now, recorded=recorded)
        )

    def recall_of(self, name: Target) -> float | None:
        raise NotImplementedError

    @property
    def all_notes(self) -> list[Note]:
        notes = [*self.run.notes, *self.warnings, self.other_weights]
        return list(dict.fromkeys(filter(None, notes)))

    @property
    def warnings(self) -> list[Note]:
        """The notes that weaken what the figures say."""
        notes = [note for note in self.run.notes if note.code in ("val_output", "maybe_missing")]
        notes += self.notes
        lowest = self._lowest_conf()
        if self.run.floor.hides(lowest):
            notes.append(Note("conf_below_floor", conf=lowest, floor=self.run.floor.conf))
        if self.budget.limits and self.budget.empirical:
            notes.append(Note("empirical"))
        return notes

    @property
    def cut_by_max_det(self) -> int:
        """The images, or frames, in which `max_det` may have cut boxes above the conf."""
        return int((self.run.cut_below > np.float32(min(self.confs.values()))).sum())

    @property
    def review(self) -> ReviewCounts:
        raise NotImplementedError

    def _lowest_conf(self) -> float:
        return min(self.confs.values())

    def _with_sizes(self, evidence: Evidence, name: Target) -> Evidence:
        """Add how much data a target's decision rests on."""
        raise NotImplementedError

    def _evidence(self, name: Target) -> Evidence:
        decision = self.decisions[name]
        evidence = msgspec.convert(to_json_values(decision), Evidence)
        return self._with_sizes(replace(evidence, recall=self.recall_of(name)), name)

    def _point_json(self, point: Record, name: Target) -> Json:
        document: Json = to_json_values(point)
        if decision := self.decisions.get(name):
            document |= to_json_values(decision)
            document[self._passed_key] = document.pop("feasible")
        return document

    @property
    def _passed_key(self) -> str:
        return "feasible" if self.chosen else "passed"

    def _document(self, settings: Json, counts: Json, points: Mapping[Target, Json]) -> Json:
        run = self.run
        settings = settings | {
            "pred": run.source,
            "classes": run.names,
            "classes_named": run.classes_named,
            "scope": self.scope,
            "floor": run.floor.conf,
            "model": run.provenance,
            "filters": self.applied.filters,
        }
        document: Json = {
            "schema": SCHEMA,
            "settings": to_json_values(settings),
            "counts": counts | {"cut_by_max_det": self.cut_by_max_det},
            "notes": to_json_values(self.all_notes),
            "review": to_json_values(self.review),
            "classes": {name: points[name] for name in run.names},
            "overall": points[None],
        }
        if self.decisions:
            document["counts"]["in_training"] = to_json_values(self.leakage)
            document[self._passed_key] = self.passed
        return document


def choose_in_scope(
    run: Run, scope: Scope, choose: Callable[[Target], tuple[Entry, Decision]]
) -> tuple[dict[str, Entry], dict[Target, Decision]]:
    """What ships for each class, and a decision for every target.

    A target that the budget does not cover has no limits of its own, and follows those that it
    does: a class under `total`, and all classes together under `each`.
    """
    entries = {}
    decisions = {}
    for name in deciding(run, scope):
        entries[name], decisions[name] = choose(name)
    shared = None in decisions
    following = min(decisions.values(), key=lambda decision: decision.feasible)
    if len(run.names) > 1:
        covered = following.guaranteed and shared
        holds_for = following.holds_for if covered else None
        following = replace(
            following, limits=(), guaranteed=covered, holds_for=holds_for, tightest={}
        )
    classes = {name: entries[None if shared else name] for name in run.names}
    return classes, dict.fromkeys((*run.names, None), following) | decisions
