"""Where the false positives come from, as tables for the report."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from fpeval.analysis.breakdowns import Slice, by_slice
from fpeval.analysis.causes import Box, Cell, slicings_of
from fpeval.core.text import some
from fpeval.present.blocks import Sheet, out_of, rate, score, share, sheet_of
from fpeval.results.reading import ImageOutcome

# What fits across a page, and in a table that still sorts at once.
CLASSES_IN_MATRIX = 12
MOST_SLICES = 600
_SIZES = {
    "small": "small (under 5% of the image's side)",
    "medium": "medium",
    "large": "large (over 15%)",
}


class Confusion(NamedTuple):
    """The classes with most errors, then background (None). A cell is a count and a shade."""

    names: list[str | None]
    rows: list[list[tuple[int, float]]]
    hidden: int


def covered(reading: ImageOutcome, run: str | None) -> str:
    """The classes and the conf that the causes are for."""
    names = reading.run.names
    who = some(map(repr, names), 3) if len(names) <= 3 else f"all {len(names):,} target classes"
    at = "each one's conf" if reading.conf is None else f"conf {reading.conf}"
    return f"for {who} at {at} in {run}" if run else f"for {who} at {at}"


def cause_sheets(reading: ImageOutcome) -> list[Sheet]:
    causes = reading.breakdown
    covers = covered(reading, None)
    sheets = []
    slicings = slicings_of(reading.run)
    for name, groups in slicings.items():
        rows = by_slice(reading.kept, groups, MOST_SLICES // len(slicings))
        title = f"By {name}, {covers}"
        if len(rows) < len(groups.names):
            title += f". Only the {len(rows):,} of {len(groups.names):,} with most false positives"
        sheets.append(_slice(title, name, rows, reading.run.dataset.has_boxes))
    sizes = [
        [_SIZES[r.size], f"{r.fp:,}", f"{r.tp:,}", f"{r.labels:,}"] for r in causes.by_size or ()
    ]
    spots = [
        [spot.camera, spot.name, _box(spot), out_of(spot.frames, spot.of_frames)]
        + [
            f"{n:,}"
            for n in (spot.false_positives_saved, spot.false_alarms_saved, spot.true_positives_lost)
        ]
        for spot in causes.repeat_offenders or ()
    ]
    headers = [
        "camera",
        "class",
        "spot",
        "frames",
        "false boxes saved",
        "false alarms saved",
        "hits lost",
    ]
    sheets += [
        Sheet(f"By box size, {covers}", ["size", "false boxes", "hits", "labels"], sizes),
        Sheet(f"Repeat offenders {covers}, and what masking each spot would do", headers, spots, 3),
    ]
    return [sheet for sheet in sheets if sheet.rows]


def suspects_sheets(boxes: list[Box]) -> list[Sheet]:
    if not boxes:
        return []
    cells = {
        "image": [box.image for box in boxes],
        "class": [box.name for box in boxes],
        "box": [_box(box) for box in boxes],
        "score": [score(box.score) for box in boxes],
    }
    if any(box.runs_agree is not None for box in boxes):
        cells["runs agree"] = ["yes" if box.runs_agree else "no" for box in boxes]
    title = f"Likely missing labels: the top {len(boxes)} confident boxes on background"
    return [sheet_of(title, cells, text_columns=3)]


def confusion_grid(cells: list[Cell]) -> Confusion:
    errors: Counter[str] = Counter()
    for cell in cells:
        for name in filter(None, {cell.predicted, cell.actual}):
            errors[name] += cell.count * (cell.predicted != cell.actual)
    names = [*sorted(name for name, _ in errors.most_common(CLASSES_IN_MATRIX)), None]
    counts = {(cell.predicted, cell.actual): cell.count for cell in cells}
    most = max((n for (a, b), n in counts.items() if a != b), default=1)
    rows = [
        [(n := counts.get((a, b), 0), 0 if a == b else (n / most) ** 0.5) for b in names]
        for a in names
    ]
    return Confusion(names, rows, max(len(errors) - CLASSES_IN_MATRIX, 0))


def _slice(title: str, name: str, rows: list[Slice], has_boxes: bool) -> Sheet:
    cells = {
        "images": [f"{row.images:,}" for row in rows],
        "false alarms": [out_of(row.false_alarms, row.negatives) for row in rows],
        "FPR": [share(row.fpr, row.fpr_interval) for row in rows],
    }
    if has_boxes:
        cells["false boxes"] = [f"{row.fp:,}" for row in rows]
        cells["FPPI"] = [rate(row.fppi, row.fppi_interval) for row in rows]
    cells["recall"] = [share(row.recall, row.recall_interval) for row in rows]
    # The user's name for the first column may be that of another.
    values = [row.value or "(none)" for row in rows]
    table = [list(row) for row in zip(values, *cells.values(), strict=True)]
    return Sheet(title, [name, *cells], table, sortable=True)


def _box(box: Box) -> str:
    digits = 0 if box.units == "pixels" else 3
    return ", ".join(f"{corner:.{digits}f}" for corner in (box.x1, box.y1, box.x2, box.y2))
