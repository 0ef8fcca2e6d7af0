"""What became of a budget for one target."""

from __future__ import annotations

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from fpeval.core.budget import Basis, Budget, Check, HoldsFor
from fpeval.core.notes import Note
from fpeval.core.options import Scope
from fpeval.core.records import Record
from fpeval.core.tables import Run


class Decision(Record, frozen=True, kw_only=True):
    """The conf rests on its `basis`: the bounds, holding on average, the observed figures, or only
    being closest. `limits` are those that the budget sets here, and `tightest` those that the data
    could guarantee in their place. One that is not `feasible` has a `reason`.
    """

    basis: Basis
    reason: Note | None = None
    limits: tuple[Check, ...] = ()
    guaranteed: bool = False
    holds_for: HoldsFor | None = None
    tightest: dict[str, float] = msgspec.field(default_factory=dict)
    feasible: bool

    @classmethod
    def of(
        cls, budget: Budget, checks: Iterable[Check], reason: Note | None, covers: HoldsFor
    ) -> Decision:
        """The budget is met unless there is a `reason` why not."""
        limits = tuple(checks)
        if reason:
            return cls(feasible=False, basis="empirical", reason=reason, limits=limits)
        if budget.empirical:
            return cls(feasible=True, basis="empirical", limits=limits)
        return cls(feasible=True, basis="bound", limits=limits, guaranteed=True, holds_for=covers)

    def refused(self, reason: Note) -> Decision:
        """The data are not what a bound assumes, so none is given."""
        basis: Basis = "refused" if self.basis in ("bound", "average") else self.basis
        limits = tuple(replace(check, bound=None, holds=False) for check in self.limits)
        return Decision(feasible=False, basis=basis, reason=reason, limits=limits)


def unless_dead(run: Run, decision: Decision, *, has_truth: bool) -> Decision:
    if decision.feasible and run.maybe_dead and not has_truth:
        return decision.refused(Note("maybe_dead"))
    return decision


def deciding(run: Run, scope: Scope) -> list[str | None]:
    """What a budget covers: each class, or all together (None), which a lone class stands for."""
    return [*run.names] if scope == "each" or len(run.names) == 1 else [None]


def subject(run: Run, name: str | None) -> str | None:
    """The class that a reason is to name, which for all together is a lone class."""
    return run.names[0] if len(run.names) == 1 else name
