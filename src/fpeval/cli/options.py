"""Every flag, defined once, and the sections of `--help` that they stand in."""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby
from typing import Any, TypeVar, get_args

import click
from click.core import ParameterSource

from fpeval.cli.config import apply_config
from fpeval.cli.types import as_given, confs, pair, size_or_pair
from fpeval.core.settings import DEFAULT_CONF, BoxFormat, Head, Overlap, Scope

F = TypeVar("F", bound=Callable[..., Any])
Flag = tuple[tuple[str, ...], dict[str, Any]]


def _flag(
    names: str, metavar: str | None, text: str, kind: Any = str, **more: Any
) -> tuple[str, Flag]:
    """A flag with no `metavar` is a switch."""
    value = {"metavar": metavar, "type": kind} if metavar else {"is_flag": True}
    return names.split()[0][2:], (tuple(names.split()), {"help": text, **value, **more})


def _choice(name: str, choices: Any, text: str) -> tuple[str, Flag]:
    return _flag(name, "|".join(get_args(choices)), text, click.Choice(get_args(choices)))


_SECTIONS = {
    "What to evaluate": [
        _flag("--split", "NAME", "The dataset's split (default: val; for mine, train)."),
        _flag(
            "--class classes",
            "NAME",
            "A target class, by name or index; repeatable (default: all).",
            multiple=True,
        ),
        _flag("--conf", "X", f"Keep detections with score > X (default: {DEFAULT_CONF}).", float),
        (
            "confs",
            _flag(
                "--conf confs", "LIST", "The confs to tabulate: 0.25,0.5 or start:stop:step.", confs
            )[1],
        ),
        (
            "each-conf",
            _flag(
                "--conf",
                "X",
                f"The conf as it stands (default: {DEFAULT_CONF}); or give one for each run.",
                float,
                multiple=True,
            )[1],
        ),
        _flag(
            "--filters",
            "FILE",
            "Size limits, masked zones and suppression, applied before matching.",
        ),
        _flag("--review", "FILE", "Marks on false positives: the review.csv from a report."),
        _flag("--thresholds", "FILE", "What is to be deployed: a thresholds.yaml."),
        _flag(
            "--match-iou",
            "X",
            "The IoU at which a detection matches a label (default: 0.5).",
            float,
        ),
        _choice("--match", Overlap, "Match by boxes (default), masks or oriented boxes."),
        _flag("--map", None, "Add COCO's AP over IoU 0.50:0.95."),
        _flag(
            "--group-by",
            "KEY",
            "Images that are not independent: folder, a regex, a --metadata column, or none.",
        ),
        _flag(
            "--same-sources",
            None,
            "With --group-by: bounds are for more images from these same cameras, not for new "
            "ones.",
        ),
        _flag(
            "--metadata",
            "CSV",
            "Facts per image, such as camera or night, to break figures down by.",
        ),
        _flag("--negatives-per-day", "N", "Also give the false alarms to expect in a day.", float),
    ],
    "Alarms": [
        _flag("--truth", "CSV", "The true intervals: clip, class, start, end."),
        _flag(
            "--rule",
            "N/M",
            "Alarm on N of the last M frames (default: 1/1); repeatable.",
            multiple=True,
        ),
        _flag(
            "--cooldown", "S", "Alarms less than S seconds apart are one event (default: 1).", float
        ),
    ],
    "Budget": [
        _flag(
            "--max-fpr",
            "X",
            "The share of images without the class that may alarm (1% is 0.01).",
            float,
        ),
        _flag("--max-fppi", "X", "The false positives allowed per image.", float),
        _flag("--min-recall", "X", "The share of objects that must be found.", float),
        _flag("--min-precision", "X", "The share of kept boxes that must be right.", float),
        _flag(
            "--max-per-hour",
            "X",
            "Choose the conf and rule for at most X false events an hour.",
            float,
        ),
        _choice(
            "--scope",
            Scope,
            "One budget and conf for all classes, or one for each (default: each with --class, "
            "else total).",
        ),
        _flag("--confidence", "P", "How sure a limit must be to hold (default: 0.95).", float),
        _flag("--empirical", None, "Hold limits on the observed figures, with no guarantee."),
        _flag("--test-split", "NAME", "Also report the chosen conf on this held-out split."),
        _flag("--test-pred", "PRED", "The predictions on it (default: PRED, if that is weights)."),
        _flag("--test-data", "DATA", "Its labels, if they are not in DATA."),
    ],
    "Comparison": [
        _flag("--same-conf", None, "Read every run at --conf, as a drop-in swap would behave."),
        _flag(
            "--fail-if-worse",
            None,
            "Exit 1 if a run is shown to be worse than the first, or cannot be judged.",
        ),
        _flag(
            "--name run_names", "NAME", "A name for each run, in order; repeatable.", multiple=True
        ),
        _flag("--resamples", "N", "Bootstrap resamples (default: 1000).", int),
        _flag("--seed", "N", "Their seed (default: 0).", int),
    ],
    "Mining": [
        _flag("--top", "N", "The most images to take (default: 500).", int),
        _flag("--per-group", "N", "The most from one --group-by group (default: 5).", int),
        _flag("--trust-labels", None, "Also take images that may hold an unlabelled object."),
        _flag("--whole-split", None, "Copy every image, with the labels that --review corrects."),
    ],
    "Output": [
        _flag("--out", "DIR", "Write the report, JSON, tables and plots here."),
        ("out-file", _flag("--out", "FILE", "The .parquet file to write.", required=True)[1]),
        ("out-dataset", _flag("--out", "DIR", "A new folder for the dataset.", required=True)[1]),
        _flag("--json as_json", None, "Print one JSON document."),
        _flag("--markdown", None, "Print Markdown, for a pull-request comment."),
        _flag(
            "--config",
            "FILE",
            "YAML with these options as keys; flags win.",
            is_eager=True,
            expose_value=False,
            callback=apply_config,
        ),
    ],
    "Reading labels": [
        _flag("--format", "NAME", "DATA's format, if it is not recognised: yolo, coco, voc, ..."),
        _flag(
            "--names",
            "NAMES",
            "Class names where the labels have none: a,b,c, a names file or a data.yaml.",
            as_given,
        ),
        _flag("--all-negative", None, "DATA has no labels because there is nothing in it to find."),
        _flag("--negatives", "DIR", "Add a folder of images with nothing in them."),
        _flag(
            "--negatives-pred",
            "PRED",
            "The saved predictions on it; one for each saved PRED.",
            multiple=True,
        ),
        _flag("--images", "DIR", "Where the images of an annotation file are."),
        _flag("--image-size", "WxH", "The size of images that are not there.", pair),
        _flag("--kpt-shape", "KxD", "The keypoints of pose rows, where no data.yaml says.", pair),
        _flag("--skip-unreadable", None, "Leave out, and count, files that cannot be read."),
    ],
    "Reading predictions": [
        _flag("--pred-format", "NAME", "PRED's format, if it is not recognised: yolo, table, ..."),
        _flag(
            "--pred-names",
            "NAMES",
            "The model's class names in order, to join classes by name.",
            as_given,
        ),
        _flag("--class-offset", "0|1", "The category id of the first class in a JSON file.", int),
        _flag(
            "--floor", "X", "The conf of the export; for weights, the one to run at (0.001).", float
        ),
        _flag(
            "--column",
            "ROLE=HEADER",
            "Name a table's column, such as class=prediction or x1=2; repeatable.",
            multiple=True,
        ),
        _choice("--box-format", BoxFormat, "Where a file does not say."),
        _flag("--score-column", "2|6", "Where the score stands in text rows (default: 6).", int),
        _flag(
            "--drop-unknown", None, "Drop, and count, detections of unknown images or class ids."
        ),
        _flag(
            "--all-processed", None, "The model saw every image, though some have no predictions."
        ),
        _flag("--as-is", None, "Score predictions that do not seem to fit the labels."),
    ],
    "Running weights": [
        _flag("--imgsz", "N|HxW", "The inference size (default: the model's).", size_or_pair),
        _flag("--device", "NAME", "Such as cpu or 0; with --workers, a list such as 0,1."),
        _flag("--batch", "N", "Images per batch (default: 1, or on a GPU up to 32).", int),
        _flag("--nms-iou", "X", "NMS's IoU (default: Ultralytics').", float),
        _flag("--max-det", "N", "The most detections per image (default: Ultralytics').", int),
        _flag("--half", None, "Half precision."),
        _choice("--head", Head, "YOLO26's head (default: Ultralytics')."),
        _flag("--stride", "N", "Process every Nth frame of a video (default: 1).", int),
        _flag(
            "--workers",
            "N",
            "Local processes to share the work between (weights use threads by default).",
            int,
        ),
        _flag("--scheduler", "ADDRESS", "A Dask cluster to share the work between."),
        _flag("--cache-dir", "DIR", "Where predictions are cached (or set FPEVAL_CACHE)."),
    ],
}


