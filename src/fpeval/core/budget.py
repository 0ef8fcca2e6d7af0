"""A budget, and the record of how each of its limits fared."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

from fpeval.core.options import GateOptions, Scope, VideoOptions, options_in
from fpeval.core.records import Record

# What a conf rests on: the bounds, holding on average, the observed figures, or being closest.
Basis = Literal["bound", "average", "empirical", "closest", "refused"]
HoldsFor = Literal["new images", "same sources"]


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits to hold, each on its one-sided bound at `confidence` unless `empirical`."""

    max_fpr: float | None = None
    max_fppi: float | None = None
    min_recall: float | None = None
    min_precision: float | None = None
    max_per_hour: float | None = None
    confidence: float = 0.95
    empirical: bool = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            options_in(GateOptions, VideoOptions)[name].checked(name, value)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Budget:
        return cls(**{own.name: options[own.name] for own in fields(cls) if own.name in options})

    @property
    def limits(self) -> dict[str, float]:
        """The limits that were set, by metric."""
        limits = {}
        for name, value in vars(self).items():
            side, _, metric = name.partition("_")
            if side in ("max", "min") and value is not None:
                limits[metric] = float(value)
        return limits


class Check(Record, frozen=True):
    """A limit beside the observed figure and the one-sided bound that decided it."""

    metric: str
    limit: float
    observed: float | None = None
    bound: float | None = None
    confidence: float = 0.95
    holds: bool = False


def settle_scope(asked: Scope | None, stored: Scope | None, *, classes_named: bool) -> Scope:
    return asked or stored or ("each" if classes_named else "total")
