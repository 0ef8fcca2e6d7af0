"""Versions side by side at an equal false-alarm budget."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fpeval.api import causes
from fpeval.api.changes import Changes, alarm_changes
from fpeval.api.load import is_path, load_runs
from fpeval.api.reading import SCHEMA, Reading, refuse_box_limits
from fpeval.api.result import Result
from fpeval.core.errors import InputError, some
from fpeval.core.options import DEFAULT_CONF, Budget, Options, require
from fpeval.core.tables import Document
from fpeval.count.confs import conf_keeping
from fpeval.count.figures import plain
from fpeval.decide.common_ground import on_common_ground
from fpeval.decide.compare import METRICS, Differences, Rule, differences

_DULL_PARTS = {"best", "last", "weights", "labels", "predictions", "results", "runs", "detect"}


def compare(
    data: Any,
    *preds: Any,
    conf: float = DEFAULT_CONF,
    max_fpr: float | None = None,
    max_fppi: float | None = None,
    same_conf: bool = False,
    run_names: Sequence[str] = (),
    resamples: int = 1000,
    seed: int = 0,
    **options: Any,
) -> Comparison:
    """Compare each of `preds` with the first.

    Each run is read at its own conf for the observed `max_fpr` or `max_fppi`; with neither, for
    the baseline's FPPI at `conf`; with `same_conf`, at `conf` itself.
    """
    settings, budget = Options(**options), Budget(max_fpr=max_fpr, max_fppi=max_fppi)
    require(100 <= resamples <= 100_000, "resamples", "from 100 to 100,000", resamples)
    require(seed >= 0, "seed", "0 or more", seed)
    if len(preds) < 2:
        raise InputError("Give at least two runs to compare; the first is the baseline.")
    if same_conf and budget.limits:
        raise InputError(
            "--same-conf compares at one conf, so it takes no --max-fpr or --max-fppi."
        )
    if run_names and not len(set(run_names)) == len(run_names) == len(preds):
        raise InputError(f"Give each of the {len(preds)} runs a name of its own, or none.")
    names = list(run_names) or short_names(preds)
    loaded = load_runs(data, preds, settings)
    for run in loaded if same_conf else loaded[: not budget.limits]:
        run.floor.check(conf, run.source)
    runs, censored, notes = on_common_ground(loaded, names, same_conf)
    results = [Result(run, settings) for run in runs]
    baseline = results[0]
    refuse_box_limits(baseline, budget)
    if max_fpr is not None and max_fppi is None:
        _refuse_without_negatives(baseline, notes)

    floors = [result.floor.conf for result in results]
    if same_conf and censored and conf < max(floors):
        notes.append(
            f"conf {conf:g} is below a run's floor, so they are compared at {max(floors):g}."
        )
    read_at = max(conf, *floors) if same_conf and censored else conf
    matched = "fppi" if baseline.dataset.has_boxes else "fpr"
    rule = Rule(read_at, same_conf, budget.limits, matched, floors, censored)
    targets = [[result.tally(name) for result in results] for name in (*baseline.names, None)]
    measured = differences(targets, rule, resamples, seed)
    if not same_conf:
        notes.append(
            "Each run's conf is a point of comparison and carries no guarantee; "
            "`fpeval sweep` gives the conf to ship."
        )
    return Comparison(
        names=names,
        readings=[_reading(result, run, rule, measured) for run, result in enumerate(results)],
        rule=rule,
        measured=measured,
        settings={"conf": conf, "same_conf": same_conf, "max_fpr": max_fpr, "max_fppi": max_fppi}
        | {"read_at": read_at, "resamples": resamples, "seed": seed},
        notes=notes,
    )


@dataclass(frozen=True)
class Comparison:
    names: list[str]
    readings: list[Reading] = field(repr=False)
    rule: Rule = field(repr=False)
    measured: Differences = field(repr=False)
    settings: Document = field(repr=False)
    notes: list[str] = field(repr=False)

    @property
    def passed(self) -> bool:
        """False if a run is shown to be worse than the baseline: what `--fail-if-worse` tests."""
        return not self.failures

    @cached_property
    def failures(self) -> list[str]:
        baseline, rule = self.readings[0].result, self.rule
        metrics = ("recall", "fppi", "fpr") if rule.same_conf else ("recall",)
        worse = self.measured.significant_harm(metrics)
        targets = [*baseline.names, "overall"]
        failures = [
            f"{self.names[run]} is worse in {METRICS[metric]}: "
            f"{some((targets[t] for t in np.flatnonzero(worse[:, run, metric])), 8)}."
            for run, metric in np.argwhere(worse.any(axis=0))
        ]
        for run, reading in enumerate(self.readings[1:], start=1):
            for name in reading.deciding:
                target = -1 if name is None else baseline.names.index(name)
                if self.measured.values[target, run, 0] == 0:
                    failures.append(f"{self.names[run]} finds no label of {name or 'any class'}.")
            if rule.same_conf and run in rule.censored and rule.conf > self.settings["conf"]:
                failures.append(f"{self.names[run]} has no data at conf {self.settings['conf']:g}.")
        if (
            not self.measured.usable[-1, 1, 0]
            and baseline.groups.clustered
            and baseline.tally().labels
        ):
            failures.append("There are too few groups to tell whether a run is worse.")
        return failures

    def changes(self, run: int = 1) -> Changes:
        """What changed from the baseline to another run, with each class at its own conf."""
        return self._changes[run - 1]

    def to_dict(self) -> Document:
        runs = [{"name": n} | r.to_dict() for n, r in zip(self.names, self.readings, strict=True)]
        notes = [note for run in runs for note in run["notes"]] + self.notes
        return {
            "schema": SCHEMA,
            "settings": self.settings,
            "notes": list(dict.fromkeys(notes)),
            "runs": runs,
            "differences": self.differences(),
            "changes": [row for run in range(1, len(runs)) for row in self._change_counts(run)],
            "likely_missing_labels": self._review_list(),
            "gate": {"passed": self.passed, "failures": self.failures},
        }

    @cached_property
    def _changes(self) -> list[Changes]:
        first, *others = self.readings
        return [Changes.between(first.result, first.kept, o.result, o.kept) for o in others]

    def differences(self) -> list[Document]:
        """Each run against the first: a row per class and metric, as in the document."""
        measured, baseline = self.measured, self.readings[0].result
        metrics = METRICS if baseline.dataset.has_boxes else ("recall", "fpr")
        return [
            plain(
                {
                    "run": self.names[run],
                    "class": name,
                    "metric": metric,
                    "baseline": measured.values[target, 0, m],
                    "value": measured.values[target, run, m],
                    "delta": (delta := measured.delta[target, run, m]),
                    "interval": None
                    if np.isnan(delta)
                    else [measured.low[target, run, m], measured.high[target, run, m]],
                    "verdict": measured.verdict(target, run, m),
                }
            )
            for run in range(1, len(self.names))
            for target, name in enumerate([*baseline.names, "overall"])
            for m, metric in enumerate(METRICS)
            if metric in metrics
        ]

    def _change_counts(self, run: int) -> list[Document]:
        first, other = self.readings[0].result, self.readings[run].result
        by_class, kept = self.changes(run).counts(), self.measured.kept
        before, after = (
            first.tally().only(slice(kept[-1, 0])),
            other.tally().only(slice(kept[-1, run])),
        )
        pooled = (
            by_class
            if self.rule.same_conf
            else Changes.between(first, before, other, after).counts()
        )
        rows = []
        for target, name in enumerate([*first.names, None]):
            counts = {
                kind: int(pooled[kind].sum() if name is None else each[first.classes[target]])
                for kind, each in by_class.items()
            }
            alarms = alarm_changes(
                first.tally(name), kept[target, 0], other.tally(name), kept[target, run]
            )
            rows.append(
                {
                    "run": self.names[run],
                    "class": name or "overall",
                    "false_positives": {kind: counts[kind] for kind in ("new", "fixed", "shared")},
                    "objects": {kind: counts[kind] for kind in ("lost", "gained")},
                    "false_alarms": alarms,
                }
            )
        return rows

    def _review_list(self) -> list[Document]:
        """The last run's confident background boxes, first those that the baseline has too."""
        reading = self.readings[-1]
        if not reading.result.dataset.has_boxes:
            return []
        rows = causes.suspects(reading.result, reading.kept)
        agreed = np.isin(rows, self.changes(len(self.names) - 1).shared)
        order = np.argsort(~agreed, kind="stable")[: causes.REVIEW_ROWS]
        listed = causes.review_list(reading.result, rows[order])
        return [row | {"runs_agree": bool(a)} for row, a in zip(listed, agreed[order], strict=True)]