def section(title: str) -> str:
    return " ".join(name for name, _ in _SECTIONS[title])


class _Option(click.Option):
    def __init__(self, *args: Any, title: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.title = title


def flags(*lists: str) -> Callable[[F], F]:
    """Give a command the named flags, in the order of the sections."""
    wanted = " ".join(lists).split()

    def decorate(command: F) -> F:
        for title, members in reversed(_SECTIONS.items()):
            for name, (names, settings) in reversed(members):
                if name in wanted:
                    click.option(*names, cls=_Option, title=title, **settings)(command)
        return command

    return decorate


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = (p for p in self.get_params(ctx) if isinstance(p, click.Option))
        for title, members in groupby(options, lambda option: getattr(option, "title", "Help")):
            with formatter.section(title):
                formatter.write_dl(
                    [r for option in members if (r := option.get_help_record(ctx))], 26
                )

    def invoke(self, ctx: click.Context) -> Any:
        # What was not given is not passed on, so that the API's defaults are the only ones.
        given = {
            k: v for k, v in ctx.params.items() if v is not None and v is not False and v != ()
        }
        # A config file may serve several jobs, so its options need not apply to this one.
        given["optional"] = [
            k for k in given if ctx.get_parameter_source(k) == ParameterSource.DEFAULT_MAP
        ]
        assert self.callback
        return ctx.invoke(self.callback, **given)
