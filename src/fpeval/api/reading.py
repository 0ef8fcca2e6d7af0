"""A result read at an operating point: its figures, and the rows behind its counts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import msgspec
import numpy as np
from msgspec import UNSET, UnsetType, structs

from fpeval.api import listings, review
from fpeval.api.causes import Causes, causes
from fpeval.api.checks import refuse_doubt
from fpeval.api.filters import TUNED_HERE, fingerprint
from fpeval.api.outcome import Outcome, Target, thresholds_for, title_of, unless_dead
from fpeval.api.thresholds import Entry, Evidence, Thresholds
from fpeval.api.training import ALL_TRAINED_ON, Leak
from fpeval.core.errors import InputError
from fpeval.core.records import Json, Record, defined, to_json_values
from fpeval.core.settings import Budget, Class, Scope
from fpeval.core.tables import MARKED, Bools, Columns, Run
from fpeval.count.bounds import MIN_GROUPS, design_effect
from fpeval.count.evaluation import Evaluation
from fpeval.count.metrics import Metrics
from fpeval.count.rates import alarm_metrics, box_metrics
from fpeval.count.review import Queue, ReviewCounts
from fpeval.count.tally import Place, Tally
from fpeval.decide.limits import Decision, gate

SWEEP_CONFS = [step / 20 for step in range(1, 20)]
R = TypeVar("R", bound="Reading")


class Summary(Record, frozen=True, kw_only=True):
    ap: float | None
    map: float | UnsetType | None = UNSET
    roc_auc: float | None
    lamr: float | None
    froc: float | None


class Best(Record, frozen=True):
    """The highest confs with the best F1 and the best Youden's J, over every distinct score."""

    f1: Metrics | None
    youden: Metrics | None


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
class Reading(Outcome):
    """`points` holds each class's figures, and under None their joint effect."""

    result: Evaluation
    # The falling confs of a sweep's table.
    table: tuple[float, ...] = ()

    @staticmethod
    def of(result: Evaluation, confs: Mapping[str, float], scope: Scope) -> Reading:
        applied = thresholds_at(result, scope, {name: Entry(conf) for name, conf in confs.items()})
        return Reading(
            run=result.run, result=result, applied=applied, budget=Budget(), decisions={}
        )

    def gated(self, budget: Budget) -> Reading:
        check_can_hold(self.result, budget)
        targets = (*self.run.names, None) if budget.limits else ()
        return replace(self, budget=budget, decisions={n: self._gate(n, budget) for n in targets})

    def despite(self: R, leak: Leak, whole: Run) -> R:
        """The same, unless the model was trained on its images, or the filters tuned on them."""
        decisions = self.decisions
        tuned = self.run.filters and self.run.filters.suggested_on == fingerprint(whole)
        if (leak.everything or tuned) and not self.budget.empirical:
            reason = TUNED_HERE if tuned else ALL_TRAINED_ON
            decisions = {
                n: Decision("closest" if d.basis == "closest" else "empirical", reason, d.limits)
                for n, d in decisions.items()
            }
        return replace(self, leak=leak, decisions=decisions)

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
        return self._points([*self.run.names, None])

    @cached_property
    def kept(self) -> Tally:
        """The kept detections of all the target classes."""
        return self.result.tally().only(self._keeps)

    @cached_property
    def breakdown(self) -> Causes:
        """Where the false positives come from: by type, class, size, slice and spot."""
        return causes(self.result, self.kept)

    @cached_property
    def review(self) -> ReviewCounts:
        """The marks, and the false positives that still wait for one."""
        self.result.diagnosis(self._lowest_conf())
        return review.counts(
            self.run, sum(int(self.queue(n).pending.sum()) for n in self.run.names)
        )

    def queue(self, name: str, more: int = 0) -> Queue:
        return review.queue(
            self.result, name, self.applied.of(name), self.budget, chosen=self.chosen, more=more
        )

    @cached_property
    def before_review(self) -> Reading:
        """What the same command gives without the marks."""
        result = Evaluation(review.unreviewed(self.run), self.result.settings)
        return self._again(result)

    def _again(self, result: Evaluation) -> Reading:
        return Reading.of(result, self.confs, self.scope).gated(self.budget)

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
        run, matching = self.run, self.result.settings
        settings: Json = {"data": run.dataset.source, "split": run.dataset.split, "conf": self.conf}
        settings |= {"match": matching.match, "match_iou": matching.match_iou}
        settings |= {"floor_known": run.floor.known, "group_by": run.group_by}
        settings |= {"same_sources": run.sources is not None}
        settings |= {"negatives_per_day": matching.negatives_per_day}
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
    def warnings(self) -> list[str]:
        groups = self.run.groups
        few = (
            f"There are only {len(groups.sizes)} groups. Intervals need about {MIN_GROUPS} to "
            "hold, so these carry no guarantee."
        )
        return super().warnings + [few] * (groups.clustered and len(groups.sizes) < MIN_GROUPS)

    def place(self, name: Target) -> Place:
        """A target's tally, and the prefix of it that is kept."""
        if name is not None:
            return self.result.tally(name), np.array([self._kept_by_class[name]])
        tally = self.result.tally()
        if self.conf is None:
            tally = tally.only(np.argsort(~self._keeps, kind="stable"))
        return tally, np.array([len(self.kept.rows)])

    @cached_property
    def _keeps(self) -> Bools:
        pooled, run = self.result.tally(), self.run
        return self.applied.keeps(
            run.dataset.names, run.detections.cls.take(pooled.rows), pooled.score
        )

    @cached_property
    def _kept_by_class(self) -> dict[str, int]:
        run = self.run
        kept = np.bincount(
            run.detections.cls.take(self.kept.rows), minlength=len(run.dataset.names)
        )
        return dict(zip(run.names, kept[run.classes].tolist(), strict=True))

    def _conf_of(self, name: Target) -> tuple[float | None, float]:
        """A target's conf, and the lowest of those of its classes."""
        if name is None:
            return self.conf, min(self.confs.values())
        return self.applied.of(name), self.applied.of(name)

    def _lowest_conf(self) -> float:
        return min(*self.confs.values(), *self.table, 1)

    def point_of(self, name: Target) -> Point:
        return self._points([name])[name]

    def _points(self, names: list[Target]) -> dict[Target, Point]:
        confs, lowest = zip(*map(self._conf_of, names), strict=True)
        places = list(map(self.place, names))
        metrics = self.result.metrics_of(places, confs, min(lowest))
        return dict(zip(names, map(self._point, names, places, metrics), strict=True))

    def _point(self, name: Target, place: Place, metrics: Metrics) -> Point:
        result, (conf, lowest), (tally, kept) = self.result, self._conf_of(name), place
        effects = {m: float(design_effect(tally, m, kept)[0]) for m in ("fpr", "fppi", "recall")}
        return Point(
            **structs.asdict(metrics),
            summary=Summary(**{key: defined(value) for key, value in result.summary(name).items()}),
            sweep=tuple(result.metrics(name, self.table)[::-1]) if self.table else (),
            best=self._best(name) if self.table else None,
            design_effect={m: round(e, 2) for m, e in effects.items() if e > 1},
            origins=tuple(
                result.metrics_of([part], [conf], lowest)[0] for part in tally.origins_at(kept)
            ),
        )

    def _best(self, name: Target) -> Best:
        result, tally = self.result, self.result.tally(name)
        kept = tally.steps()
        kept = kept[kept <= tally.kept(result.floor.conf)]
        alarms = alarm_metrics(tally, kept)
        f1, youden = (
            result.metrics(name, [result.conf_keeping(name, kept[np.argmax(merit)])])[0]
            if (merit > 0).any()
            else None
            for merit in (box_metrics(tally, kept)["f1"], alarms["tpr"] - alarms["fpr"])
        )
        return Best(f1, youden)

    def _gate(self, name: Target, budget: Budget) -> Decision:
        (tally, kept), below = self.place(name), self.run.floor.hides(self._conf_of(name)[1])
        decision = gate(tally, int(kept[0]), budget, title_of(self.run, name), below_floor=below)
        return unless_dead(self.run, decision, has_truth=tally.labels > 0)

    def _with_sizes(self, evidence: Evidence, name: Target) -> Evidence:
        tally = self.result.tally(name)
        return structs.replace(
            evidence, images=tally.images, negatives=tally.negatives, labels=tally.labels
        )


def thresholds_at(result: Evaluation, scope: Scope, classes: dict[str, Entry]) -> Thresholds:
    matching = result.settings
    return thresholds_for(
        result.run, scope, classes, match=matching.match, match_iou=matching.match_iou
    )


def check_can_hold(result: Evaluation, budget: Budget) -> None:
    if budget.limits:
        refuse_doubt(result.run)
    if budget.max_fppi is not None and not result.dataset.has_boxes:
        raise InputError("`max_fppi=` counts boxes, and there are none here. Use `max_fpr=`.")
