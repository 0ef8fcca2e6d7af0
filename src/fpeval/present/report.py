"""`report.html` for images: one run, or several side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import msgspec

from fpeval.analysis.causes import Box
from fpeval.analysis.suggestions import suggestions
from fpeval.core.notes import Note
from fpeval.core.records import Json, to_json_values
from fpeval.count.figures import Metrics
from fpeval.deploy.filters import Filters
from fpeval.deploy.thresholds import without_blanks
from fpeval.present import causes_text
from fpeval.present.blocks import PAGE, Text, figure_parts
from fpeval.present.comparison_text import describe_comparison
from fpeval.present.gallery import NOT_FOUND, PAGE_BYTES, gallery, images_found
from fpeval.present.page import render, review_data
from fpeval.present.plots import COLOURS
from fpeval.present.reading_sheets import listed
from fpeval.present.reading_text import FEW_NEGATIVES, describe_reading
from fpeval.present.series import lowest_conf, series
from fpeval.present.spelling import option
from fpeval.present.tiles import ranked_tiles
from fpeval.results.comparison import ComparisonOutcome
from fpeval.results.outcome import Target
from fpeval.results.reading import ImageOutcome, Point

# Classes times runs. Each costs about 25 kB.
MOST_TARGETS = 200
_SCRIPTS_AND_TABLES = 700_000
_SHOWN = {
    "boxes": "tp fp fn fp_types fppi recall precision fppi_interval recall_interval",
    "images": "tp fp tn fn excluded fpr tpr fpr_interval tpr_interval",
}


def reading_report(reading: ImageOutcome) -> str:
    text = describe_reading(reading, PAGE)
    suspects = reading.breakdown.likely_missing_labels
    return _report(
        text, {"run": (reading, reading.points)}, None, suspects or [], reading.all_notes
    )


def comparison_report(comparison: ComparisonOutcome) -> str:
    runs = zip(
        comparison.names, zip(comparison.readings, comparison.points, strict=True), strict=True
    )
    text = describe_comparison(comparison, PAGE)
    suspects = comparison.likely_missing_labels
    return _report(text, dict(runs), comparison, suspects, list(comparison.all_notes))


def _report(
    text: Text,
    runs: Mapping[str, tuple[ImageOutcome, Mapping[Target, Point]]],
    comparison: ComparisonOutcome | None,
    suspects: list[Box],
    notes: list[Note],
) -> str:
    """The baseline comes first, and the causes are the last run's."""
    readings = [reading for reading, _ in runs.values()]
    main = readings[-1]
    lowest = lowest_conf(readings)
    every = [name for name in listed(main) if name is not None]
    names = every[: MOST_TARGETS // len(runs)]
    targets: list[Target] = [*names]
    if len(main.run.names) > 1:
        targets.insert(0 if main.deciding == [None] else len(names), None)
    queues = [{name: r.queue(name) for name in main.run.names} for r in readings]
    data = {
        "colours": COLOURS,
        "class_option": option("classes"),
        "limits": (comparison or main).budget.limits,
        "runs": list(runs),
        "opening": _opening(main, targets),
        "targets": [
            {"name": name, "runs": [_run(r, name, lowest) for r in readings]} for name in targets
        ],
        "changes": to_json_values(comparison.change_counts) if comparison else [],
        "calibration": to_json_values(main.breakdown.calibration),
        "review": review_data(main, main.run.review_file),
        # In each run and class, the top so many false positives score like real objects.
        "like_real": [{n: int(own[n].like_real.sum()) for n in names} for own in queues],
        "deciding": sum(int((q.open & q.deciding).sum()) for own in queues for q in own.values()),
    }
    changes = [comparison.changes(run) for run in range(1, len(runs))] if comparison else []
    room = PAGE_BYTES - _SCRIPTS_AND_TABLES - len(msgspec.json.encode(data))
    data |= to_json_values(
        gallery(main.result, ranked_tiles(readings, changes, names), room, notes)
    )
    return render(
        "report.html",
        text,
        readings,
        notes,
        data=data,
        left_out=len(every) - len(names),
        no_pictures=None if images_found(main.result) else NOT_FOUND,
        suggestions=[]
        if comparison or main.applied.filters
        else [
            (each, _as_yaml(each.filters))
            for each in suggestions(main.result, main.kept, main.breakdown.repeat_offenders or ())
        ],
        comparing=comparison is not None,
        has_boxes=main.run.dataset.has_boxes,
        covers=causes_text.covered(main, list(runs)[-1] if comparison else None),
        confusion=causes_text.confusion_grid(main.breakdown.confusion or []),
        causes=[*causes_text.cause_sheets(main), *causes_text.suspects_sheets(suspects)],
    )


def _as_yaml(filters: Filters) -> str:
    """A line for each key."""
    entries = without_blanks(to_json_values(filters))
    return "\n".join(
        f"{key}: {msgspec.json.encode(value).decode()}" for key, value in entries.items()
    )


def _opening(reading: ImageOutcome, targets: list[Target]) -> int:
    """The first target that fails, or else that has most to show."""

    def merit(name: Target) -> tuple[bool, ...]:
        images = reading.points[name].images
        decision = reading.decisions.get(name)
        failed = name in reading.deciding and decision is not None and not decision.feasible
        positives = images.tp + images.fn
        negatives = images.fp + images.tn
        return failed, positives > 0 and negatives >= FEW_NEGATIVES, positives > 0, images.fp > 0

    return targets.index(max(targets, key=merit))


def _run(reading: ImageOutcome, name: Target, lowest: float) -> Json:
    drawn = series(reading.result, name, lowest)
    point = reading.points[name]
    return {
        "point": _columns([point]),
        "status": _status(reading, name),
        "confs": reading.confs if point.conf is None else None,
        "grid": _columns(drawn.grid),
        "curve": {key: [*map(_short, values.tolist())] for key, values in drawn.curve.items()},
    }


def _status(reading: ImageOutcome, name: Target) -> Json | None:
    """The line beside the slider. One that is `lasting` stays true wherever the slider is."""
    decision = reading.decisions.get(name)
    if decision is None:
        return None
    if not decision.feasible and reading.chosen:
        text = "No guaranteed conf: not one to ship"
    elif not decision.feasible:
        text = "Fails its limits"
    elif not decision.guaranteed:
        text = "No guarantee"
    elif name not in reading.deciding and reading.deciding == [None]:
        text = "The budget is for all classes together"
    else:
        text = "The conf to ship" if reading.chosen else "Passes its limits"
    fails_here = not decision.feasible and not reading.chosen
    lasting = not decision.guaranteed and not fails_here
    return {"text": text, "guaranteed": decision.guaranteed, "lasting": lasting}


def _columns(rows: Sequence[Metrics]) -> Json:
    """What the page's script shows, as columns, which take less room than rows."""
    columns: Json = {key: [getattr(row, key) for row in rows] for key in ("conf", "below_floor")}
    for part in ("images", "boxes") if rows[0].boxes else ("images",):
        own = [getattr(row, part) for row in rows]
        columns[part] = {
            key: [_short(getattr(each, key)) for each in own] for key in _SHOWN[part].split()
        }
        # The terminal's own words for each figure.
        for metric in ("fppi", "recall", "precision") if part == "boxes" else ("fpr", "tpr"):
            columns[f"{metric}_text"] = [figure_parts(row, metric) for row in rows]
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
