"""Everything that is reported of a tally at some confs, as columns and as JSON values."""

from __future__ import annotations

from typing import Any

import numpy as np

from fpeval.core.tables import Array, Columns, Document, Ints
from fpeval.count.bounds import evidence
from fpeval.count.rates import box_figures, image_figures
from fpeval.count.tally import Tally, count
from fpeval.match.fp_types import FP_TYPES


def figures(tally: Tally, kept: Ints, types: Ints | None, per_day: float | None) -> Document:
    """At the rising prefixes `kept`. `types` is by detection row; None leaves out box figures."""
    images = image_figures(tally, kept)
    images["fpr_interval"] = evidence(tally, "fpr", kept).interval()
    if per_day:
        images["false_alarms_per_day"] = images["fpr"] * per_day
        images["false_alarms_per_day_interval"] = images["fpr_interval"] * per_day
    if types is None:
        images["tpr_interval"] = evidence(tally, "tpr", kept).interval()
        images["ppv_interval"] = evidence(tally, "ppv", kept).interval()
        return {"images": images}
    boxes: Document = box_figures(tally, kept)
    for metric in ("fppi", "recall", "precision"):
        boxes[f"{metric}_interval"] = evidence(tally, metric, kept).interval()
    false = tally.false_boxes[: boxes["fp"].max(initial=0)]
    kinds = types.take(tally.rows.take(false))
    boxes["fp_types"] = {name: count(false[kinds == k], kept) for k, name in enumerate(FP_TYPES)}
    return {"boxes": boxes, "images": images}


def records(columns: Document | Columns) -> list[Document]:
    """Columns, which may be nested, as one JSON object per row."""
    values = [records(c) if isinstance(c, dict) else plain(c) for c in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def plain(value: Any) -> Any:
    """A JSON value: NaN becomes None, and so does an interval that holds one."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return _listed(value)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if value != value else value


def _listed(values: Array) -> Any:
    if values.dtype.kind != "f":
        return values.tolist()
    if values.ndim == 2:
        return [None if row[0] != row[0] else row for row in values.tolist()]
    return [None if value != value else value for value in values.tolist()]
