"""Many targets' tallies, counted together."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fpeval.core.tables import Array, Ints
from fpeval.count.ranked import Ranked
from fpeval.count.tally import Tally


class Tallies(Ranked[Array]):
    """Tallies of the same images, end to end. Prefixes and counts are (targets, confs)."""

    def __init__(self, each: Sequence[Tally], joined: Ranked[Any] | None = None) -> None:
        """`joined` spares a copy, if it has their columns end to end already."""
        self.each, self.groups, self.added = each, each[0].groups, each[0].added
        self.unseen = self.by_target(np.array([tally.unseen for tally in each]))
        for column in ("rows", "score", "image", "status", "label_image", "label_ordinary"):
            parts = [getattr(tally, column) for tally in ([joined] if joined else each)]
            setattr(self, column, parts[0] if len(parts) == 1 else np.concatenate(parts))

    @cached_property
    def strata(self) -> tuple[Tallies, Tallies] | None:
        if not self.each[0].strata:
            return None
        own, added = zip(*(tally.strata for tally in self.each if tally.strata), strict=True)
        return Tallies(own), Tallies(added)

    @cached_property
    def edges(self) -> Ints:
        return np.cumsum([0, *(len(tally.score) for tally in self.each)])

    @cached_property
    def label_target(self) -> Ints:
        return np.arange(self.targets).repeat([len(tally.label_image) for tally in self.each])

    @cached_property
    def _keys(self) -> Ints:
        """As integers, float32 scores of 0 or more keep their order."""
        keys = (np.arange(self.targets) << 32).repeat(np.diff(self.edges))
        keys -= self.score.view(np.int32)
        return keys

    def by_target(self, values: Array) -> Array:
        return values[:, None]

    def kept(self, conf: ArrayLike) -> Ints:
        targets = self.by_target(np.arange(self.targets) << 32)
        keys = targets - np.asarray(conf, np.float32).view(np.int32)
        return np.asarray(self._keys.searchsorted(keys) - self.start)

    def count(self, events: Ints, kept: Ints) -> Ints:
        return np.asarray(events.searchsorted(self.start + kept) - self.earlier(events))


# One target, or many.
Counted = Tally | Tallies
C = TypeVar("C", bound=Counted)


def strata_at(tally: C, kept: Ints) -> list[tuple[C, Ints]]:
    """Each of a tally's `strata`, with the prefixes of it that `kept` stand for."""
    if tally.added is None or not tally.strata:
        return []
    more = tally.count(np.flatnonzero(tally.added[tally.image]), kept)
    return list(zip(tally.strata, (kept - more, more), strict=True))  # type: ignore[arg-type]
