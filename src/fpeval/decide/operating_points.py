"""Where each run of a comparison is read, and what it measures there under many resamples."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from fpeval.core.parallel import thread_map
from fpeval.core.tables import Bools, Floats, Ints, opens_run
from fpeval.count.ranked import RankedDetections, ratio
from fpeval.count.summaries import mean_of_defined
from fpeval.count.uncertainty.bootstrap import (
    Resampled,
    batches,
    denominators,
    draw_weights,
    images_drawn,
    unweighted,
)

# Each class's tallies, one per run, and then the overall ones.
Targets = Sequence[Sequence[RankedDetections]]
# Some of the targets, in each run.
Stack = list[RankedDetections]
# Only so many resampled figures for each measure are in memory at once.
FIGURES_AT_ONCE = 250_000
# Targets are resampled together, as many as stay near the CPU's cache.
STACK_TARGETS, STACK_DETECTIONS = 64, 1 << 16


class Measure(NamedTuple):
    """A metric, and where the runs are read for it. AP and the miss rate cover the whole curve."""

    metric: str
    at: Literal["alarms", "recall", "conf", "curve"]


@dataclass(frozen=True)
class OperatingPoints:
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

    def can_place(self, ranked: RankedDetections) -> Bools:
        """An FPR cannot be held equal where no image is a negative."""
        return np.asarray((self.same_conf or self.alarm_metric != "fpr") | (ranked.negatives > 0))

    @property
    def gated(self) -> list[Measure]:
        fixed = [Measure("fppi", "alarms"), Measure("fpr", "alarms")]
        return [each for each in self.measures if each.at != "curve" and each not in fixed]


_AP = Measure("ap", "curve")


def stacked(targets: Targets, resamples: int) -> list[Stack]:
    """Overall stands alone, last. A lone class is its own overall, and shares its stack."""
    *classes, overall = targets
    starts, detections, most = [0], 0, min(_at_once(len(overall), resamples), STACK_TARGETS)
    for row, tallies in enumerate(classes):
        detections += (own := max(len(ranked.score) for ranked in tallies))
        if row > starts[-1] and (detections > STACK_DETECTIONS or row - starts[-1] == most):
            starts.append(row)
            detections = own
    stacks = [
        [RankedDetections.stacked(run) for run in zip(*classes[start:stop], strict=True)]
        for start, stop in pairwise([*starts, len(classes)])
    ]
    return [
        *stacks,
        stacks[0] if classes == [overall] else [RankedDetections.stacked([run]) for run in overall],
    ]


def _at_once(runs: int, resamples: int) -> int:
    """How many targets' resampled figures may be in memory."""
    return max(FIGURES_AT_ONCE // (resamples * (runs - 1)), 2)


def as_observed(
    stacks: list[Stack], plan: OperatingPoints, measures: list[Measure]
) -> tuple[Ints, Floats]:
    """Each run's prefix, and the values: (target, before or after, run, measure)."""
    weights = unweighted(len(stacks[0][0].groups.sizes))
    kept, values = _measure_all(stacks, plan, measures, weights, stacks[-1])
    if _AP in measures:
        aps = values[:, :, :, measures.index(_AP)]
        aps[-1] = mean_of_defined(aps[:-1])
    return kept[..., 0], values[..., 0]


def resampled_deltas(
    stacks: list[Stack], plan: OperatingPoints, measures: list[Measure], resamples: int, seed: int
) -> Iterator[tuple[slice, Floats]]:
    """Some targets at a time, and their (target, run, measure, resample) differences."""
    groups, edges = len(stacks[0][0].groups.sizes), np.cumsum([0, *(s[0].targets for s in stacks)])
    at_once = _at_once(len(stacks[0]), resamples)
    pieces = np.flatnonzero(opens_run(edges[:-1] // at_once)).tolist()

    def of_batch(some: list[Stack], batch: range) -> Floats:
        weights = draw_weights(groups, batch, seed)
        values = _measure_all(some, plan, measures, weights, stacks[-1])[1]
        return np.asarray(values[:, 1] - values[:, 0])

    summed = defined = np.zeros(())
    for first, last in pairwise([*pieces, len(stacks)]):
        parts = thread_map(
            partial(of_batch, stacks[first:last]), batches(groups, resamples), "Resampling"
        )
        deltas, classes = np.concatenate(parts, axis=-1), edges[-2] - edges[first]
        if _AP in measures:
            aps = deltas[:, :, measures.index(_AP)]
            summed = summed + np.nansum(aps[:classes], axis=0)
            defined = defined + np.sum(~np.isnan(aps[:classes]), axis=0)
            aps[classes:] = ratio(summed, defined)
        yield slice(edges[first], edges[last]), deltas


def _measure_all(
    stacks: list[Stack],
    plan: OperatingPoints,
    measures: list[Measure],
    weights: Floats,
    overall: Stack,
) -> tuple[Ints, Floats]:
    """The overall AP is left out, since it is the classes' mean."""
    images = images_drawn(stacks[0][0].groups, weights)
    if len(stacks) == 2 and stacks[0] is overall:
        # A lone class is measured once, and stands for both.
        results = [_measure(overall, plan, measures, weights, images, pooled=False)] * 2
    else:
        results = [_measure(s, plan, measures, weights, images, s is overall) for s in stacks]
    kept, values = (np.concatenate(part) for part in zip(*results, strict=True))
    return kept, values


def _measure(
    stack: Stack,
    plan: OperatingPoints,
    measures: list[Measure],
    weights: Floats,
    images: Floats,
    pooled: bool,
) -> tuple[Ints, Floats]:
    totals = denominators(stack[0], weights, images)
    runs = [Resampled(ranked, weights, totals) for ranked in stack]
    at_conf = [run.ranked.kept(conf) for run, conf in zip(runs, plan.confs, strict=True)]
    placed = at_conf if plan.same_conf else _at_equal_alarms(runs, at_conf, plan)
    order = sorted(range(len(runs)), key=lambda run: run != plan.reference)
    runs, at_conf, kept = (
        [runs[n] for n in order],
        [at_conf[n] for n in order],
        [placed[n] for n in order],
    )
    placeable = plan.can_place(stack[0])
    undefined = {"alarms": ~placeable, "recall": ~placeable | (stack[0].labels == 0)}

    values = np.full((2, len(runs) - 1, len(measures), *totals["recall"].shape), np.nan)
    for m, (metric, at) in enumerate(measures):
        if at == "recall":
            for n, run in enumerate(runs[1:], start=1):
                own = kept if plan.limits else at_conf
                pair = _at_equal_recall((runs[0], run), (own[0], own[n]), plan)
                values[:, n - 1, m] = runs[0].rate(metric, pair[0]), run.rate(metric, pair[1])
        elif at != "curve":
            pairs = zip(runs, at_conf if at == "conf" else kept, strict=True)
            values[0, :, m], *values[1, :, m] = (run.rate(metric, own) for run, own in pairs)
        elif not (metric == "ap" and pooled):
            values[0, :, m], *values[1, :, m] = (getattr(run, metric)() for run in runs)
        np.copyto(values[:, :, m], np.nan, where=undefined.get(at, False))
    return np.stack(placed, axis=1), np.moveaxis(values, -2, 0)


def _at_equal_alarms(
    runs: list[Resampled], at_conf: list[Ints], plan: OperatingPoints
) -> list[Ints]:
    """Each run's lowest conf within the limits, or within the baseline's false alarms."""
    allowed = {metric: limit * runs[0].totals[metric] for metric, limit in plan.limits.items()}
    allowed = allowed or {plan.alarm_metric: runs[0].events[plan.alarm_metric].total(at_conf[0])}
    kept = [run.ranked.kept(floor) for run, floor in zip(runs, plan.floors, strict=True)]
    for metric, most in allowed.items():
        for short in plan.censored:
            ranked, events = runs[short].ranked, runs[short].events[metric]
            held = events.total(ranked.kept(plan.floors[short]))
            most = np.where(ranked.total(events.ranks) > 0, np.minimum(most, held), most)
        within = [run.events[metric].most_within(most) for run in runs]
        kept = [np.minimum(a, b) for a, b in zip(kept, within, strict=True)]
    if plan.limits:
        return kept
    # A run stays at its conf where a lower one would add nothing but false boxes.
    return [
        np.where(
            run.ranked.count(run.ranked.hits, own) == run.ranked.count(run.ranked.hits, k),
            np.minimum(own, k),
            k,
        )
        for run, own, k in zip(runs, at_conf, kept, strict=True)
    ]


def _at_equal_recall(
    runs: tuple[Resampled, Resampled], kept: tuple[Ints, Ints], plan: OperatingPoints
) -> list[Ints]:
    """Both runs at the lower of their recalls.

    With limits, each is at its highest conf that finds so much. Otherwise the run that finds less
    stays at its conf, and the other is raised: of the confs that find as much, to the one whose
    false alarms come closest, so that a run differs from a rescaled copy of itself by nothing.
    """
    found = [run.events["recall"].total(own) for run, own in zip(runs, kept, strict=True)]
    least, pair = np.minimum(*found), []
    for own, other in ((0, 1), (1, 0)):
        shortest, longest = runs[own].finding(least)
        alarms = runs[other].events[plan.alarm_metric].total(kept[other])
        raised = np.clip(runs[own].events[plan.alarm_metric].most_within(alarms), shortest, longest)
        pair.append(shortest if plan.limits else np.where(found[own] > least, raised, kept[own]))
    return pair
