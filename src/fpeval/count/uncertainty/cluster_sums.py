"""From a tally to the sums over groups that its bounds rest on."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

import numpy as np

from fpeval.core.tables import Array, Bools, Floats, Ints, opens_run
from fpeval.count.tallies import Counted
from fpeval.count.uncertainty.bounds import (
    GROUPS_TO_SEE_BURSTS,
    IMAGES_TO_SEE_BURSTS,
    MIN_GROUPS,
    ClusteredProportion,
    ClusteredRate,
    extrapolated,
)
from fpeval.match.greedy import IGNORED, TP

COUNTED_BY = {metric: [metric] for metric in ("fpr", "fppi", "recall", "tpr")}
COUNTED_BY |= {"precision": ["fppi", "recall"], "ppv": ["fpr", "tpr"]}


def cluster_sums(tally: Counted, metric: str, kept: Ints) -> ClusteredProportion:
    """What the data say of `metric` at each of the rising prefixes `kept`."""
    share, effect = _between_groups(tally, metric, kept), design_effect(tally, metric, kept)
    if metric == "fpr" and np.any(tally.unseen):
        share = share.without_quiet(tally.unseen)
    if not (effect > 1).any():
        return share
    return replace(share.times(1 / effect), effect=effect)


def design_effect(tally: Counted, metric: str, kept: Ints) -> Floats:
    """How many images it takes to be worth an independent one."""
    prefixes = np.atleast_2d(kept)
    largest = np.ones(prefixes.shape)
    for part, (n, own) in product(COUNTED_BY[metric], enumerate(tally.each)):
        if (dependence := own.dependence(part)).effects is not None:
            x = own.count(own.indices(part), prefixes[n])
            failures = x if part in ("fpr", "fppi") else len(own.trials(part).image) - x
            largest[n] = np.maximum(largest[n], dependence.effect(failures))
    return largest.reshape(kept.shape)


def too_few_groups(tally: Counted, metric: str) -> Bools:
    own = tally.strata[0] if metric == "fppi" and tally.strata else None
    few = tally.groups.clustered and GroupSizes(tally, metric).groups < MIN_GROUPS
    return np.asarray(few | (own is not None and too_few_groups(own, metric)))


def _between_groups(tally: Counted, metric: str, kept: Ints) -> ClusteredProportion:
    if metric == "precision":
        ranks = tally.within(kept)
        judged = ranks[tally.status.take(ranks) != IGNORED]
        share = _share_of_kept(tally, judged, tally.status.take(judged) == TP, kept)
        return replace(share, burst=_false_boxes(tally, kept)[-1])
    if metric == "ppv":
        alarms = np.union1d(tally.true_alarms, tally.false_alarms)
        return _share_of_kept(tally, alarms, np.isin(alarms, tally.true_alarms), kept)
    burst: Array | float = 0
    if metric == "fppi":
        x, events, earlier, burst = _false_boxes(tally, kept)
    else:
        x = tally.count(tally.indices(metric), kept)
        events = tally.first(tally.indices(metric), x)
        (earlier,) = _earlier_in_group(tally, events)
    sizes = GroupSizes(tally, metric)
    xx, xn = (tally.sum_first(events, steps, x) for steps in (2 * earlier + 1, sizes.at(events)))
    return (ClusteredRate if metric == "fppi" else ClusteredProportion)(
        x, sizes.total, xx, xn, sizes.squares, burst
    )


def _false_boxes(tally: Counted, kept: Ints) -> tuple[Ints, Ints, Ints, Array | float]:
    """Their count; the first ones; how many came before each in its group; the burst to fear."""
    x, total = tally.count(tally.false_boxes, kept), tally.total(tally.false_boxes)
    enough = GROUPS_TO_SEE_BURSTS if tally.groups.clustered else IMAGES_TO_SEE_BURSTS
    depth = np.maximum(x, 8 * enough)
    while True:
        events = tally.first(tally.false_boxes, depth)
        (earlier,) = _earlier_in_group(tally, events)
        openers = events[earlier == 0]
        short = (tally.total(openers) < enough) & (tally.total(events) < total)
        if not np.any(short):
            break
        depth = np.where(short, 8 * depth, depth)
    # The boxes up to the one that opens the last of those groups, or all if there are fewer groups.
    last = np.append(openers, 0).take(tally.earlier(openers) + enough - 1, mode="clip")
    ahead = np.where(
        tally.total(openers) < enough, total, events.searchsorted(last) + 1 - tally.earlier(events)
    )
    # Lifting each target above those before it lets one running maximum serve them all.
    lift, seen = tally.target_at(events) * len(events), np.maximum(x, ahead)
    largest = np.append(1, np.maximum.accumulate(earlier + lift) - lift + 1)
    return x, events, earlier, extrapolated(largest[(tally.earlier(events) + seen) * (seen > 0)])


def _share_of_kept(tally: Counted, judged: Ints, hit: Array, kept: Ints) -> ClusteredProportion:
    """The share of the kept events `judged` that are hits: its denominator grows too."""
    boxes, hits = _earlier_in_group(tally, judged, hit)
    n = tally.count(judged, kept)
    steps = hit * (2 * hits + 1), hits + hit * (boxes + 1), 2 * boxes + 1
    xx, xn, nn = (tally.sum_first(judged, step, n) for step in steps)
    return ClusteredProportion(tally.count(judged[hit], kept), n, xx, xn, nn)


def _earlier_in_group(tally: Counted, events: Ints, *flags: Array) -> list[Ints]:
    """For each event: how many earlier ones its group has, then how many of them have each flag."""
    group = tally.group_at(events)
    order = np.argsort(group, kind="stable")
    cell = (group * np.int64(tally.targets) + tally.target_at(events)).take(order)
    place = np.arange(len(events))
    start = np.maximum.accumulate(place * opens_run(cell))
    totals = []
    for before in (place, *(np.cumsum(flag.take(order)) - flag.take(order) for flag in flags)):
        totals.append(np.empty_like(place))
        totals[-1][order] = before - before.take(start)
    return totals


class GroupSizes:
    """A group has its `usual` size for every target, but in the few cells that hold a label."""

    def __init__(self, tally: Counted, metric: str) -> None:
        trials, groups = tally.trials(metric), tally.groups
        self._tally, self._usual = tally, groups.sizes * float(trials.usual)
        cells = trials.target * len(groups.sizes) + groups.of_image.take(trials.image)
        self._cells, times = np.unique(cells, return_counts=True)
        self._target, group = np.divmod(self._cells, len(groups.sizes))
        self._replaced = self._usual.take(group)
        self._own = self._replaced + trials.step * times

    @property
    def total(self) -> Floats:
        return self._sum(self._usual, self._replaced, self._own)

    @property
    def squares(self) -> Floats:
        return self._sum(self._usual**2, self._replaced**2, self._own**2)

    @property
    def groups(self) -> Floats:
        """How many groups add anything."""
        return self._sum(self._usual > 0, self._replaced > 0, self._own > 0)

    def at(self, events: Ints) -> Floats:
        """The size of each event's group."""
        group = self._tally.group_at(events)
        cell = self._tally.target_at(events) * len(self._usual) + group
        place = self._cells.searchsorted(cell)
        labelled = np.append(self._cells, -1)[place] == cell
        return np.where(labelled, np.append(self._own, 0)[place], self._usual.take(group))

    def _sum(self, usual: Array, replaced: Array, own: Array) -> Floats:
        changes = np.bincount(self._target, 1.0 * own - replaced, self._tally.targets)
        return np.asarray(self._tally.by_target(usual.sum() + changes), float)
