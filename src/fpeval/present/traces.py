"""Which curves a result's plots have."""

from __future__ import annotations

from fpeval.api.comparison import Comparison
from fpeval.api.reading import Reading
from fpeval.present.plots import COLOURS, Trace
from fpeval.present.series import lowest_conf, series


def traces_of(result: Reading | Comparison) -> list[Trace]:
    if isinstance(result, Comparison):
        leading, lowest = result.pairing.leading, lowest_conf(result.readings)
        target = leading[0] if len(leading) == 1 else None
        runs = zip(result.names, result.readings, result.points, strict=True)
        return [Trace(run, series(r.result, target, lowest), own[target]) for run, r, own in runs]
    plotted: list[str | None] = [*result.run.names]
    if len(plotted) > len(COLOURS) or (result.decisions and result.deciding == [None]):
        plotted = [None, *plotted * (len(plotted) < len(COLOURS))]
    lowest = result.run.floor.conf
    return [
        Trace(n or "all classes", series(result.result, n, lowest), result.points[n])
        for n in plotted
    ]
