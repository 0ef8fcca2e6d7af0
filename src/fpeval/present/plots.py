"""The PNG plots."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fpeval.core.errors import require_one_of
from fpeval.core.tables import Floats
from fpeval.count.figures import Metrics
from fpeval.present.blocks import printable
from fpeval.present.series import Series, lowest_conf, series
from fpeval.results.comparison import ComparisonOutcome
from fpeval.results.reading import ImageOutcome
from fpeval.results.video import VideoOutcome

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_DASHES = ("-", "--", "-.", ":")
_TITLES = {
    "precision": "Precision",
    "recall": "Recall",
    "fppi": "False positives per image",
    "fpr": "Image-level false-positive rate",
    "tpr": "Image-level true-positive rate",
}
_CURVES = {
    "precision_recall": ("Precision against recall", "recall", "precision"),
    "recall_fppi": ("Recall against false positives per image", "fppi", "recall"),
    "roc": ("Image-level ROC", "fpr", "tpr"),
}


@dataclass(frozen=True)
class Trace:
    label: str
    series: Series
    point: Metrics


def plot_writers(
    traces: list[Trace], limits: dict[str, float]
) -> dict[str, Callable[[Path], None]]:
    kinds = _kinds(traces)
    panels = {kind: [kind] for kind in kinds if kind in _CURVES}
    panels["conf"] = [kind for kind in kinds if kind not in _CURVES]
    return {f"{name}.png": partial(_write, traces, limits, own) for name, own in panels.items()}


def _kinds(traces: list[Trace]) -> list[str]:
    return [*_CURVES, "fpr", "fppi", "recall"] if traces[0].point.boxes else ["roc", "fpr", "tpr"]


def _write(traces: list[Trace], limits: dict[str, float], kinds: list[str], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, max(4.6, 2.7 * len(kinds))), dpi=130, layout="constrained")
    with_legend = next((kind for kind in kinds if kind in limits), kinds[0])
    for axes, kind in zip(np.atleast_1d(figure.subplots(len(kinds))), kinds, strict=True):
        draw(axes, traces, limits, kind, legend=kind == with_legend)
    figure.savefig(path, format="png")


def draw(
    axes: Any,
    traces: list[Trace],
    limits: dict[str, float],
    kind: str | None,
    *,
    legend: bool = True,
) -> None:
    require_one_of(kinds := _kinds(traces), "kind", kind)
    kind = kind or ("roc" if "fpr" in limits else "recall_fppi" if "fppi" in limits else kinds[0])
    if kind in _CURVES:
        _curve(axes, traces, limits, *_CURVES[kind])
    else:
        _against_conf(axes, traces, limits, kind)
    _finish(axes, "dot: operating point; band: 95%" if legend else None)


def draw_per_hour(axes: Any, result: VideoOutcome) -> None:
    for number, rule in enumerate(map(str, result.rules)):
        own = [setting for setting in result.points[None].sweep if setting.rule == rule]
        axes.plot(
            [s.conf for s in own],
            [s.events.false_per_hour for s in own],
            marker="o",
            label=rule,
            **_style(number),
        )
    for limit in result.budget.limits.values():
        axes.axhline(limit, color="#444", lw=1, ls=":", label="budget")
    axes.set(title="False events an hour", xlabel="conf", xlim=(0, 1), ylim=(0, None))
    _finish(axes, "rule")


def _column(rows: list[Metrics], key: str) -> Floats:
    """A metric, or its two-column interval, with NaN where it is undefined."""
    part = "images" if key.startswith(("fpr", "tpr")) else "boxes"
    values = [getattr(row if key == "conf" else getattr(row, part), key) for row in rows]
    if key.endswith("_interval"):
        values = [interval or (None, None) for interval in values]
    return np.array(values, float)


def _style(number: int) -> dict[str, str]:
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": _DASHES[number % len(_DASHES)]}


def _curve(
    axes: Any, traces: list[Trace], limits: dict[str, float], title: str, x: str, y: str
) -> None:
    for number, trace in enumerate(traces):
        curve = trace.series.curve
        grid = trace.series.grid
        style = _style(number)
        axes.plot(
            curve[x],
            curve[y],
            drawstyle="steps-pre" if y == "precision" else "steps-post",
            label=trace.label,
            **style,
        )
        xs = _column(grid, x)
        band = {"color": style["color"], "alpha": 0.12, "lw": 0}
        if y == "tpr" and trace.point.boxes:
            axes.fill_betweenx(_column(grid, y), *_column(grid, f"{x}_interval").T, **band)
        else:
            axes.fill_between(xs, *_column(grid, f"{y}_interval").T, where=xs > 0, **band)
        _mark(axes, trace.point, x, y, style["color"])
    curves = [trace.series.curve for trace in traces]
    drawn = np.concatenate([curve[x][~np.isnan(curve[y])] for curve in curves])
    if not np.isfinite(drawn).any():
        axes.text(
            0.5, 0.5, "Undefined here", ha="center", color="#566370", transform=axes.transAxes
        )
    if x != "fppi":
        axes.set_xlim(-0.01, 1.01)
    elif (drawn > 0).any():
        axes.set_xscale("log")
    axes.set(title=title, xlabel=_TITLES[x], ylabel=_TITLES[y], ylim=(0, 1.02))
    if x in limits:
        axes.axvline(limits[x], color="#444", lw=1, ls=":", label="budget")
    if y in limits:
        axes.axhline(limits[y], color="#444", lw=1, ls=":", label="" if x in limits else "budget")


def _against_conf(axes: Any, traces: list[Trace], limits: dict[str, float], metric: str) -> None:
    for number, trace in enumerate(traces):
        grid = trace.series.grid
        style = _style(number)
        confs = _column(grid, "conf")
        band = _column(grid, f"{metric}_interval")
        axes.plot(confs, _column(grid, metric), label=trace.label, **style)
        axes.fill_between(confs, *band.T, color=style["color"], alpha=0.12, lw=0)
        _mark(axes, trace.point, "conf", metric, style["color"])
    if metric in limits:
        axes.axhline(limits[metric], color="#444", lw=1, ls=":", label="budget")
    axes.set(title=_TITLES[metric], xlabel="conf", xlim=(0, 1), ylim=(0, None))


def _mark(axes: Any, point: Metrics, x: str, y: str, colour: str) -> None:
    xs = _column([point], x)
    ys = _column([point], y)
    axes.plot(xs, ys, "o", color=colour, markeredgecolor="white", markersize=8, clip_on=xs[0] <= 0)


def _finish(axes: Any, legend_title: str | None) -> None:
    axes.grid(color="#e6e6e6")
    axes.spines[["top", "right"]].set_visible(False)
    if legend_title is None:
        return
    lines = [
        line
        for line in axes.lines
        if line.get_label() and not line.get_label().startswith("_child")
    ]
    legend = axes.legend(
        lines,
        ["."] * len(lines),
        title=legend_title,
        title_fontsize=8,
        fontsize=9,
    )
    # Set afterwards, so that a name with "$" or a leading "_" is shown as it is.
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set(text=printable(line.get_label())[:40], parse_math=False)


def traces_of(result: ImageOutcome | ComparisonOutcome) -> list[Trace]:
    if isinstance(result, ComparisonOutcome):
        leading = result.paired.leading
        lowest = lowest_conf(result.readings)
        target = leading[0] if len(leading) == 1 else None
        runs = zip(result.names, result.readings, result.points, strict=True)
        return [Trace(run, series(r.result, target, lowest), own[target]) for run, r, own in runs]
    plotted: list[str | None] = [*result.run.names]
    if len(plotted) > len(COLOURS) or (result.decisions and result.deciding == [None]):
        plotted = [None, *plotted] if len(plotted) < len(COLOURS) else [None]
    lowest = result.run.floor.conf
    return [
        Trace(n or "all classes", series(result.result, n, lowest), result.points[n])
        for n in plotted
    ]
