"""The files that `--out` holds for each kind of outcome."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from fpeval.core.notes import Note
from fpeval.present.csv_files import write_csv
from fpeval.present.folder import THRESHOLDS, Writer, Written, write_folder, write_text
from fpeval.present.gallery import NOT_FOUND, images_found
from fpeval.present.json_text import to_json
from fpeval.present.plots import plot_writers, traces_of
from fpeval.present.report import comparison_report, reading_report
from fpeval.present.text import Presentable
from fpeval.present.video_report import video_report
from fpeval.results.comparison import ComparisonOutcome
from fpeval.results.reading import ImageOutcome
from fpeval.results.video import VideoOutcome


def write_result(result: Presentable, folder: Path, inputs: Collection[str] = ()) -> Written:
    """`inputs` names files that were read, beside those that the result knows of."""
    writers = {"results.json": _text(lambda: to_json(result.to_dict()) + "\n")}
    if isinstance(result, ComparisonOutcome):
        writers |= _comparison_files(result)
    else:
        writers |= (
            _video_files(result) if isinstance(result, VideoOutcome) else _reading_files(result)
        )
        if result.chosen:
            writers[THRESHOLDS] = _text(result.thresholds.to_yaml)
    outcomes = result.readings if isinstance(result, ComparisonOutcome) else [result]
    known = [
        path
        for each in outcomes
        for path in (each.run.source, each.run.dataset.source, each.applied.source)
    ]
    return write_folder(folder, writers, [*inputs, *known])


def picture_notes(result: Presentable) -> list[Note]:
    if isinstance(result, VideoOutcome):
        return []
    reading = result.readings[0] if isinstance(result, ComparisonOutcome) else result
    return [] if images_found(reading.result) else [NOT_FOUND]


def _text(make: Callable[[], str]) -> Writer:
    return lambda path: write_text(path, make())


def _reading_files(reading: ImageOutcome) -> dict[str, Writer]:
    result = reading.result
    files: dict[str, Writer] = {
        "report.html": _text(partial(reading_report, reading)),
        "false_positives.csv": partial(write_csv, [({}, reading.false_positives())]),
        "images.csv": partial(write_csv, [({}, reading.images())]),
        **plot_writers(traces_of(reading), reading.budget.limits),
    }
    if reading.table or reading.chosen:
        curves = (({"class": n or "overall"}, result.curve(n)) for n in (*result.names, None))
        files["curves.csv"] = partial(write_csv, curves)
    return files


def _comparison_files(comparison: ComparisonOutcome) -> dict[str, Writer]:
    runs = list(zip(comparison.names, comparison.readings, comparison.points, strict=True))
    changes = (
        ({"run": run}, comparison.changes(n).columns())
        for n, run in enumerate(comparison.names)
        if n
    )
    return {
        "report.html": _text(partial(comparison_report, comparison)),
        "false_positives.csv": partial(
            write_csv, (({"run": n}, r.false_positives()) for n, r, _ in runs)
        ),
        "images.csv": partial(write_csv, (({"run": n}, r.images()) for n, r, _ in runs)),
        "changes.csv": partial(write_csv, changes),
        **plot_writers(traces_of(comparison), comparison.budget.limits),
    }


def _video_files(result: VideoOutcome) -> dict[str, Writer]:
    return {
        "report.html": _text(partial(video_report, result)),
        "events.csv": partial(write_csv, [({}, result.events())]),
        "intervals.csv": partial(write_csv, [({}, result.true_intervals())]),
    }
