"""`report.html`: one file with its data, pictures, script and style inside."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from fpeval.api.causes import Box
from fpeval.api.changes import Changes
from fpeval.api.comparison import Comparison
from fpeval.api.outcome import Target
from fpeval.api.reading import Point, Reading
from fpeval.core.records import Json, to_json_values
from fpeval.core.version import __version__
from fpeval.count.metrics import Metrics
from fpeval.present import causes_text
from fpeval.present.blocks import Sheet, Text
from fpeval.present.comparison_text import describe_comparison
from fpeval.present.folder import THRESHOLDS
from fpeval.present.gallery import gallery
from fpeval.present.plots import COLOURS
from fpeval.present.reading_text import describe_reading, listed
from fpeval.present.series import lowest_conf, series

# Classes times runs. Each costs about 25 kB.
MOST_TARGETS = 200
_SHOWN = {
    "boxes": "tp fp fn fp_types fppi recall precision "
    "fppi_interval recall_interval precision_interval",
    "images": "tp fp tn fn excluded fpr tpr fpr_interval tpr_interval",
}


def render(template: str, text: Text, **values: object) -> str:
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
        asset=lambda name: (assets / name).read_text("utf-8"),
        version=__version__,
        text=text,
        **values,
    )


def reading_report(reading: Reading) -> str:
    text, suspects = describe_reading(reading, THRESHOLDS), reading.breakdown.likely_missing_labels
    runs = {"run": (reading, reading.points)}
    return _report(text, runs, None, suspects or [], reading.budget.limits, reading.all_notes)


def comparison_report(comparison: Comparison) -> str:
    runs = dict(
        zip(comparison.names, zip(comparison.readings, comparison.points, strict=True), strict=True)
    )
    text, changes = describe_comparison(comparison, None), comparison.changes(len(runs) - 1)
    suspects, notes = comparison.likely_missing_labels, list(comparison.notes)
    return _report(text, runs, changes, suspects, comparison.budget.limits, notes)


def _report(
    text: Text,
    runs: Mapping[str, tuple[Reading, Mapping[Target, Point]]],
    changes: Changes | None,
    suspects: list[Box],
    limits: dict[str, float],
    notes: list[str],
) -> str:
    """The baseline comes first, and the pictures and causes are the last run's."""
    readings, (main, points) = [reading for reading, _ in runs.values()], list(runs.values())[-1]
    targets = [name for name in listed(main) if name is not None]
    if len(targets) > (most := MOST_TARGETS // len(runs)):
        notes.append(
            f"The class picker has {most} of {len(targets):,} classes; results.json has all."
        )
    shown: list[Target] = [*targets[:most]]
    if len(main.run.names) > 1:
        shown.insert(0 if main.deciding == [None] else len(shown), None)

    lowest, causes = lowest_conf(readings), main.breakdown
    confs = [point.conf for point in points.values() if point.conf is not None]
    data = {
        "colours": COLOURS,
        "limits": limits,
        "runs": list(runs),
        "targets": [
            {"name": name, "runs": [_run(r, own[name], name, lowest) for r, own in runs.values()]}
            for name in shown
        ],
        "calibration": to_json_values(causes.calibration),
        "gallery": to_json_values(gallery(main.result, changes, confs, lowest, notes)),
    }
    return render(
        "report.html",
        text,
        data=data,
        sources=[main.run.dataset.source, *(reading.run.source for reading in readings)],
        comparing=len(runs) > 1,
        last_run=list(runs)[-1],
        has_boxes=main.run.dataset.has_boxes,
        confusion=causes_text.confusion_grid(causes.confusion or []),
        causes=causes_text.cause_sheets(causes),
        review=causes_text.review_sheet(suspects),
        notes=notes,
    )


def _run(reading: Reading, point: Point, name: Target, lowest: float) -> Json:
    drawn = series(reading.result, name, lowest)
    return {
        "point": _columns([point]),
        "confs": reading.confs if point.conf is None else None,
        "grid": _columns(drawn.grid),
        "curve": {key: [*map(_short, values.tolist())] for key, values in drawn.curve.items()},
    }


def _columns(rows: Sequence[Metrics]) -> Json:
    """What the page's script shows, as columns, which take less room than rows."""
    columns: Json = {key: [getattr(row, key) for row in rows] for key in ("conf", "below_floor")}
    for part in ("images", "boxes") if rows[0].boxes else ("images",):
        own = [getattr(row, part) for row in rows]
        columns[part] = {
            key: [_short(getattr(each, key)) for each in own] for key in _SHOWN[part].split()
        }
    if rows[0].boxes:
        types = columns["boxes"]["fp_types"]
        columns["boxes"]["fp_types"] = {key: [each[key] for each in types] for key in types[0]}
    return columns


def _short(value: object) -> object:
    """Rates to five significant digits. Counts stay exact."""
    if isinstance(value, tuple):
        return [*map(_short, value)]
    if isinstance(value, float):
        return float(f"{value:.5g}") if value == value else None
    return value if isinstance(value, int | dict) else None
