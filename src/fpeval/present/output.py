"""Which files `--out` holds for each kind of result."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from fpeval.api.choice import Choice
from fpeval.api.comparison import Comparison
from fpeval.api.reading import Reading
from fpeval.api.video import VideoResult
from fpeval.core.options import Budget, PathLike
from fpeval.core.tables import Document
from fpeval.present.csv_files import write_csv
from fpeval.present.folder import Writer, write_folder
from fpeval.present.json_text import to_json
from fpeval.present.plots import COLOURS, Trace, plot_writers
from fpeval.present.report import report
from fpeval.present.series import lowest_conf, series
from fpeval.present.video_report import video_report


def save(
    result: Reading | Comparison | VideoResult, out: PathLike, document: Document | None = None
) -> list[Path]:
    """Write the report, the JSON, the tables and the plots into the folder `out`.

    `document` is `result.to_dict()`, if you have it already.
    """
    document = document or result.to_dict()
    writers = {"results.json": _text(lambda: to_json(document) + "\n")}
    if isinstance(result, VideoResult):
        writers |= _video_files(result, document)
    elif isinstance(result, Comparison):
        writers |= _comparison_files(result, document)
    else:
        writers |= _reading_files(result, document)
    return write_folder(Path(out), writers)


def _text(make: Callable[[], str]) -> Writer:
    return lambda path: path.write_text(make(), "utf-8", errors="backslashreplace")


def _reading_files(reading: Reading, document: Document) -> dict[str, Writer]:
    result, limits = reading.result, reading.budget.limits
    plotted: list[str | None] = [*result.names] if len(result.names) <= len(COLOURS) else [None]
    traces = [
        Trace(name or "all classes", series(reading, name, result.floor.conf), reading.point(name))
        for name in plotted
    ]
    files: dict[str, Writer] = {
        "report.html": _text(lambda: report({"run": reading}, document, None, limits)),
        "false_positives.csv": partial(write_csv, [({}, reading.false_positives())]),
        "images.csv": partial(write_csv, [({}, reading.images())]),
        **plot_writers(traces, limits),
    }
    if reading.table or isinstance(reading, Choice):
        curves = (({"class": n or "overall"}, result.curve(n)) for n in (*result.names, None))
        files["curves.csv"] = partial(write_csv, curves)
    if isinstance(reading, Choice):
        files["thresholds.yaml"] = _text(reading.thresholds.to_yaml)
    return files


def _comparison_files(comparison: Comparison, document: Document) -> dict[str, Writer]:
    readings = dict(zip(comparison.names, comparison.readings, strict=True))
    limits = Budget(**{key: comparison.settings[key] for key in ("max_fpr", "max_fppi")}).limits
    classes, lowest = comparison.readings[0].result.names, lowest_conf(comparison.readings)
    target = classes[0] if len(classes) == 1 else None
    traces = [Trace(run, series(r, target, lowest), r.point(target)) for run, r in readings.items()]
    changes = {run: comparison.changes(n) for n, run in enumerate(readings) if n}
    return {
        "report.html": _text(
            lambda: report(readings, document, list(changes.values())[-1], limits)
        ),
        "false_positives.csv": partial(
            write_csv, (({"run": n}, r.false_positives()) for n, r in readings.items())
        ),
        "images.csv": partial(write_csv, (({"run": n}, r.images()) for n, r in readings.items())),
        "changes.csv": partial(write_csv, (({"run": n}, c.columns()) for n, c in changes.items())),
        **plot_writers(traces, limits),
    }


def _video_files(result: VideoResult, document: Document) -> dict[str, Writer]:
    events = (({"class": name}, result.events(name)) for name in result.classes)
    intervals = (({"class": name}, result.true_intervals(name)) for name in result.classes)
    return {
        "report.html": _text(lambda: video_report(result, document)),
        "events.csv": partial(write_csv, events),
        "intervals.csv": partial(write_csv, intervals),
    }
