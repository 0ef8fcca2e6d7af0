"""Where the false positives come from, as tables for the report."""

from __future__ import annotations

from collections import Counter

from fpeval.core.tables import CORNERS, Document
from fpeval.present.blocks import Sheet, out_of, rate, score, share

CLASSES_IN_MATRIX = 12
_SIZES = {
    "small": "small (under 5% of the image's side)",
    "medium": "medium",
    "large": "large (over 15%)",
}


def cause_sheets(causes: Document) -> list[Sheet]:
    sheets = [_slice(name, rows, "by_size" in causes) for name, rows in causes["slices"].items()]
    if "by_size" not in causes:
        return sheets
    sizes = [
        [_SIZES[row["size"]], *(f"{row[k]:,}" for k in ("fp", "tp", "labels"))]
        for row in causes["by_size"]
    ]
    spots = [
        [
            spot["camera"],
            spot["class"],
            _box(spot),
            out_of(spot["frames"], spot["of_frames"]),
            *(
                f"{spot[k]:,}"
                for k in ("false_positives_saved", "false_alarms_saved", "true_positives_lost")
            ),
        ]
        for spot in causes["repeat_offenders"]
    ]
    saved = ["false boxes saved", "false alarms saved", "hits lost"]
    sheets += [
        Sheet("By box size", ["size", "false boxes", "hits", "labels"], sizes),
        Sheet(
            "Repeat offenders, and what masking each spot would do",
            ["camera", "class", "spot", "frames", *saved],
            spots,
            3,
        ),
    ]
    return [sheet for sheet in sheets if sheet.rows]


def review_sheet(rows: list[Document]) -> Sheet:
    agree = any("runs_agree" in row for row in rows)
    return Sheet(
        "Likely missing labels: confident boxes on background",
        ["image", "class", "box", "score", *["runs agree"] * agree],
        [
            [
                row["image"],
                row["class"],
                _box(row),
                score(row["score"]),
                *["yes" if row.get("runs_agree") else "no"] * agree,
            ]
            for row in rows
        ],
        text_columns=3,
    )


def confusion_grid(cells: list[Document]) -> Document:
    """The classes with most errors, then background (None), with each cell's shade from 0 to 1."""
    errors: Counter[str] = Counter()
    for cell in cells:
        for name in {cell["predicted"], cell["actual"]} - {None}:
            errors[name] += cell["count"] * (cell["predicted"] != cell["actual"])
    names = [*sorted(name for name, _ in errors.most_common(CLASSES_IN_MATRIX)), None]
    counts = {(cell["predicted"], cell["actual"]): cell["count"] for cell in cells}
    most = max((n for (a, b), n in counts.items() if a != b), default=1)
    rows = [
        [(n := counts.get((a, b), 0), 0 if a == b else (n / most) ** 0.5) for b in names]
        for a in names
    ]
    return {"names": names, "rows": rows, "hidden": max(len(errors) - CLASSES_IN_MATRIX, 0)}


def _slice(name: str, rows: list[Document], has_boxes: bool) -> Sheet:
    return Sheet(
        f"By {name}",
        [name, "images", "false alarms", "FPR", *["false boxes", "FPPI"] * has_boxes, "recall"],
        [
            [
                row["value"] or "(none)",
                f"{row['images']:,}",
                out_of(row["false_alarms"], row["negatives"]),
                share(row, "fpr"),
                *[f"{row['fp']:,}", rate(row, "fppi")] * has_boxes,
                share(row, "recall"),
            ]
            for row in rows
        ],
    )


def _box(row: Document) -> str:
    digits = 0 if row["units"] == "pixels" else 3
    return ", ".join(f"{row[corner]:.{digits}f}" for corner in CORNERS)
