"""A result read at an operating point: its figures, and the rows behind its counts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import msgspec
import numpy as np
from msgspec import structs

from fpeval.analysis import review
from fpeval.analysis import rows as listings
from fpeval.analysis.causes import Causes, causes
from fpeval.analysis.review import Queue, ReviewCounts
from fpeval.checks.leakage import Leakage
from fpeval.checks.missing import refuse_missing
from fpeval.core.budget import Budget
from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.options import Class, Scope
from fpeval.core.records import Json, defined, to_json_values
from fpeval.core.tables import MARKED, Bools, Columns, Ints
from fpeval.count.figures import Metrics
from fpeval.count.ranked import Prefixes, RankedDetections
from fpeval.count.summaries import Summary
from fpeval.count.sweep import Best, sweep
from fpeval.count.uncertainty.bounds import MIN_GROUPS
from fpeval.count.uncertainty.design_effect import design_effect
from fpeval.decide.decision import Decision, subject, unless_dead
from fpeval.decide.limits import gate
from fpeval.deploy.runs import above_confs
from fpeval.deploy.thresholds import Entry, Evidence, Thresholds
from fpeval.results.filtered import FilteredEvaluation
from fpeval.results.measured import thresholds_for
from fpeval.results.outcome import Outcome, Target

SWEEP_CONFS = [step / 20 for step in range(1, 20)]
R = TypeVar("R", bound="ImageOutcome")


class Point(Metrics, frozen=True, kw_only=True):
    """One target at its operating point, and in a sweep at each conf of the table too."""

    summary: Summary
    sweep: tuple[Metrics, ...] = ()
    best: Best | None = None
    # How many images are worth one independent image, where that is more than one.
    design_effect: dict[str, float] = msgspec.field(default_factory=dict)
    # With added negatives: the dataset's own images, and those.
    origins: tuple[Metrics, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ImageOutcome(Outcome):
    """`points` holds each class's figures, and under None their joint effect."""

    result: FilteredEvaluation
    # The falling confs of a sweep's table.
    table: tuple[float, ...] = ()

    @staticmethod
    def of(result: FilteredEvaluation, confs: Mapping[str, float], scope: Scope) -> ImageOutcome:
        applied = thresholds_at(result, scope, {name: Entry(conf) for name, conf in confs.items()})
        return ImageOutcome(
            run=result.run, result=result, applied=applied, budget=Budget(), decisions={}
        )

    def gated(self, budget: Budget) -> ImageOutcome:
        check_can_hold(self.result, budget)
        decisions: dict[Target, Decision] = {}
        for names, ranked, kept in self.prefixes if budget.limits else ():
            titles = [subject(self.run, name) for name in names]
            below = [self.run.floor.hides(self.lowest_conf_of(name)) for name in names]
            found = gate(ranked, kept, budget, titles, below)
            for name, own, decision in zip(names, ranked.each, found, strict=True):
                decisions[name] = unless_dead(self.run, decision, has_truth=own.labels > 0)
        return replace(self, budget=budget, decisions=decisions)

    def with_leakage(self: R, leakage: Leakage) -> R:
        """The same, unless the model was trained on its images, or the filters tuned on them."""
        reason = None
        if self.budget.limits and not self.budget.empirical:
            if filters_tuned_on(self.result):
                reason = Note("filters_tuned_here")
            elif leakage.everything:
                reason = Note("all_trained_on")
            elif leakage.mined:
                reason = Note("split_mined", images=leakage.mined)
        decisions = self.decisions
        if reason:
            decisions = {name: decision.refused(reason) for name, decision in decisions.items()}
        return replace(self, leakage=leakage, decisions=decisions)

    def over(self: R, confs: Iterable[float] | None) -> R:
        """The same, with a table over `confs`."""
        floor = self.run.floor
        if confs is None:
            confs = [conf for conf in SWEEP_CONFS if conf >= floor.conf] or [floor.conf]
        checked = {floor.check(conf, self.run.source) for conf in confs}
        return replace(self, table=tuple(sorted(checked, reverse=True)))

    @cached_property
    def points(self) -> dict[Target, Point]:
        # One pass types the false positives for every class, which then only look them up.
        self.result.diagnosis(self._lowest_conf())
        classes, overall = (self._points(*place) for place in self.prefixes)
        return classes | overall

    @cached_property
    def kept(self) -> RankedDetections:
        """The kept detections of all the target classes."""
        return self.result.ranked().only(np.flatnonzero(self._keeps))

    @cached_property
    def breakdown(self) -> Causes:
        """Where the false positives come from: by type, class, size, slice and spot."""
        return causes(self.result, self.kept)

    @cached_property
    def review(self) -> ReviewCounts:
        """The marks, and the false positives that still wait for one."""
        result = self.result
        confs = np.array([*self.confs.values()])[:, None]
        queue = review.queue(result, result.by_class, confs, self.budget, chosen=self.chosen)
        return review.counts(self.run, int(queue.pending.sum()))

    def queue(self, name: str, more: int = 0) -> Queue:
        ranked = self.result.ranked(name)
        conf = self.applied.of(name)
        return review.queue(self.result, ranked, conf, self.budget, chosen=self.chosen, more=more)

    @cached_property
    def before_review(self) -> ImageOutcome:
        """What the same command gives without the marks."""
        result = self.result.unreviewed()
        return self._again(result)

    def _again(self, result: FilteredEvaluation) -> ImageOutcome:
        return ImageOutcome.of(result, self.confs, self.scope).gated(self.budget)

    def point(self, name: Class | None = None) -> Json:
        """One class's part of the document, or with None the overall part."""
        target = self.result.target(name)
        return self._point_json(self.point_of(target), target)

    def causes(self) -> Json:
        """The document's `causes`."""
        return dict(to_json_values(self.breakdown))

    def to_dict(self) -> Json:
        """The JSON document. Each call builds a new one."""
        return self.document(self.points) | {"causes": self.causes()}

    def document(self, points: Mapping[Target, Point]) -> Json:
        run = self.run
        matching = self.result.settings
        settings: Json = {"data": run.dataset.source, "split": run.dataset.split, "conf": self.conf}
        settings |= {"match": matching["match"], "match_iou": matching["match_iou"]}
        settings |= {"floor_known": run.floor.known, "group_by": run.group_by}
        settings |= {"same_sources": run.sources is not None}
        settings |= {"negatives_per_day": matching["negatives_per_day"]}
        settings |= {"budget": self.budget if self.budget.limits else None}
        counts = {
            "images": len(run.dataset.images),
            "images_with_detections": run.images_with_detections,
            "groups": len((run.sources or run.groups).sizes),
            "labels": int((run.dataset.labels.kind != MARKED).sum()),
            "detections": len(run.detections),
        }
        return self._document(
            settings, counts, {n: self._point_json(p, n) for n, p in points.items()}
        )

    def false_positives(self) -> Columns:
        """The kept false positives by falling score: image, class, box, type and nearest label."""
        return listings.false_positives(self.result, self.kept.rows[self.kept.false_boxes])

    def missed(self) -> Columns:
        """The labels that no kept detection found."""
        return listings.labels(self.result, listings.missed_rows(self.result, self.kept))

    def images(self) -> Columns:
        """Each image's counts and outcome, over the target classes."""
        return listings.images(self.result, self.kept)

    @property
    def warnings(self) -> list[Note]:
        notes = super().warnings
        groups = self.run.groups
        if groups.clustered and len(groups.sizes) < MIN_GROUPS:
            notes.append(Note("few_groups", groups=len(groups.sizes), needed=MIN_GROUPS))
        return notes

    @property
    def prefixes(self) -> tuple[Prefixes, Prefixes]:
        """Of the classes, and of all together."""
        by_class = self._kept_by_class[self.run.classes, None]
        return Prefixes(self.run.names, self.result.by_class, by_class), self._prefixes_of(None)

    def _prefixes_of(self, name: Target) -> Prefixes:
        ranked = self.result.ranked(name)
        if name is not None:
            return Prefixes(
                [name], ranked, self._kept_by_class[[self.run.dataset.names.index(name)]]
            )
        if self.conf is None:
            ranked = ranked.only(np.argsort(~self._keeps, kind="stable"))
        return Prefixes([None], ranked, np.array([len(self.kept.rows)]))

    @cached_property
    def _keeps(self) -> Bools:
        pooled = self.result.ranked()
        keeps = np.zeros(len(pooled.rows), bool)
        top = slice(pooled.kept(min(self.confs.values()))[0])
        keeps[top] = above_confs(self.run, self.applied, pooled.rows[top])
        return keeps

    @cached_property
    def _kept_by_class(self) -> Ints:
        cls = self.run.detections.cls.take(self.kept.rows)
        return np.bincount(cls, minlength=len(self.run.dataset.names))

    def lowest_conf_of(self, name: Target) -> float:
        """A class's conf, or the lowest of them all."""
        return min(self._confs.values()) if name is None else self.applied.of(name)

    def _lowest_conf(self) -> float:
        return min(*self.confs.values(), *self.table, 1)

    def recall_of(self, name: Target) -> float | None:
        point = self.points[name]
        return point.figure("recall" if point.boxes else "tpr")

    def point_of(self, name: Target) -> Point:
        return self._points(*self._prefixes_of(name))[name]

    def _points(
        self, names: Sequence[Target], ranked: RankedDetections, kept: Ints
    ) -> dict[Target, Point]:
        result = self.result
        confs = [self.conf if name is None else self.applied.of(name) for name in names]
        lowest = min(map(self.lowest_conf_of, names))
        figures = result.metrics_of(ranked, kept, confs, lowest)
        strata = [result.metrics_of(*stratum, confs, lowest) for stratum in ranked.strata_at(kept)]
        effects = {
            metric: design_effect(ranked, metric, kept).ravel().tolist()
            for metric in ("fpr", "fppi", "recall")
        }
        sweeps = sweep(result, names, self.table) if self.table else [((), None)] * len(names)
        points = {}
        for row, name in enumerate(names):
            table, best = sweeps[row]
            points[name] = Point(
                **structs.asdict(figures[row]),
                summary=Summary(**{k: defined(value) for k, value in result.summary(name).items()}),
                sweep=table,
                best=best,
                design_effect={m: round(own[row], 2) for m, own in effects.items() if own[row] > 1},
                origins=tuple(stratum[row] for stratum in strata),
            )
        return points

    def _with_sizes(self, evidence: Evidence, name: Target) -> Evidence:
        ranked = self.result.ranked(name)
        return structs.replace(
            evidence, images=ranked.images, negatives=ranked.negatives, labels=ranked.labels
        )


def thresholds_at(
    result: FilteredEvaluation, scope: Scope, classes: dict[str, Entry]
) -> Thresholds:
    run = result.run
    return thresholds_for(run, scope, classes, result.filters, run.review_file, result.settings)


def filters_tuned_on(result: FilteredEvaluation) -> bool:
    if result.filters is None or result.filters.suggested_on is None:
        return False
    from fpeval.checks.fingerprints import has_any_of

    return has_any_of(result.filters.suggested_on, result.raw)


def check_can_hold(result: FilteredEvaluation, budget: Budget) -> None:
    if budget.limits:
        refuse_missing(result.run)
    if budget.max_fppi is not None and not result.dataset.has_boxes:
        raise InputError("`max_fppi=` counts boxes, and there are none here. Use `max_fpr=`.")
