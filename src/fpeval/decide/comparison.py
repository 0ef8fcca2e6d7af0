"""Runs side by side: whether one fails the gate, at which conf it would not, and which is best."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from fpeval.core.notes import Note
from fpeval.core.options import Scope
from fpeval.core.records import Record
from fpeval.count.evaluation import Evaluation
from fpeval.count.figures import box_metrics
from fpeval.count.metrics import METRICS
from fpeval.count.uncertainty.bounds import MIN_GROUPS
from fpeval.count.uncertainty.cluster_sums import too_few_groups
from fpeval.decide.advice import highest_finding_as_much
from fpeval.decide.decision import deciding
from fpeval.decide.operating_points import Measure, OperatingPoints
from fpeval.decide.paired_bootstrap import Differences, differences

# In standard deviations of the difference of two Poisson counts.
_FAR_MORE = 2

E = TypeVar("E", bound=Evaluation)


class Failure(Record, frozen=True):
    """`worse` is false where the gate fails only because it cannot judge."""

    reason: Note
    worse: bool


class Ranking(Record, frozen=True):
    """The runs, best first, and those that cannot be told from the best."""

    order: list[str]
    tied: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class PairedRuns(Generic[E]):
    """Run 0 is the baseline. A target is a class, or None for all together."""

    names: list[str]
    results: Sequence[E]
    plan: OperatingPoints
    scope: Scope
    resamples: int
    seed: int
    # The runs as they would be if the boxes that a review has not reached were real.
    evened: Sequence[Evaluation] | None = None

    @cached_property
    def targets(self) -> dict[str | None, int]:
        return {name: row for row, name in enumerate([*self.results[0].names, None])}

    @cached_property
    def read_at(self) -> list[float]:
        """Each run's conf, or with `same_conf` the common floor if that is higher."""
        cut = self.plan.same_conf and self.plan.censored
        return [max(conf, *self.plan.floors) if cut else conf for conf in self.plan.confs]

    @property
    def at_equal_recall(self) -> Note:
        """Without a budget, the recall that is held equal depends on the confs as they stand."""
        if self.plan.limits:
            return Note("at_equal_recall")
        return Note("at_equal_recall_from", confs=list(dict.fromkeys(self.read_at)))

    @cached_property
    def measured(self) -> Differences:
        return self._differences([*self.targets], self.plan.measures)

    @cached_property
    def leading(self) -> list[str | None]:
        """The targets of the headline: the classes, if all together cannot be judged."""
        baseline = self.results[0]
        placed = self.plan.can_place(baseline.ranked())
        wanted = deciding(baseline.run, self.scope if placed else "each")
        judged = [name for name in wanted if self._is_measured(name)]
        return judged or wanted

    def conf_of(self, run: int, name: str | None) -> float:
        """Where a run is read for a target."""
        result = self.results[run]
        conf = self.read_at[run]
        kept = int(self.measured.kept[self.targets[name], run])
        stands = not self.plan.limits and not result.floor.hides(conf)
        if self.plan.same_conf or (stands and result.ranked(name).kept(conf) == kept):
            return conf
        return result.conf_keeping(name, kept)

    def replacement(self, run: int, name: str | None) -> float | None:
        """The conf that takes the baseline's place: never one that adds only false boxes."""
        conf = self.conf_of(run, name)
        higher = highest_finding_as_much(self.results[run], name, conf)
        if self.plan.limits or self.plan.same_conf or not higher.found:
            return None
        return conf if conf == self.read_at[run] else higher.conf

    def louder_classes(self, conf: float) -> dict[str, tuple[int, int]]:
        """Where run 1 at `conf` has far more false boxes than the baseline: both counts."""
        old, new = (result.by_class for result in self.results)
        before = old.count(old.false_boxes, old.kept(self.read_at[0])).ravel()
        after = new.count(new.false_boxes, new.kept(conf)).ravel()
        louder = np.flatnonzero(after - before > _FAR_MORE * np.sqrt(after + before))
        return {self.results[0].names[row]: (int(before[row]), int(after[row])) for row in louder}

    @cached_property
    def failures(self) -> list[Failure]:
        return self._failures(self.measured)

    def passing_confs(self) -> list[float] | None:
        """Confs at which a gate that fails would pass, if the baseline keeps its own."""
        at_alarms = [measure.at == "alarms" for measure in self.measured.measures]
        hopeless = self.measured.fails[..., at_alarms].any() or self._unjudged()
        if not self.failures or hopeless or self.plan.limits or self.plan.same_conf:
            return None
        for confs in zip(*map(self._confs_to_try, range(len(self.results))), strict=True):
            other = replace(self, plan=replace(self.plan, confs=confs))
            if not other._failures(other._differences([*self.targets], other.plan.gated)):
                return list(confs)
        return None

    def ranking(self) -> Ranking:
        """By the mean over the leading targets of what the headline compares."""
        measures = self.plan.headline(self.results[0].ranked().labels > 0)
        rows = [self.targets[name] for name in self.leading]
        mean_delta = np.nan_to_num(self.measured.after - self.measured.before)[rows].mean(axis=0)
        harms = []
        for measure in measures:
            of_each_run = np.append(0, mean_delta[:, self.measured.measures.index(measure)])
            harms.append(METRICS[measure.metric].harm * of_each_run)
        if self.plan.same_conf and len(measures) > 1:
            # At one conf, recall alone would favour the loudest run.
            harms[0] = -np.array([self._mean_f1(run) for run in range(len(self.results))])
        # The first measure decides, and the next breaks ties that are more than rounding.
        best, *others = np.lexsort(np.round(harms[::-1], 12)).tolist()

        against_best = replace(self, plan=replace(self.plan, reference=best))
        # The last target stands in for overall, which is not asked about.
        tested = against_best._differences([*self.leading, self.leading[0]], measures)
        worse = dict(zip(sorted(others), np.ravel(tested.fails[:-1].any(axis=(0, 2))), strict=True))
        order = [self.names[run] for run in (best, *others)]
        return Ranking(order, [self.names[run] for run in others if not worse[run]])

    def _differences(self, targets: list[str | None], measures: list[Measure]) -> Differences:
        def between(results: Sequence[Evaluation]) -> Differences:
            rankings = [[result.ranked(name) for result in results] for name in targets]
            plan = replace(self.plan, confs=self.read_at)
            return differences(rankings, plan, measures, self.resamples, self.seed)

        return (
            between(self.results).unless(between(self.evened))
            if self.evened
            else between(self.results)
        )

    def _mean_f1(self, run: int) -> float:
        targets = map(self.results[run].ranked, self.leading)
        f1s = [box_metrics(ranked, ranked.kept(self.read_at[run]))["f1"] for ranked in targets]
        return float(np.nan_to_num(f1s).mean())

    def _is_measured(self, name: str | None) -> bool:
        ranked = self.results[0].ranked(name)
        return bool(self.plan.can_place(ranked) and (ranked.labels or not self.plan.limits))

    def _confs_to_try(self, run: int) -> list[float]:
        """Three confs, from the baseline's false alarms towards its recall."""
        conf = self.read_at[run]
        result = self.results[run]
        ranked = result.ranked()
        finds_nothing = not ranked.count(ranked.hits, ranked.kept(conf))[0]
        if run == 0 or not (self.measured.fails[:, run - 1].any() or finds_nothing):
            return [conf, conf, conf]
        baseline = self.results[0].ranked()
        found = baseline.count(baseline.hits, baseline.kept(self.read_at[0]))
        kept = ranked.fewest_with(np.minimum(found, len(ranked.hits)))
        same_alarms = self.replacement(run, None) or self.conf_of(run, None)
        same_recall = max(result.conf_keeping(None, kept[0]), same_alarms)
        return [same_alarms, float(f"{(same_alarms + same_recall) / 2:.3g}"), same_recall]

    def _failures(self, measured: Differences) -> list[Failure]:
        worse = [*self._shown_worse(measured), *self._finding_nothing(measured)]
        unjudged = self._unjudged()
        if measured.undecided:
            unjudged.append(Note("review_uneven"))
        unjudged += self._unjudged_runs()
        failures = [Failure(reason, worse=True) for reason in worse]
        return failures + [Failure(reason, worse=False) for reason in unjudged]

    def _shown_worse(self, measured: Differences) -> Iterator[Note]:
        titles = [*self.results[0].names, Note("overall")]
        for other, column in np.argwhere(measured.fails.any(axis=0)):
            metric, at = measured.measures[column]
            # A lone class is its own overall.
            rows = np.flatnonzero(measured.fails[:, other, column]) if len(titles) > 2 else [0]
            figures = [
                Note(
                    "worse_figures",
                    name=titles[row],
                    metric=metric,
                    value=measured.after[row, other, column],
                    baseline=measured.before[row, other, column],
                )
                for row in rows
            ]
            places = {
                "conf": Note("at_conf", conf=self.read_at[other + 1]),
                "recall": self.at_equal_recall,
            }
            yield Note(
                "worse",
                run=self.names[other + 1],
                metric=metric,
                where=places.get(at),
                figures=figures,
            )

    def _finding_nothing(self, measured: Differences) -> Iterator[Note]:
        recalls = measured.after[..., [measure.metric == "recall" for measure in measured.measures]]
        for other, run in enumerate(self.names[1:]):
            for name in deciding(self.results[0].run, self.scope):
                if (recalls[self.targets[name], other] == 0).any():
                    yield Note("run_finds_nothing", run=run, name=name or Note("any_class"))

    def _unjudged_runs(self) -> Iterator[Note]:
        lowest = min(self.plan.confs)
        for run, (name, result) in enumerate(zip(self.names, self.results, strict=True)):
            if run and result.run.maybe_dead and not self.results[0].ranked().labels:
                yield Note("run_unjudged", run=name, why=Note("maybe_dead"))
            if run in self.plan.censored and not self.plan.limits and result.floor.hides(lowest):
                yield Note("run_censored", run=name, floor=result.floor.conf, conf=lowest)

    def _unjudged(self) -> list[Note]:
        """The targets that cannot be judged, gathered by why not."""
        classes: dict[Note, list[str]] = {}
        for name in deciding(self.results[0].run, self.scope):
            why = self._why_unjudged(name)
            if why and name is None:
                return [Note("overall_unjudged", why=why)]
            if why and name is not None:
                classes.setdefault(why, []).append(name)
        return [Note("classes_unjudged", names=names, why=why) for why, names in classes.items()]

    def _why_unjudged(self, name: str | None) -> Note | None:
        baseline = self.results[0]
        ranked = baseline.ranked(name)
        if not self.plan.can_place(ranked):
            return Note("no_joint_negatives" if name is None else "no_negatives")
        if not self._is_measured(name) and (name in self.leading or baseline.run.classes_named):
            return Note("no_labels")
        if too_few_groups(ranked, "recall" if ranked.labels else self.plan.alarm_metric):
            return Note("groups_too_few", needed=MIN_GROUPS)
        return None
