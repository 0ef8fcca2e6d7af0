"""Where each compared run is read: at equal false alarms, at equal recall, or as it stands."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fpeval.core.tables import Bools, Floats, Ints
from fpeval.count.ranked import RankedDetections
from fpeval.count.uncertainty.bootstrap import OWN_FPPI, Resampled


class Measure(NamedTuple):
    """A metric, and where the runs are read for it. AP and the miss rate cover the whole curve."""

    metric: str
    at: Literal["alarms", "recall", "conf", "curve"]


AP = Measure("ap", "curve")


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
        rates = ["recall", "fppi", "fpr"] if self.has_boxes else ["recall", "fpr"]
        curve = [AP, Measure("lamr", "curve")] if self.has_boxes else []
        at_conf = [] if self.limits else [Measure(metric, "conf") for metric in rates]
        if self.same_conf:
            return at_conf + curve
        at_alarms = [Measure(metric, "alarms") for metric in rates]
        return [*at_alarms, *curve, Measure(self.alarm_metric, "recall"), *at_conf]

    def headline(self, has_labels: bool) -> list[Measure]:
        """The measures that say which run is better."""
        if not has_labels and not self.limits:
            return [Measure(self.alarm_metric, "conf")]
        if self.same_conf:
            return [Measure("recall", "conf"), Measure(self.alarm_metric, "conf")]
        return [Measure("recall", "alarms"), Measure(self.alarm_metric, "recall")]

    def can_place(self, ranked: RankedDetections) -> Bools:
        """An FPR cannot be held equal where no image is a negative."""
        return np.asarray((self.same_conf or self.alarm_metric != "fpr") | (ranked.negatives > 0))

    @property
    def gated(self) -> list[Measure]:
        fixed = [Measure("fppi", "alarms"), Measure("fpr", "alarms")]
        return [each for each in self.measures if each.at != "curve" and each not in fixed]


def at_equal_alarms(
    runs: list[Resampled], at_conf: list[Ints], plan: OperatingPoints
) -> list[Ints]:
    """Each run's lowest conf within the limits, or within the baseline's false alarms."""
    kept = [run.ranked.kept(floor) for run, floor in zip(runs, plan.floors, strict=True)]
    for counted, allowed in _allowances(runs[0], at_conf[0], plan).items():
        for short in plan.censored:
            allowed = _within_what_was_saved(runs[short], counted, allowed, plan.floors[short])
        within = [run.counts[counted].most_within(allowed) for run in runs]
        kept = [np.minimum(*pair) for pair in zip(kept, within, strict=True)]
    if plan.limits:
        return kept
    return [
        _no_lower_than_needed(run.ranked, *pair)
        for run, *pair in zip(runs, at_conf, kept, strict=True)
    ]


def _allowances(baseline: Resampled, at_conf: Ints, plan: OperatingPoints) -> dict[str, Floats]:
    """The weight that each kind of false alarm may have."""
    if not plan.limits:
        return {plan.alarm_metric: baseline.counts[plan.alarm_metric].total(at_conf)}
    limits = dict(plan.limits)
    if "fppi" in limits and OWN_FPPI in baseline.totals:
        # As for any limit on FPPI, added negatives must not loosen it.
        limits[OWN_FPPI] = limits["fppi"]
    return {counted: limit * baseline.totals[counted] for counted, limit in limits.items()}


def _within_what_was_saved(run: Resampled, counted: str, allowed: Floats, floor: float) -> Floats:
    counts = run.counts[counted]
    saved = counts.total(run.ranked.kept(floor))
    return np.where(run.ranked.total(counts.indices) > 0, np.minimum(allowed, saved), allowed)


def _no_lower_than_needed(ranked: RankedDetections, at_conf: Ints, kept: Ints) -> Ints:
    """A run stays at its conf where a lower one would add nothing but false boxes."""
    finds_no_more = ranked.count(ranked.hits, at_conf) == ranked.count(ranked.hits, kept)
    return np.where(finds_no_more, np.minimum(at_conf, kept), kept)


def at_equal_recall(
    runs: Sequence[Resampled], kept: Sequence[Ints], plan: OperatingPoints
) -> list[Ints]:
    """Two runs at the lower of their recalls.

    With limits, each is at its highest conf that finds so much. Otherwise the run that finds less
    stays at its conf, and the other is raised: of the confs that find as much, to the one whose
    false alarms come closest, so that a run differs from a rescaled copy of itself by nothing.
    """
    found = [run.counts["recall"].total(own) for run, own in zip(runs, kept, strict=True)]
    least = np.minimum(*found)
    placed = []
    for own, other in ((0, 1), (1, 0)):
        shortest, longest = runs[own].finding(least)
        if plan.limits:
            placed.append(shortest)
            continue
        alarms = runs[other].counts[plan.alarm_metric].total(kept[other])
        closest = runs[own].counts[plan.alarm_metric].most_within(alarms)
        raised = np.clip(closest, shortest, longest)
        placed.append(np.where(found[own] > least, raised, kept[own]))
    return placed
