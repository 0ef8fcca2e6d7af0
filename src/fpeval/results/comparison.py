"""Versions side by side: their differences, what changed between them, and the gate."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from msgspec import structs

from fpeval.analysis import causes
from fpeval.analysis.changes import ChangeCounts, Changes, alarm_changes
from fpeval.analysis.review import ReviewCounts
from fpeval.core.budget import Budget
from fpeval.core.notes import Note
from fpeval.core.options import Scope
from fpeval.core.records import Interval, Json, Record, records, to_json_values
from fpeval.count.figures import Metrics
from fpeval.decide.comparison import PairedRuns, Ranking
from fpeval.decide.paired_bootstrap import Verdict
from fpeval.results.filtered import FilteredEvaluation
from fpeval.results.outcome import SCHEMA, Status, Target
from fpeval.results.reading import ImageOutcome, Point


class Difference(Record, frozen=True, rename={"name": "class"}):
    """One run against the baseline, for a class or, with no name, for all together."""

    run: str
    name: str | None
    metric: str
    at: str
    baseline: float | None
    value: float | None
    delta: float | None
    interval: Interval | None
    verdict: Verdict

    @property
    def measure(self) -> tuple[str, str]:
        return self.metric, self.at


class Replacement(Record, frozen=True, rename={"name": "class"}):
    """A run at the conf that takes the place of the baseline's."""

    run: str
    name: str | None
    point: Metrics


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ComparisonOutcome:
    """`readings` are the runs at the confs of the headline; the rows that changed are theirs."""

    paired: PairedRuns[FilteredEvaluation]
    readings: list[ImageOutcome]
    budget: Budget
    # Whether the gate was asked for; only then are `passing_confs` looked for.
    gated: bool
    passing_confs: list[float] | None
    # With three runs or more.
    ranking: Ranking | None
    all_notes: list[Note]

    @staticmethod
    def of(
        paired: PairedRuns[FilteredEvaluation], budget: Budget, notes: list[Note], *, gated: bool
    ) -> ComparisonOutcome:
        scope: Scope = "total" if paired.leading == [None] else "each"
        readings = [_reading(paired, run, scope) for run in range(len(paired.names))]
        return ComparisonOutcome(
            paired=paired,
            readings=readings,
            budget=budget,
            gated=gated,
            passing_confs=paired.passing_confs() if gated else None,
            ranking=paired.ranking() if len(readings) > 2 else None,
            all_notes=list(dict.fromkeys([note for r in readings for note in r.all_notes] + notes)),
        )

    @property
    def names(self) -> list[str]:
        return self.paired.names

    @property
    def passed(self) -> bool:
        """False if a run is shown to be worse than the baseline, or cannot be judged."""
        return not self.failures

    @property
    def status(self) -> Status:
        if not self.gated:
            return "figures"
        return "pass" if self.passed else "fail"

    @property
    def failures(self) -> list[str]:
        return [str(failure.reason) for failure in self.paired.failures]

    @cached_property
    def points(self) -> list[dict[Target, Point]]:
        """For each run: every class at a conf of its own, and under None all at a shared one."""
        return [
            _reading(self.paired, run, "each").points
            | {None: _reading(self.paired, run, "total").point_of(None)}
            for run in range(len(self.names))
        ]

    @cached_property
    def rows(self) -> list[Difference]:
        """Each run against the first, for every target and measure."""
        measured = self.paired.measured
        places = list(product(self.names[1:], self.paired.targets, measured.measures))
        before, after, low, high, verdict = (
            each.swapaxes(0, 1).ravel()
            for each in (
                measured.before,
                measured.after,
                measured.low,
                measured.high,
                measured.verdicts,
            )
        )
        return records(
            Difference,
            {"baseline": before, "value": after, "delta": after - before, "verdict": verdict},
            interval=np.where(np.isnan(after - before), np.nan, [low, high]).T,
            run=[run for run, _, _ in places],
            name=[name for _, name, _ in places],
            metric=[measure.metric for _, _, measure in places],
            at=[measure.at for _, _, measure in places],
        )

    @cached_property
    def replacements(self) -> list[Replacement]:
        return [
            Replacement(self.names[run], name, self.paired.results[run].metrics(name, [conf])[0])
            for run in range(1, len(self.names))
            for name in self.paired.leading
            if (conf := self.paired.replacement(run, name)) is not None
        ]

    @property
    def review(self) -> ReviewCounts:
        """`pending` adds up the runs'."""
        pending = sum(reading.review.pending for reading in self.readings)
        return structs.replace(self.readings[0].review, pending=pending)

    def changes(self, run: int = 1) -> Changes:
        """What changed from the baseline to another run."""
        return self._changes[run - 1]

    @cached_property
    def change_counts(self) -> list[ChangeCounts]:
        first = self.readings[0]
        rows = []
        for run, other in enumerate(self.readings[1:], start=1):
            classes, overall = map(alarm_changes, first.prefixes, other.prefixes)
            by_kind = self.changes(run).counts()
            table = np.transpose([*by_kind.values()])[first.run.classes]
            table = np.vstack([table, table.sum(axis=0)]).tolist()
            for name, own, alarms in zip(
                self.paired.targets, table, classes + overall, strict=True
            ):
                counts = dict(zip(by_kind, own, strict=True))
                objects = {kind: counts.pop(kind) for kind in ("lost", "gained")}
                rows.append(ChangeCounts(self.names[run], name, counts, objects, alarms))
        return rows

    @cached_property
    def likely_missing_labels(self) -> list[causes.Box]:
        """The last run's confident background boxes, first those that the baseline has too."""
        reading = self.readings[-1]
        if not reading.run.dataset.has_boxes:
            return []
        rows = causes.suspects(reading.result, reading.kept)
        agreed = np.isin(rows, self._changes[-1].shared)
        order = np.argsort(~agreed, kind="stable")[: causes.REVIEW_ROWS]
        return causes.boxes(reading.result, rows[order], runs_agree=agreed[order])

    def differences(self) -> list[Json]:
        """Each run against the first: a row per class and metric, as in the document."""
        same_conf = self.paired.plan.same_conf
        rows = _json_rows([row for row in self.rows if same_conf or row.at != "conf"])
        for row in rows:
            if row["at"] == "recall":
                row["metric"] += "_at_recall"
        return rows

    def to_dict(self) -> Json:
        """The JSON document."""
        paired = self.paired
        budget = self.budget
        settings = {"conf": paired.plan.confs[0], "confs": list(paired.plan.confs)}
        settings |= {"same_conf": paired.plan.same_conf, "read_at": paired.read_at[0]}
        settings |= {"max_fpr": budget.max_fpr, "max_fppi": budget.max_fppi, "scope": paired.scope}
        runs = zip(self.names, self.readings, self.points, strict=True)
        return {
            "schema": SCHEMA,
            "settings": settings | {"resamples": paired.resamples, "seed": paired.seed},
            "notes": to_json_values(self.all_notes),
            "review": to_json_values(self.review),
            "runs": [
                {"name": n, **r.document(points), "causes": r.causes()} for n, r, points in runs
            ],
            "differences": self.differences(),
            "at_conf": _json_rows([row for row in self.rows if row.at == "conf"]),
            "replacements": _json_rows(self.replacements),
            "ranking": to_json_values(self.ranking),
            "changes": _json_rows(self.change_counts),
            "likely_missing_labels": to_json_values(self.likely_missing_labels),
            "gate": {
                "passed": self.passed,
                "failures": self.failures,
                "passing_confs": self.passing_confs,
            },
        }

    @cached_property
    def _changes(self) -> list[Changes]:
        first, *others = self.readings
        return [Changes.between(first.result, first.kept, o.result, o.kept) for o in others]


def _reading(paired: PairedRuns[FilteredEvaluation], run: int, scope: Scope) -> ImageOutcome:
    result = paired.results[run]
    shared = paired.conf_of(run, None)
    confs = {n: paired.conf_of(run, n) if scope == "each" else shared for n in result.names}
    return ImageOutcome.of(result, confs, scope)


def _json_rows(rows: object) -> list[Json]:
    return [row | {"class": row["class"] or "overall"} for row in to_json_values(rows)]
