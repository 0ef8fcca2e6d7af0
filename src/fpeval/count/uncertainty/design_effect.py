"""How many of a target's images it takes to be worth an independent one."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from fpeval.core.tables import Floats, Ints
from fpeval.count.metrics import METRICS, parts_of
from fpeval.count.ranked import RankedDetections
from fpeval.count.uncertainty.dependence import INDEPENDENT, Dependence, Failures, Setting, measure

_EXAMINED_TOGETHER = ("fppi", "fpr", "recall")


def design_effect(ranked: RankedDetections, metric: str, kept: Ints) -> Floats:
    """At each prefix, the largest among the counts that the metric rests on."""
    prefixes = np.atleast_2d(kept)
    largest = np.ones(prefixes.shape)
    for part in parts_of(metric):
        for row, target in enumerate(ranked.each):
            dependence = dependence_of(target, part)
            if dependence.effects is None:
                continue
            failures = target.count(target.indices(part), prefixes[row])
            if METRICS[part].higher_is_better:
                failures = len(target.trials(part).image) - failures
            largest[row] = np.maximum(largest[row], dependence.effect(failures))
    return largest.reshape(kept.shape)


def dependence_of(target: RankedDetections, metric: str) -> Dependence:
    """Of what a metric counts, for a single target."""
    measured: dict[str, Dependence] = target.dependence
    if metric not in measured:
        if _is_examined(target):
            measured[metric] = measure(_failures(target, metric), setting_of(target, metric))
        else:
            measured[metric] = INDEPENDENT
    return measured[metric]


def _is_examined(target: RankedDetections) -> bool:
    if target.sequences is None:
        return False
    return target.pooled is None or only_same_sources(target.pooled, _EXAMINED_TOGETHER)


def only_same_sources(target: RankedDetections, metrics: Iterable[str]) -> bool:
    """Whether what these metrics count says nothing of other sources than these."""
    parts = (part for metric in metrics for part in parts_of(metric))
    return any(dependence_of(target, part).same_sources for part in parts)


def setting_of(target: RankedDetections, metric: str) -> Setting:
    sequences = target.sequences
    assert sequences is not None
    layout = sequences.layout
    if target.part_of_run is not None:
        layout = layout.take(target.part_of_run)
    trials = _trials_by_image(target, metric)
    declared = sequences.declared is not None
    return Setting(layout, target.groups.of_image, trials, declared, sequences.nameless)


def counts_by_image(target: RankedDetections, metric: str, kept: int) -> Ints:
    """The false alarms, the false boxes or the hits that a prefix has."""
    indices = target.indices(metric)
    return np.bincount(target.image.take(indices[indices < kept]), minlength=target.images)


def _trials_by_image(target: RankedDetections, metric: str) -> Ints:
    trials = target.trials(metric)
    return trials.usual + trials.step * np.bincount(trials.image, minlength=target.images)


def _failures(target: RankedDetections, metric: str) -> Failures:
    indices = target.indices(metric)
    if not METRICS[metric].higher_is_better:
        return Failures(target.image.take(indices), target.score.take(indices))
    # The surest misses are never found, and the next are found at the lowest scores.
    indices = indices[::-1]
    found = target.image.take(indices)
    unfound = _trials_by_image(target, metric) - np.bincount(found, minlength=target.images)
    never = np.arange(target.images).repeat(unfound)
    return Failures(np.append(never, found), np.append(np.zeros(len(never)), target.score[indices]))
