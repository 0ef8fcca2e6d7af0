"""The one table of metrics: what each counts, out of what, and which way is better."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

Counts = Literal["hits", "false_boxes", "true_alarms", "false_alarms"]
OutOf = Literal["images", "negatives", "positives", "labels", "kept", "hours"]
# Rounding must not put a figure that equals its limit beyond it.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Metric:
    """`level` is what it is about. One of the whole curve counts nothing at a conf."""

    title: str
    higher_is_better: bool
    level: Literal["boxes", "images", "events", "curve"]
    counts: Counts | None = None
    out_of: OutOf = "labels"
    # For a share of what is kept: the metrics that count its failures and its successes.
    made_of: tuple[str, ...] = ()

    @property
    def is_rate(self) -> bool:
        """Whether it can be above 1, as a share cannot."""
        return self.out_of in ("images", "hours")

    @property
    def largest(self) -> float:
        return math.inf if self.is_rate else 1

    @property
    def harm(self) -> int:
        """The sign that makes a change for the worse positive."""
        return -1 if self.higher_is_better else 1

    def within(self, values: Any, limit: float) -> Any:
        """NaN is within no limit."""
        if self.higher_is_better:
            return values >= limit - _ROUNDING
        return values <= limit + _ROUNDING


METRICS = {
    "fpr": Metric("FPR", False, "images", "false_alarms", "negatives"),
    "fppi": Metric("FPPI", False, "boxes", "false_boxes", "images"),
    "recall": Metric("recall", True, "boxes", "hits", "labels"),
    "precision": Metric("precision", True, "boxes", "hits", "kept", made_of=("fppi", "recall")),
    "tpr": Metric("TPR", True, "images", "true_alarms", "positives"),
    "ppv": Metric("PPV", True, "images", "true_alarms", "kept", made_of=("fpr", "tpr")),
    "per_hour": Metric("false-event rate", False, "events", out_of="hours"),
    "ap": Metric("AP", True, "curve"),
    "lamr": Metric("miss rate (log-avg)", False, "curve"),
}


def parts_of(metric: str) -> tuple[str, ...]:
    """The metrics whose counts it rests on."""
    return METRICS[metric].made_of or (metric,)
