"""What each run of a comparison measures at its operating points, as observed and resampled."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fpeval.core.parallel import thread_map
from fpeval.core.tables import Floats, Ints, opens_run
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
from fpeval.decide.operating_points import (
    AP,
    Measure,
    OperatingPoints,
    at_equal_alarms,
    at_equal_recall,
)

# For each class, and then overall: its ranking in each run.
Targets = Sequence[Sequence[RankedDetections]]
# Some of the targets, stacked, in each run.
Stack = list[RankedDetections]
# Only so many resampled figures for each measure are in memory at once: 2 MB.
FIGURES_AT_ONCE = 250_000
# Targets are resampled together, as many as stay near the CPU's cache. One at a time, `compare` of
# the benchmark's input takes 1.4 times as long.
STACK_TARGETS = 64
STACK_DETECTIONS = 1 << 16


class Measured(NamedTuple):
    """`before` is the reference run's figure and `after` the other's, for each other run."""

    # (target, run, resample): the prefixes at equal false alarms.
    kept: Ints
    # (target, other run, measure, resample)
    before: Floats
    after: Floats


def stacked(targets: Targets, resamples: int) -> list[Stack]:
    """Overall stands alone, last. A lone class is its own overall, and shares its stack."""
    *classes, overall = targets
    most = min(_targets_at_once(len(overall), resamples), STACK_TARGETS)
    starts = [0]
    detections = 0
    for row, runs in enumerate(classes):
        own = max(len(ranked.score) for ranked in runs)
        is_full = detections + own > STACK_DETECTIONS or row - starts[-1] == most
        if is_full and row > starts[-1]:
            starts.append(row)
            detections = 0
        detections += own
    stacks = [_stack(classes[start:stop]) for start, stop in pairwise([*starts, len(classes)])]
    return [*stacks, stacks[0] if classes == [overall] else _stack([overall])]


def _stack(targets: Targets) -> Stack:
    return [RankedDetections.stacked(of_run) for of_run in zip(*targets, strict=True)]


def _targets_at_once(runs: int, resamples: int) -> int:
    return max(FIGURES_AT_ONCE // (resamples * (runs - 1)), 2)


def as_observed(stacks: list[Stack], plan: OperatingPoints, measures: list[Measure]) -> Measured:
    """On the data themselves, so with no axis of resamples."""
    weights = unweighted(len(stacks[0][0].groups.sizes))
    measured = _measure_all(stacks, plan, measures, weights, overall=stacks[-1])
    if AP in measures:
        for figures in (measured.before, measured.after):
            aps = figures[:, :, measures.index(AP)]
            aps[-1] = mean_of_defined(aps[:-1])
    return Measured(measured.kept[..., 0], measured.before[..., 0], measured.after[..., 0])


def resampled_deltas(
    stacks: list[Stack], plan: OperatingPoints, measures: list[Measure], resamples: int, seed: int
) -> Iterator[tuple[slice, Floats]]:
    """Some targets at a time, and their (target, other run, measure, resample) differences."""
    groups = len(stacks[0][0].groups.sizes)
    first_targets = np.cumsum([0, *(stack[0].targets for stack in stacks)])
    overall_row = first_targets[-2]
    at_once = _targets_at_once(len(stacks[0]), resamples)
    first_stacks = np.flatnonzero(opens_run(first_targets[:-1] // at_once)).tolist()

    def of_batch(some: list[Stack], batch: range) -> Floats:
        weights = draw_weights(groups, batch, seed)
        measured = _measure_all(some, plan, measures, weights, overall=stacks[-1])
        return measured.after - measured.before

    # The overall AP is the classes' mean, which is gathered as they go by.
    ap_sum = np.zeros(())
    ap_count = np.zeros(())
    for first, last in pairwise([*first_stacks, len(stacks)]):
        of_these = partial(of_batch, stacks[first:last])
        deltas = np.concatenate(thread_map(of_these, batches(groups, resamples), "Resampling"), -1)
        if AP in measures:
            aps = deltas[:, :, measures.index(AP)]
            classes = overall_row - first_targets[first]
            ap_sum = ap_sum + np.nansum(aps[:classes], axis=0)
            ap_count = ap_count + np.sum(~np.isnan(aps[:classes]), axis=0)
            aps[classes:] = ratio(ap_sum, ap_count)
        yield slice(first_targets[first], first_targets[last]), deltas


def _measure_all(
    stacks: list[Stack],
    plan: OperatingPoints,
    measures: list[Measure],
    weights: Floats,
    overall: Stack,
) -> Measured:
    images = images_drawn(stacks[0][0].groups, weights)
    if len(stacks) == 2 and stacks[0] is overall:
        # A lone class is measured once, and stands for both.
        alone = _measure(overall, plan, measures, weights, images, with_ap=True)
        parts = [alone, alone]
    else:
        parts = [
            _measure(stack, plan, measures, weights, images, with_ap=stack is not overall)
            for stack in stacks
        ]
    return Measured._make(np.concatenate(column) for column in zip(*parts, strict=True))


def _measure(
    stack: Stack,
    plan: OperatingPoints,
    measures: list[Measure],
    weights: Floats,
    images: Floats,
    *,
    with_ap: bool,
) -> Measured:
    totals = denominators(stack[0], weights, images)
    runs = [Resampled(ranked, weights, totals) for ranked in stack]
    at_conf = [ranked.kept(conf) for ranked, conf in zip(stack, plan.confs, strict=True)]
    at_alarms = at_conf if plan.same_conf else at_equal_alarms(runs, at_conf, plan)
    pairs = [(plan.reference, run) for run in range(len(runs)) if run != plan.reference]

    def figures_of(measure: Measure) -> Iterator[list[Floats]]:
        """The reference's figure and the other run's, for each pair."""
        if measure.at == "recall":
            start = at_alarms if plan.limits else at_conf
            for pair in pairs:
                both = [runs[n] for n in pair]
                placed = at_equal_recall(both, [start[n] for n in pair], plan)
                yield [run.rate(measure.metric, own) for run, own in zip(both, placed, strict=True)]
            return
        if measure.at == "curve":
            each = [run.ap() if measure == AP else run.lamr() for run in runs]
        else:
            kept = at_conf if measure.at == "conf" else at_alarms
            each = [run.rate(measure.metric, own) for run, own in zip(runs, kept, strict=True)]
        for pair in pairs:
            yield [each[n] for n in pair]

    unplaced = ~plan.can_place(stack[0])
    undefined = {"alarms": unplaced, "recall": unplaced | (stack[0].labels == 0)}
    shape = (stack[0].targets, len(pairs), len(measures), weights.shape[1])
    before = np.full(shape, np.nan)
    after = np.full(shape, np.nan)
    for column, measure in enumerate(measures):
        if measure == AP and not with_ap:
            continue
        blank = undefined.get(measure.at, False)
        for pair, (reference, other) in enumerate(figures_of(measure)):
            before[:, pair, column] = np.where(blank, np.nan, reference)
            after[:, pair, column] = np.where(blank, np.nan, other)
    return Measured(np.stack(at_alarms, axis=1), before, after)
