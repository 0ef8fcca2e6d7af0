"""What the plots and the report draw of one target. Its size does not depend on the data's."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from fpeval.core.tables import Columns, Ints
from fpeval.count.evaluation import Evaluation
from fpeval.count.figures import Metrics, alarm_metrics, box_metrics
from fpeval.results.reading import ImageOutcome

# For each kind of count. More look the same at the size of a chart.
CURVE_POINTS = 80


@dataclass(frozen=True)
class Series:
    """`grid` has the exact figures at each conf of the slider; `curve` exact points, thinned."""

    grid: list[Metrics]
    curve: Columns


def series(result: Evaluation, name: str | None, lowest: float) -> Series:
    ranked = result.ranked(name)
    confs = np.arange(100, math.ceil(round(100 * lowest, 6)) - 1, -1) / 100
    steps = ranked.steps()
    places = [
        steps.searchsorted(_spread(events), "right")
        for events in (ranked.hits, ranked.false_alarms, ranked.false_boxes)
    ]
    kept = steps[np.unique(np.concatenate(places).clip(0, len(steps) - 1))]
    boxes = box_metrics(ranked, kept)
    alarms = alarm_metrics(ranked, kept)
    curve = {key: boxes[key] for key in ("precision", "recall", "fppi")}
    return Series(result.metrics(name, confs), curve | {key: alarms[key] for key in ("fpr", "tpr")})


def _spread(events: Ints) -> Ints:
    """Some of the events, evenly on a linear and on a logarithmic axis."""
    if len(events) <= CURVE_POINTS:
        return events
    even = np.linspace(1, len(events), CURVE_POINTS // 2)
    places = np.r_[even, np.geomspace(1, len(events), CURVE_POINTS // 2)]
    some: Ints = events[places.round().astype(int) - 1]
    return some


def lowest_conf(readings: list[ImageOutcome]) -> float:
    return max(reading.result.floor.conf for reading in readings)
