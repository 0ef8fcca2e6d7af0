"""`report.html`: one file with its data, pictures, script and style inside."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fpeval.api.changes import Changes
from fpeval.api.reading import Reading
from fpeval.core.tables import Document
from fpeval.core.version import __version__
from fpeval.count.figures import plain
from fpeval.present import causes_text, comparison_text, reading_text
from fpeval.present.blocks import Block, Line, Sheet
from fpeval.present.gallery import gallery
from fpeval.present.plots import COLOURS
from fpeval.present.series import lowest_conf, series

# Classes times runs. Each costs about 25 kB.
MOST_TARGETS = 200
_SHOWN = {
    "boxes": "tp fp fn fp_types fppi recall precision "
    "fppi_interval recall_interval precision_interval",
    "images": "tp fp tn fn excluded fpr tpr fpr_interval tpr_interval",
}


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("fpeval.present", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.tests["sheet"] = lambda block: isinstance(block, Sheet)
    assets = files("fpeval.present") / "assets"
    return environment.get_template(template).render(
        asset=lambda name: Markup((assets / name).read_text("utf-8")),
        version=__version__,
        **values,
    )


def report(
    readings: Mapping[str, Reading],
    document: Document,
    changes: Changes | None,
    limits: dict[str, float],
) -> str:
    """For one reading, or for several with the baseline first."""
    documents = document.get("runs", [document])
    main, notes = documents[-1], list(document["notes"])
    names = [name for name, point in reading_text.listed(main) if point is not main["overall"]]
    if len(names) > (most := MOST_TARGETS // len(readings)):
        notes.append(
            f"The class picker has {most} of {len(names):,} classes; results.json has all."
        )
        names = names[:most]
    targets: list[str | None] = [*names]
    if len(main["classes"]) > 1:
        targets.insert(len(names) if main["settings"]["classes_named"] else 0, None)

    lowest = lowest_conf(list(readings.values()))
    data = {
        "colours": COLOURS,
        "limits": limits,
        "runs": list(readings),
        "targets": [
            {
                "name": name,
                "runs": [
                    _run(r, d, name, lowest)
                    for r, d in zip(readings.values(), documents, strict=True)
                ],
            }
            for name in targets
        ],
        "calibration": main["causes"]["calibration"],
        "gallery": gallery(list(readings.values())[-1], changes, lowest, notes),
    }
    headline, tables = _text(document)
    causes = main["causes"]
    review = document.get("likely_missing_labels", causes.get("likely_missing_labels", []))
    return render(
        "report.html",
        data=data,
        headline=headline,
        subtitle=reading_text.coverage(main),
        sources=[main["settings"]["data"], *(each["settings"]["pred"] for each in documents)],
        tables=tables,
        comparing=len(readings) > 1,
        last_run=list(readings)[-1],
        has_boxes="boxes" in main["overall"],
        confusion=causes_text.confusion_grid(causes.get("confusion", [])),
        causes=causes_text.cause_sheets(causes),
        review=causes_text.review_sheet(review),
        notes=notes,
    )


def _text(document: Document) -> tuple[list[Line], list[Block]]:
    if "runs" in document:
        return comparison_text.verdict_lines(document), comparison_text.comparison_sheets(document)
    headline = reading_text.answer(document)
    tables = reading_text.figure_sheets(document)
    if "feasible" in document:
        headline = reading_text.decision_lines(document) + headline
        tables += reading_text.shipping(document)
    elif "passed" in document:
        headline += reading_text.gate_lines(document)
    if document["settings"]["budget"]:
        tables.insert(0, reading_text.limits_sheet(document))
    return headline, tables


def _run(reading: Reading, document: Document, name: str | None, lowest: float) -> Document:
    drawn = series(reading, name, lowest)
    point = document["overall"] if name is None else document["classes"][name]
    grid = {
        part: {
            key: _short(drawn.grid[part][key]) for key in keys.split() if key in drawn.grid[part]
        }
        for part, keys in _SHOWN.items()
        if part in drawn.grid
    }
    return {
        "point": {key: point[key] for key in ("conf", "below_floor", *grid)},
        "confs": reading.confs if point["conf"] is None else None,
        "grid": grid | {"conf": drawn.grid["conf"].tolist()},
        "curve": _short(drawn.curve),
    }


def _short(values: Any) -> Any:
    """Rates to five significant digits. Counts stay exact."""
    if isinstance(values, dict):
        return {key: _short(column) for key, column in values.items()}
    if values.dtype.kind == "f":
        scale = 10.0 ** (4 - np.floor(np.log10(np.where(values > 0, values, 1))))
        values = np.round(values * scale) / scale
    return plain(values)
