"""The tables of `evaluate` and `sweep`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fpeval.count.figures import Metrics
from fpeval.count.metrics import METRICS
from fpeval.present.blocks import (
    MOST_CLASSES,
    Block,
    Cells,
    Line,
    Sheet,
    conf_text,
    figure_text,
    flagged_conf,
    out_of,
    percent,
    rate,
    score,
    sheet_of,
)
from fpeval.present.headline import OVERALL, row_title
from fpeval.present.spelling import option
from fpeval.results.outcome import Target
from fpeval.results.reading import ImageOutcome, Point

# More targets than these get no sentence or table of their own.
MOST_ANSWERS = 5


def listed(reading: ImageOutcome) -> list[Target]:
    """Named classes in their order, or else the noisiest first; then overall."""

    def is_active(name: str) -> bool:
        images = reading.points[name].images
        return bool(images.tp or images.fp or images.fn)

    def quietness(name: str) -> int:
        point = reading.points[name]
        return -(point.boxes or point.images).fp

    names = reading.run.names
    if not reading.run.classes_named or len(names) > MOST_CLASSES:
        names = sorted([*filter(is_active, names)] or names, key=quietness)
    return [*names, None] if len(reading.run.names) > 1 else [*names]


def answered(reading: ImageOutcome) -> list[Target]:
    return reading.deciding if len(reading.deciding) <= MOST_ANSWERS else [None]


def daily_text(point: Metrics) -> str:
    return rate(point.images.false_alarms_per_day, point.images.false_alarms_per_day_interval)


def figure_sheets(reading: ImageOutcome) -> list[Block]:
    names = listed(reading)
    points = [reading.points[name] for name in names]
    titles = {"class": [row_title(reading, name) for name in names]}
    of_images = titles | _image_cells(reading, points)
    of_boxes = titles | _box_cells(reading, points) if reading.run.dataset.has_boxes else {}
    if len(points) <= MOST_CLASSES:
        tables = {"Images": of_images, "Boxes": of_boxes}
        return [sheet_of(title, cells) for title, cells in tables.items() if cells]
    cells = of_images
    if of_boxes:
        both = of_images | of_boxes
        shown = ("class", "conf", "false alarms", "FPR", "FP", "FPPI", "recall", "mAP")
        cells = {header: both[header] for header in shown if header in both}
    return [replace(sheet_of("The worst classes first", cells), by_class=True, sortable=True)]


def _image_cells(reading: ImageOutcome, points: list[Point]) -> Cells:
    cells = {}
    if reading.conf is None or reading.chosen:
        cells["conf"] = [conf_text(point.conf) for point in points]
    cells |= _alarm_cells(points)
    cells["positives caught"] = [out_of(p.images.tp, p.images.tp + p.images.fn) for p in points]
    if reading.result.settings["negatives_per_day"]:
        cells["false alarms a day"] = [daily_text(point) for point in points]
    return cells


def _box_cells(reading: ImageOutcome, points: list[Point]) -> Cells:
    boxes = [point.boxes for point in points if point.boxes]
    cells = {"FP": [f"{own.fp:,}" for own in boxes]}
    cells |= _figure_cells(points, "fppi")
    cells["found"] = [out_of(own.tp, own.tp + own.fn) for own in boxes]
    cells |= _figure_cells(points, "recall", "precision")
    cells["AP"] = [score(point.summary.ap) for point in points]
    if reading.result.settings["map"]:
        cells["mAP"] = [score(point.summary.map) for point in points]
    return cells


def strata_sheets(reading: ImageOutcome) -> list[Block]:
    """The dataset's own images, apart from the added negatives."""
    names = answered(reading)
    parts = [part for name in names for part in reading.points[name].origins]
    if not parts:
        return []
    strata = ["dataset", option("negatives")]
    cells = {
        "class": [name or OVERALL for name in names for _ in strata],
        "images": strata * len(names),
    }
    cells |= _alarm_cells(parts) | _figure_cells(parts, "fppi")
    return [sheet_of("By origin", cells, text_columns=2)]


