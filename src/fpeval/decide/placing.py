"""Where each run of a comparison is read, and what it measures there under many resamples."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from fpeval.core.parallel import in_pieces, process_map
from fpeval.core.tables import Floats, Ints
from fpeval.count.resample import (
    Resampled,
    batches,
    denominators,
    draw_weights,
    images_drawn,
    unweighted,
)
from fpeval.count.summaries import mean_of_defined
from fpeval.count.tally import Tally, count, ratio

# Each class's tallies, one per run, and then the overall ones.
Targets = Sequence[Sequence[Tally]]
# Only so many resampled figures for each measure are in memory at once.
FIGURES_AT_ONCE = 250_000


class Measure(NamedTuple):
    """A metric, and where the runs are read for it. AP and the miss rate cover the whole curve."""

    metric: str
    at: Literal["alarms", "recall", "conf", "curve"]


@dataclass(frozen=True)
class Plan:
    """Where runs are read. Run 0 is the baseline."""

    # Each run's conf as it stands; with `limits`, these play no part.
    confs: Sequence[float]
    limits: dict[str, float]
    same_conf: bool
    # The metric that stands for false alarms: FPR if that is the only limit or there are no boxes.
    alarm_metric: str
    has_boxes: bool
    floors: Sequence[float]
    # Runs whose files end well before the others'; no budget may go beyond what they hold.
    censored: Sequence[int]
    # The run that the others are held against.
    reference: int = 0

    @property
    def measures(self) -> list[Measure]:
        rates = ["recall", *["fppi"] * self.has_boxes, "fpr"]
        curve = [Measure(metric, "curve") for metric in ("ap", "lamr") if self.has_boxes]
        at_conf = [Measure(metric, "conf") for metric in rates if not self.limits]
        if self.same_conf:
            return at_conf + curve
        at_alarms = [Measure(metric, "alarms") for metric in rates]
        return [*at_alarms, *curve, Measure(self.alarm_metric, "recall"), *at_conf]

    def headline(self, has_labels: bool) -> list[Measure]:
        """The measures that say which run is better."""
        if self.same_conf or not (has_labels or self.limits):
            return [Measure("recall", "conf")] * has_labels + [Measure(self.alarm_metric, "conf")]
        return [Measure("recall", "alarms"), Measure(self.alarm_metric, "recall")]

    def can_place(self, tally: Tally) -> bool:
        """An FPR cannot be held equal where no image is a negative."""
        return self.same_conf or self.alarm_metric != "fpr" or tally.negatives > 0

    @property
    def gated(self) -> list[Measure]:
        fixed = [Measure("fppi", "alarms"), Measure("fpr", "alarms")]
        return [each for each in self.measures if each.at != "curve" and each not in fixed]


_AP = Measure("ap", "curve")


def as_observed(targets: Targets, plan: Plan, measures: list[Measure]) -> tuple[Ints, Floats]:
    """Each run's prefix, and the values: (target, before or after, run, measure)."""
    weights = unweighted(len(targets[0][0].groups.sizes))
    kept, values = _measure_all(targets, plan, measures, weights, len(targets) - 1)
    if _AP in measures:
        aps = values[:, :, :, measures.index(_AP)]
        aps[-1] = mean_of_defined(aps[:-1])
    return kept[..., 0], values[..., 0]


