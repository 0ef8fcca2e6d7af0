"""Runs side by side: whether one fails the gate, at which conf it would not, and which is best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fpeval.core.options import Scope
from fpeval.core.records import Record
from fpeval.core.text import some
from fpeval.count.evaluation import Evaluation
from fpeval.count.figures import box_metrics
from fpeval.count.uncertainty.bounds import MIN_GROUPS
from fpeval.count.uncertainty.cluster_sums import too_few_groups
from fpeval.decide.advice import highest_finding_as_much
from fpeval.decide.limits import MAYBE_DEAD, TITLES, deciding, show
from fpeval.decide.operating_points import Measure, OperatingPoints
from fpeval.decide.paired_bootstrap import Differences, differences


class Failure(Record, frozen=True):
    """`worse` is false where the gate fails only because it cannot judge."""

    text: str
    worse: bool


class Ranking(Record, frozen=True):
    """The runs, best first, and those that cannot be told from the best."""

    order: list[str]
    tied: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class PairedRuns:
    """Run 0 is the baseline. A target is a class, or None for all together."""

    names: list[str]
    results: Sequence[Evaluation]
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
    def equal_recall_from(self) -> str:
        """Without a budget, the recall that is held equal depends on the confs as they stand."""
        confs = " and ".join(f"{conf:g}" for conf in dict.fromkeys(self.read_at))
        return "" if self.plan.limits else f" from conf {confs}"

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
        result, conf = self.results[run], self.read_at[run]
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
        plan, rows = self.plan, [self.targets[name] for name in self.leading]
        measures = plan.headline(self.results[0].ranked().labels > 0)
        delta = np.nan_to_num(self.measured.after - self.measured.before)[rows].mean(axis=0)
        harm = [
            np.append(0, delta[:, self.measured.measures.index(m)])
            * (-1 if m.metric == "recall" else 1)
            for m in measures
        ]
        if plan.same_conf and len(measures) > 1:
            # At one conf, recall alone would favour the loudest run.
            harm[0] = -np.array([self._mean_f1(run) for run in range(len(self.results))])
        best, *others = np.lexsort(np.round(harm[::-1], 12)).tolist()
        against_best = replace(self, plan=replace(plan, reference=best))
        tested = against_best._differences([*self.leading, self.leading[0]], measures)
        worse = dict(zip(sorted(others), np.ravel(tested.fails[:-1].any(axis=(0, 2))), strict=True))
        order = [self.names[run] for run in (best, *others)]
        return Ranking(order, [self.names[run] for run in others if not worse[run]])

    def _differences(self, targets: list[str | None], measures: list[Measure]) -> Differences:
        def between(results: Sequence[Evaluation]) -> Differences:
            tallies = [[result.ranked(name) for result in results] for name in targets]
            plan = replace(self.plan, confs=self.read_at)
            return differences(tallies, plan, measures, self.resamples, self.seed)

        return (
            between(self.results).unless(between(self.evened))
            if self.evened
            else between(self.results)
        )

    def _mean_f1(self, run: int) -> float:
        tallies = map(self.results[run].ranked, self.leading)
        return float(
            np.nan_to_num([box_metrics(t, t.kept(self.read_at[run]))["f1"] for t in tallies]).mean()
        )

    def _is_measured(self, name: str | None) -> bool:
        ranked = self.results[0].ranked(name)
        return bool(self.plan.can_place(ranked) and (ranked.labels or not self.plan.limits))

    def _confs_to_try(self, run: int) -> list[float]:
        """From the baseline's false alarms towards its recall."""
        conf, result = self.read_at[run], self.results[run]
        dead = not result.ranked().count(result.ranked().hits, result.ranked().kept(conf))[0]
        if run == 0 or not (self.measured.fails[:, run - 1].any() or dead):
            return [conf] * 3
        first, ranked = self.results[0].ranked(), result.ranked()
        found = np.minimum(first.count(first.hits, first.kept(self.read_at[0])), len(ranked.hits))
        same_alarms = self.replacement(run, None) or self.conf_of(run, None)
        same_recall = max(result.conf_keeping(None, ranked.fewest_with(found)[0]), same_alarms)
        return [same_alarms, float(f"{(same_alarms + same_recall) / 2:.3g}"), same_recall]

    def _failures(self, measured: Differences) -> list[Failure]:
        baseline, worse, unjudged = self.results[0], [], self._unjudged()
        titles = [*baseline.names, "overall"]
        for run, m in np.argwhere(measured.fails.any(axis=0)):
            (metric, at), rows = measured.measures[m], np.flatnonzero(measured.fails[:, run, m])
            figures = (
                f"{titles[t]} ({show(metric, measured.after[t, run, m])} against "
                f"{show(metric, measured.before[t, run, m])})"
                # A lone class is its own overall.
                for t in (rows if len(titles) > 2 else [0])
            )
            where = {
                "conf": f" at conf {self.read_at[run + 1]:g}",
                "recall": f" at equal recall{self.equal_recall_from}",
            }
            worse.append(
                f"{self.names[run + 1]} is worse in {TITLES[metric]}{where.get(at, '')}: "
                f"{some(figures, 4)}."
            )
        if measured.undecided:
            unjudged.append(
                "The runs cannot be judged until their review is even: what has no mark yet could "
                "turn the verdict. Mark the report's queue."
            )
        recalls = measured.after[..., [measure.metric == "recall" for measure in measured.measures]]
        for run, (name, result) in enumerate(zip(self.names, self.results, strict=True)):
            for target in deciding(baseline.run, self.scope) if run else ():
                if (recalls[self.targets[target], run - 1] == 0).any():
                    worse.append(f"{name} finds no label of {target or 'any class'}.")
            if run and result.run.maybe_dead and not baseline.ranked().labels:
                unjudged.append(f"{name} cannot be judged. {MAYBE_DEAD}")
            if (
                run in self.plan.censored
                and not self.plan.limits
                and result.floor.hides(min(self.plan.confs))
            ):
                unjudged.append(
                    f"{name} has no data below conf {result.floor.conf:g}, so the runs cannot be "
                    f"judged at {min(self.plan.confs):g}. Save it with a lower floor, or give a "
                    "budget."
                )
        return [
            *(Failure(text, True) for text in worse),
            *(Failure(text, False) for text in unjudged),
        ]

    def _unjudged(self) -> list[str]:
        baseline, reasons = self.results[0], dict[str, list[str]]()
        for name in deciding(baseline.run, self.scope):
            ranked, why = baseline.ranked(name), None
            if not self.plan.can_place(ranked):
                why = "no image is a negative, so there is no FPR to hold equal. Use --max-fppi"
                why += ", or judge the classes with --scope each" * (name is None)
            elif not self._is_measured(name) and (
                name in self.leading or baseline.run.classes_named
            ):
                why = "there are no labels, so no recall to compare. Leave the budget out"
            elif too_few_groups(ranked, "recall" if ranked.labels else self.plan.alarm_metric):
                why = f"there are too few groups; it takes about {MIN_GROUPS}, or --same-sources"
            if why:
                reasons.setdefault(why, []).append(
                    "All classes together" if name is None else repr(name)
                )
        return [f"{some(names, 4)} cannot be judged: {why}." for why, names in reasons.items()]