def sweep_blocks(reading: ImageOutcome) -> list[Block]:
    if not reading.table:
        return []
    blocks = [sheet for name in answered(reading) for sheet in _at_each_conf(reading, name)]
    if answered(reading) == [None] and not reading.chosen:
        blocks.append(_at_best_f1(reading))
    key = [Line("F1: the conf with the best F1.", "quiet")]
    if any(row.below_floor for row in reading.points[None].sweep):
        key.append(Line("?: below the floor; there may be more false alarms.", "quiet"))
    return [*blocks, key]


def _at_each_conf(reading: ImageOutcome, name: Target) -> list[Block]:
    point = reading.points[name]
    best = point.best.f1 if point.best else None
    by_conf = {row.conf or 0: row for row in (*point.sweep, best) if row}
    rows = [by_conf[conf] for conf in sorted(by_conf)]
    cells = {
        "conf": [flagged_conf(row) for row in rows],
        "best": ["F1" if row is best else "" for row in rows],
    }
    cells |= _sweep_cells(reading, rows)
    title = "All classes" if name is None else f"Class '{name}'"
    sheets: list[Block] = [sheet_of(f"{title} at each conf", cells, text_columns=2)]
    if per_day := reading.result.settings["negatives_per_day"]:
        daily = {
            "conf": [conf_text(row.conf) for row in rows],
            "false alarms a day": [daily_text(row) for row in rows],
        }
        sheets.append(sheet_of(f"At {per_day:,.10g} negatives a day", daily))
    return sheets


def _at_best_f1(reading: ImageOutcome) -> Sheet:
    best = {}
    for name in listed(reading):
        own = reading.points[name].best
        if name and own and own.f1:
            best[name] = own.f1
    rows = list(best.values())
    cells = {"class": list(best), "conf": [conf_text(row.conf) for row in rows]}
    cells |= _sweep_cells(reading, rows)
    return replace(sheet_of("Each class at its best F1", cells), by_class=True)


def detail_sheets(reading: ImageOutcome) -> list[Block]:
    """What only the page shows."""
    points = {name: reading.points[name] for name in listed(reading)}
    summaries = [point.summary for point in points.values()]
    cells = {
        "class": [name or OVERALL for name in points],
        "AP": [score(summary.ap) for summary in summaries],
        "ROC AUC": [score(summary.roc_auc) for summary in summaries],
        "Youden's J": [score(point.images.youden) for point in points.values()],
        "miss rate (log-avg)": [score(summary.lamr) for summary in summaries],
        "FROC": [score(summary.froc) for summary in summaries],
        "oLRP": [score(summary.olrp) for summary in summaries],
    }
    sheets: list[Block] = [replace(sheet_of("Summaries", cells), sortable=True)]
    best = {name: p.best.youden for name, p in points.items() if p.best and p.best.youden}
    if best:
        rows = list(best.values())
        cells = {
            "class": [name or OVERALL for name in best],
            "conf": [conf_text(row.conf) for row in rows],
            **_alarm_cells(rows),
            "TPR": [percent(row.images.tpr) for row in rows],
        }
        sheets.append(sheet_of("Best Youden's J (TPR - FPR)", cells))
    return sheets


def _sweep_cells(reading: ImageOutcome, rows: Sequence[Metrics]) -> Cells:
    metrics = ["fppi", "recall", "precision"] if reading.run.dataset.has_boxes else ["tpr", "ppv"]
    return _alarm_cells(rows) | _figure_cells(rows, *metrics)


def _alarm_cells(rows: Sequence[Metrics]) -> Cells:
    counts = [out_of(row.images.fp, row.images.negatives) for row in rows]
    return {"false alarms": counts} | _figure_cells(rows, "fpr")


def _figure_cells(rows: Sequence[Metrics], *metrics: str) -> Cells:
    return {METRICS[metric].title: [figure_text(row, metric) for row in rows] for metric in metrics}