def resampled_deltas(
    targets: Targets, plan: Plan, measures: list[Measure], resamples: int, seed: int
) -> Iterator[tuple[slice, Floats]]:
    """Some targets at a time, and their (target, run, measure, resample) differences."""
    bare = [[replace(t, sequences=None, pooled=None) for t in own] for own in targets]
    draws = batches(len(targets[0][0].groups.sizes), resamples)
    # A small comparison is over before a process has started.
    worth_a_process = 1 if len(targets[-1][0].score) + 1000 * len(targets) > 20_000 else resamples
    at_once = max(FIGURES_AT_ONCE // (resamples * (len(targets[0]) - 1)), 2)
    summed = defined = np.zeros(())
    for rows in in_pieces(range(len(targets)), at_once):
        classes = len(targets) - 1 - rows[0]
        some = slice(rows[0], rows[-1] + 1)
        resample = partial(_deltas, bare[some], plan, measures, seed, classes)
        deltas = np.concatenate(
            process_map(resample, draws, "Resampling", worth_a_process), axis=-1
        )
        if _AP in measures:
            aps = deltas[:, :, measures.index(_AP)]
            summed = summed + np.nansum(aps[:classes], axis=0)
            defined = defined + np.sum(~np.isnan(aps[:classes]), axis=0)
            aps[classes:] = ratio(summed, defined)
        yield some, deltas


def _deltas(
    targets: Targets, plan: Plan, measures: list[Measure], seed: int, classes: int, batch: range
) -> Floats:
    weights = draw_weights(len(targets[0][0].groups.sizes), batch, seed)
    values = _measure_all(targets, plan, measures, weights, classes)[1]
    deltas: Floats = values[:, 1] - values[:, 0]
    return deltas


def _measure_all(
    targets: Targets, plan: Plan, measures: list[Measure], weights: Floats, classes: int
) -> tuple[Ints, Floats]:
    """A target after the first `classes` is overall, whose AP is left out."""
    images = images_drawn(targets[0][0], weights)
    results: list[tuple[list[Ints], Floats]] = []
    for row, tallies in enumerate(targets):
        # A lone class is its own overall.
        again = row == classes == 1 and tallies[0].rows is targets[0][0].rows
        results.append(
            results[-1]
            if again
            else _measure(tallies, plan, measures, weights, images, row == classes)
        )
    kept, values = (np.array(part) for part in zip(*results, strict=True))
    return kept, values


def _measure(
    tallies: Sequence[Tally],
    plan: Plan,
    measures: list[Measure],
    weights: Floats,
    images: Floats,
    pooled: bool,
) -> tuple[list[Ints], Floats]:
    totals = denominators(tallies[0], weights, images)
    runs = [Resampled(tally, weights, totals) for tally in tallies]
    at_conf = [_at(run, conf) for run, conf in zip(runs, plan.confs, strict=True)]
    placed = at_conf if plan.same_conf else _at_equal_alarms(runs, at_conf, plan)
    order = sorted(range(len(runs)), key=lambda run: run != plan.reference)
    runs, at_conf, kept = (
        [runs[n] for n in order],
        [at_conf[n] for n in order],
        [placed[n] for n in order],
    )
    placeable = plan.can_place(tallies[0])

    values = np.full((2, len(runs) - 1, len(measures), weights.shape[1]), np.nan)
    for m, (metric, at) in enumerate(measures):
        if at == "recall" and placeable and tallies[0].labels:
            for n, run in enumerate(runs[1:], start=1):
                own = kept if plan.limits else at_conf
                pair = _at_equal_recall((runs[0], run), (own[0], own[n]), plan)
                values[:, n - 1, m] = runs[0].rate(metric, pair[0]), run.rate(metric, pair[1])
        elif at == "conf" or (at == "alarms" and placeable):
            pairs = zip(runs, at_conf if at == "conf" else kept, strict=True)
            values[0, :, m], *values[1, :, m] = (run.rate(metric, own) for run, own in pairs)
        elif at == "curve" and not (metric == "ap" and pooled):
            values[0, :, m], *values[1, :, m] = (getattr(run, metric)() for run in runs)
    return placed, values


def _at(run: Resampled, conf: float) -> Ints:
    return run.tally.kept(conf).repeat(run.weights.shape[1])


def _at_equal_alarms(runs: list[Resampled], at_conf: list[Ints], plan: Plan) -> list[Ints]:
    """Each run's lowest conf within the limits, or within the baseline's false alarms."""
    allowed = {metric: limit * runs[0].totals[metric] for metric, limit in plan.limits.items()}
    allowed = allowed or {plan.alarm_metric: runs[0].events[plan.alarm_metric].total(at_conf[0])}
    kept = [_at(run, floor) for run, floor in zip(runs, plan.floors, strict=True)]
    for metric, most in allowed.items():
        for short in plan.censored:
            if len((events := runs[short].events[metric]).ranks):
                most = np.minimum(most, events.total(_at(runs[short], plan.floors[short])))
        within = [run.events[metric].most_within(most) for run in runs]
        kept = [np.minimum(a, b) for a, b in zip(kept, within, strict=True)]
    if plan.limits:
        return kept
    # A run stays at its conf where a lower one would add nothing but false boxes.
    return [
        np.where(
            count(run.tally.hits, own[:1]) == run.tally.hits.searchsorted(k), np.minimum(own, k), k
        )
        for run, own, k in zip(runs, at_conf, kept, strict=True)
    ]


def _at_equal_recall(
    runs: tuple[Resampled, Resampled], kept: tuple[Ints, Ints], plan: Plan
) -> list[Ints]:
    """Both runs at the lower of their recalls.

    With limits, each is at its highest conf that finds so much. Otherwise the run that finds less
    stays at its conf, and the other is raised: of the confs that find as much, to the one whose
    false alarms come closest, so that a run differs from a rescaled copy of itself by nothing.
    """
    found = [run.found(own) for run, own in zip(runs, kept, strict=True)]
    least, pair = np.minimum(*found), []
    for own, other in ((0, 1), (1, 0)):
        shortest, longest = runs[own].finding(least)
        alarms = runs[other].events[plan.alarm_metric].total(kept[other])
        raised = np.clip(runs[own].events[plan.alarm_metric].most_within(alarms), shortest, longest)
        pair.append(shortest if plan.limits else np.where(found[own] > least, raised, kept[own]))
    return pair
