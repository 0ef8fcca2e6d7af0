"""A sweep: each target's figures at the confs of a table, and at its own best confs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fpeval.core.records import Record
from fpeval.count.evaluation import Evaluation
from fpeval.count.figures import Metrics, alarm_metrics, box_metrics
from fpeval.count.ranked import RankedDetections


class Best(Record, frozen=True):
    """The highest confs with the best F1 and the best Youden's J, over every distinct score."""

    f1: Metrics | None
    youden: Metrics | None


def sweep(
    result: Evaluation, names: Sequence[str | None], table: Sequence[float]
) -> Sequence[tuple[tuple[Metrics, ...], Best | None]]:
    """For each target, the figures at the falling confs of `table`, lowest first, and its best."""
    if names == result.names:
        ranked = result.by_class
    else:
        ranked = RankedDetections.stacked([result.ranked(name) for name in names])
    best = [_best_confs(result, name) for name in names]
    # A target with no best conf is counted at 1, and that row is not used.
    confs = np.array([[*table, *(1.0 if conf is None else conf for conf in own)] for own in best])
    figures = iter(
        result.metrics_of(ranked, ranked.kept(confs), confs.ravel().tolist(), confs.min())
    )
    sweeps = []
    for f1, youden in best:
        *rows, at_f1, at_youden = (next(figures) for _ in range(len(table) + 2))
        found = Best(None if f1 is None else at_f1, None if youden is None else at_youden)
        sweeps.append((tuple(rows[::-1]), found))
    return sweeps


def _best_confs(result: Evaluation, name: str | None) -> list[float | None]:
    ranked = result.ranked(name)
    kept = ranked.steps()
    kept = kept[kept <= ranked.kept(result.floor.conf)]
    alarms = alarm_metrics(ranked, kept)
    return [
        result.conf_keeping(name, kept[np.argmax(merit)]) if (merit > 0).any() else None
        for merit in (box_metrics(ranked, kept)["f1"], alarms["tpr"] - alarms["fpr"])
    ]
