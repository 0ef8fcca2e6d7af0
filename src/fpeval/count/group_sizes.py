"""What each group adds to a metric's denominator."""

from __future__ import annotations

import numpy as np

from fpeval.core.tables import Array, Floats, Ints
from fpeval.count.tallies import Counted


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
