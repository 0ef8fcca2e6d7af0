"""What images and video have in common: a run under thresholds, held against a budget."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from fpeval.analysis.review import ReviewCounts
from fpeval.checks.leakage import NO_LEAKAGE, Leakage
from fpeval.core.budget import Budget
from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.options import Scope
from fpeval.core.records import Json, Record, to_json_values
from fpeval.core.tables import Run
from fpeval.core.version import __version__
from fpeval.decide.decision import Decision, deciding
from fpeval.deploy.runs import camera_names
from fpeval.deploy.thresholds import Entry, Evidence, Origin, Thresholds
from fpeval.infer.spec import differing
from fpeval.results.display import Displayed

SCHEMA = 1
# A target class, or None for all of them together.
Target = str | None
# With no budget there are only figures. One that is not guaranteed, but not broken, is unsure.
Status = Literal["figures", "pass", "ship", "unsure", "fail"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Outcome(Displayed):
    """Every figure is counted under `applied`. With a budget, each target has a decision."""

    run: Run
    applied: Thresholds
    budget: Budget
    decisions: Mapping[Target, Decision]
    # Whether the confs were chosen for the budget, and not given.
    chosen: bool = False
    notes: Sequence[Note] = ()
    leakage: Leakage = NO_LEAKAGE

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
        classes = {
            name: Entry(
                entry.conf if self.decisions[name].feasible else None,
                entry.rule,
                self._evidence(name) if each else None,
            )
            for name, entry in self.applied.classes.items()
        }
        evidence = None if each else self._evidence(None)
        return replace(self.applied, classes=classes, budget=self.budget, evidence=evidence)

    @property
    def all_notes(self) -> list[Note]:
        return list(dict.fromkeys([*self.run.notes, *self.warnings]))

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
        return self._with_sizes(msgspec.convert(to_json_values(decision), Evidence), name)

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
        shared = {"pred": run.source, "classes": run.names, "classes_named": run.classes_named}
        shared |= {
            "scope": self.scope,
            "floor": run.floor.conf,
            "model": run.provenance,
            "filters": run.filters,
        }
        return {
            "schema": SCHEMA,
            "settings": to_json_values(settings | shared),
            "counts": counts
            | {"cut_by_max_det": self.cut_by_max_det}
            | ({"in_training": to_json_values(self.leakage)} if self.decisions else {}),
            "notes": to_json_values(self.all_notes),
            "review": to_json_values(self.review),
            "classes": {name: points[name] for name in run.names},
            "overall": points[None],
        } | ({self._passed_key: self.passed} if self.decisions else {})


def thresholds_for(
    run: Run, scope: Scope, classes: dict[str, Entry], **origin: object
) -> Thresholds:
    """`origin` says more of how they were measured."""
    model = asdict(run.provenance) if run.provenance else {}
    inference = model.pop("settings", None)
    origin |= {"data": run.dataset.source, "pred": run.source, "split": run.dataset.split}
    origin |= {"fpeval": __version__, "floor": run.floor.conf, "group_by": run.group_by}
    if run.review:
        origin |= {"review": run.review.file.source, "review_sha256": run.review.file.sha256}
    origin["cameras"] = camera_names(run)
    provenance = Origin(**origin, **model)  # type: ignore[arg-type]
    return Thresholds(
        scope=scope,
        classes=classes,
        filters=run.filters,
        inference=inference,
        provenance=provenance,
    )


def choose_in_scope(
    run: Run, scope: Scope, choose: Callable[[Target], tuple[Entry, Decision]]
) -> tuple[dict[str, Entry], dict[Target, Decision]]:
    """What ships for each class, and a decision for every target.

    A target that the budget does not cover has no limits of its own, and follows those that it
    does: a class under `total`, and all classes together under `each`.
    """
    chosen = {name: choose(name) for name in deciding(run, scope)}
    entries = {name: chosen.get(name, chosen.get(None))[0] for name in run.names}  # type: ignore[index]
    decisions = {name: decision for name, (_, decision) in chosen.items()}
    worst = min(decisions.values(), key=lambda decision: decision.feasible)
    if len(run.names) > 1:
        covered = worst.guaranteed and None in chosen
        worst = replace(
            worst,
            limits=(),
            guaranteed=covered,
            holds_for=worst.holds_for if covered else None,
            tightest={},
        )
    return entries, dict.fromkeys((*run.names, None), worst) | decisions


def stored_entries(
    stored: Thresholds, run: Run, settled: Collection[str], notes: list[Note], *, gated: bool
) -> dict[str, Entry]:
    """The run's classes in a thresholds file, once it is known that the run may stand for it.

    `settled` are the inference settings that were asked for knowingly.
    """
    confs = [run.floor.check(stored.of(name), run.source) for name in run.names]
    entries = [stored.classes[name or ""] for name in stored.listed_as(run.names)]
    lacking = (
        n for n, e in zip(run.names, entries, strict=True) if e.evidence and not e.evidence.feasible
    )
    if borrowed := list(lacking):
        notes.append(Note("shared_conf_used", names=borrowed))
    if stored.provenance.review and not run.review:
        notes.append(Note("review_absent", file=stored.provenance.review))
    if run.provenance and stored.provenance.weights_sha256 not in (
        None,
        run.provenance.weights_sha256,
    ):
        notes.append(Note("other_weights"))
    if run.provenance and stored.inference:
        used = run.provenance.settings
        for keyword in differing(asdict(stored.inference), used):
            theirs, ours = getattr(stored.inference, keyword), getattr(used, keyword)
            finding = Note(
                "other_setting", source=stored.source, keyword=keyword, theirs=theirs, ours=ours
            )
            if gated and keyword not in (*settled, "half") and ours is not None:
                raise InputError(
                    f"{finding} To gate what will be deployed, give `thresholds=` with the "
                    "weights; "
                    f"to gate this run, give `{keyword}={ours!r}`."
                )
            notes.append(finding)
    return {n: Entry(c, e.rule) for n, c, e in zip(run.names, confs, entries, strict=True)}