def short_names(preds: Sequence[Any]) -> list[str]:
    """What is left of each path without the parts that all share or that say nothing."""
    paths = [
        Path(os.path.abspath(pred)).parts if is_path(pred) else (f"run{number}",)
        for number, pred in enumerate(preds, start=1)
    ]
    same_suffix = len({Path(parts[-1]).suffix for parts in paths}) == 1
    names = []
    for parts in paths:
        own = [part for part in parts if not all(part in other for other in paths)] or [parts[-1]]
        own = [part for part in own if Path(part).stem not in _DULL_PARTS] or own
        if own[-1] == parts[-1] and same_suffix and Path(*parts).is_file():
            own[-1] = Path(own[-1]).stem
        names.append("/".join(own[-2:]))
    return [
        f"{name}#{n}" if names.count(name) > 1 else name for n, name in enumerate(names, start=1)
    ]


def _refuse_without_negatives(baseline: Result, notes: list[str]) -> None:
    lacking = [name for name in baseline.names if not baseline.tally(name).negatives]
    if lacking and (baseline.options.wanted_classes or lacking == baseline.names):
        raise InputError(
            f"Every image has {some(lacking)}, so there is no FPR to equalise. "
            "Use --max-fppi, or add images with --negatives."
        )
    if lacking := lacking + ["overall"] * (not baseline.tally().negatives):
        notes.append(f"No image is a negative for {some(lacking)}, so --max-fpr cannot place them.")


def _reading(result: Result, run: int, rule: Rule, measured: Differences) -> Reading:
    def conf(target: int, name: str | None) -> float:
        tally, kept = result.tally(name), measured.kept[target, [run]]
        asked = not rule.limits and not result.floor.hides(rule.conf)
        if rule.same_conf or (asked and tally.kept(rule.conf) == kept):
            return rule.conf
        return float(conf_keeping(tally.score, kept, result.floor.conf)[0])

    confs = {name: conf(target, name) for target, name in enumerate(result.names)}
    return Reading(result=result, confs=confs, conf=conf(-1, None))
