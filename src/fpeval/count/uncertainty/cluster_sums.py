"""From ranked detections to the sums over groups that their bounds rest on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fpeval.core.tables import Array, Bools, Floats, Ints, opens_run
from fpeval.count.metrics import METRICS
from fpeval.count.ranked import RankedDetections
from fpeval.count.uncertainty.bounds import (
    GROUPS_TO_SEE_BURSTS,
    IMAGES_TO_SEE_BURSTS,
    MIN_GROUPS,
    ClusteredProportion,
    ClusteredRate,
    extrapolated,
)
from fpeval.count.uncertainty.design_effect import design_effect
from fpeval.match.greedy import IGNORED, TP

# The first false boxes seldom lie in as many groups, so so many times more are looked at.
_DEEPER = 8


def cluster_sums(ranked: RankedDetections, metric: str, kept: Ints) -> ClusteredProportion:
    """What the data say of `metric` at each of the rising prefixes `kept`."""
    if METRICS[metric].out_of == "kept":
        sums = _share_of_kept(ranked, metric, kept)
    else:
        sums = _out_of_trials(ranked, metric, kept)
    if METRICS[metric].out_of == "negatives" and np.any(ranked.unseen):
        sums = sums.without_quiet(ranked.unseen)
    effect = design_effect(ranked, metric, kept)
    if not (effect > 1).any():
        return sums
    return replace(sums.times(1 / effect), effect=effect)


def too_few_groups(ranked: RankedDetections, metric: str) -> Bools:
    few = ranked.groups.clustered and GroupSizes(ranked, metric).groups < MIN_GROUPS
    if METRICS[metric].is_rate and ranked.strata:
        few = few | too_few_groups(ranked.strata[0], metric)
    return np.asarray(few)


def _out_of_trials(ranked: RankedDetections, metric: str, kept: Ints) -> ClusteredProportion:
    """For a metric whose denominator does not depend on the conf."""
    counted = ranked.count(ranked.indices(metric), kept)
    indices = ranked.first(ranked.indices(metric), counted)
    (earlier,) = _earlier_in_group(ranked, indices)
    sizes = GroupSizes(ranked, metric)
    # One more in a group that has k raises the square of its count by 2k + 1.
    xx = ranked.sum_first(indices, 2 * earlier + 1, counted)
    xn = ranked.sum_first(indices, sizes.at(indices), counted)
    if METRICS[metric].is_rate:
        return ClusteredRate(counted, sizes.total, xx, xn, sizes.squares, _burst(ranked, kept))
    return ClusteredProportion(counted, sizes.total, xx, xn, sizes.squares)


def _share_of_kept(ranked: RankedDetections, metric: str, kept: Ints) -> ClusteredProportion:
    """The share of the kept boxes, or of the alarms, that are right: its denominator grows too."""
    burst: Array | float = 0
    if METRICS[metric].level == "boxes":
        inside = ranked.within(kept)
        judged = inside[ranked.status.take(inside) != IGNORED]
        right = ranked.status.take(judged) == TP
        burst = _burst(ranked, kept)
    else:
        judged = np.union1d(ranked.true_alarms, ranked.false_alarms)
        right = np.isin(judged, ranked.true_alarms)
    judged_before, right_before = _earlier_in_group(ranked, judged, right)
    n = ranked.count(judged, kept)
    return ClusteredProportion(
        x=ranked.count(judged[right], kept),
        n=n,
        xx=ranked.sum_first(judged, right * (2 * right_before + 1), n),
        xn=ranked.sum_first(judged, right_before + right * (judged_before + 1), n),
        nn=ranked.sum_first(judged, 2 * judged_before + 1, n),
        burst=burst,
    )


def _burst(ranked: RankedDetections, kept: Ints) -> Array | float:
    """The burst of false boxes to fear in one more group, from the largest that any has.

    Near the top no burst shows yet, so it looks at least as far down as takes in enough groups.
    """
    counted = ranked.count(ranked.false_boxes, kept)
    total = ranked.total(ranked.false_boxes)
    enough = GROUPS_TO_SEE_BURSTS if ranked.groups.clustered else IMAGES_TO_SEE_BURSTS
    depth = np.maximum(counted, _DEEPER * enough)
    while True:
        indices = ranked.first(ranked.false_boxes, depth)
        (earlier,) = _earlier_in_group(ranked, indices)
        firsts_of_groups = indices[earlier == 0]
        too_few = ranked.total(firsts_of_groups) < enough
        go_deeper = too_few & (ranked.total(indices) < total)
        if not np.any(go_deeper):
            break
        depth = np.where(go_deeper, _DEEPER * depth, depth)

    # The boxes up to the one that opens the last of those groups, or all if there are fewer groups.
    place_of_last = ranked.earlier(firsts_of_groups) + enough - 1
    last = np.append(firsts_of_groups, 0).take(place_of_last, mode="clip")
    up_to_last = indices.searchsorted(last) + 1 - ranked.earlier(indices)
    looked_at = np.maximum(counted, np.where(too_few, total, up_to_last))

    # Lifting each target above those before it lets one running maximum serve them all.
    lift = ranked.target_at(indices) * len(indices)
    largest_so_far = np.maximum.accumulate(earlier + lift) - lift + 1
    place = np.where(looked_at > 0, ranked.earlier(indices) + looked_at, 0)
    return extrapolated(np.append(1, largest_so_far)[place])


def _earlier_in_group(ranked: RankedDetections, indices: Ints, *flags: Array) -> list[Ints]:
    """At each index: how many earlier ones its group has, then how many of them have each flag."""
    group = ranked.group_at(indices)
    order = np.argsort(group, kind="stable")
    cell = (group * np.int64(ranked.targets) + ranked.target_at(indices)).take(order)
    place = np.arange(len(indices))
    cell_start = np.maximum.accumulate(place * opens_run(cell))
    in_order = [flag.take(order) for flag in flags]
    answers = []
    for before in (place, *(np.cumsum(flag) - flag for flag in in_order)):
        answer = np.empty_like(place)
        answer[order] = before - before.take(cell_start)
        answers.append(answer)
    return answers


class GroupSizes:
    """A group has its `usual` size for every target, but in the few cells that hold a label."""

    def __init__(self, ranked: RankedDetections, metric: str) -> None:
        trials = ranked.trials(metric)
        groups = ranked.groups
        self._ranked = ranked
        self._usual = groups.sizes * float(trials.usual)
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

    def at(self, indices: Ints) -> Floats:
        """The size of the group at each index."""
        group = self._ranked.group_at(indices)
        cell = self._ranked.target_at(indices) * len(self._usual) + group
        place = self._cells.searchsorted(cell)
        labelled = np.append(self._cells, -1)[place] == cell
        return np.where(labelled, np.append(self._own, 0)[place], self._usual.take(group))

    def _sum(self, usual: Array, replaced: Array, own: Array) -> Floats:
        changes = np.bincount(self._target, 1.0 * own - replaced, self._ranked.targets)
        return np.asarray(self._ranked.by_target(usual.sum() + changes), float)
