"""The six commands."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fpeval
from fpeval.cli.emit import Output
from fpeval.cli.options import Command, flags
from fpeval.core.errors import InputError
from fpeval.core.options import (
    ChooseOptions,
    CompareOptions,
    ConfOption,
    DestinationOptions,
    EvaluateOptions,
    GateOptions,
    HeldOutOptions,
    ImageRunOptions,
    MineOptions,
    PredictOptions,
    RateOptions,
    ReportOptions,
    VideoOptions,
    options_in,
)
from fpeval.core.text import command_line, counted

if TYPE_CHECKING:
    from fpeval.api.views import Displayed


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(fpeval.__version__, message="fpeval %(version)s")
def cli() -> None:
    """How often a YOLO detector raises a false alarm, which conf to ship, and whether a new
    version is better.

    \b
    DATA is a data.yaml, a dataset or image folder, or an annotation file.
    PRED is a predictions file or folder, an Ultralytics run folder, or weights.
    A training run's folder serves as both.

    Exit status: 0 done, 1 a budget or gate is not met, 2 bad input.
    """


def _take(given: dict[str, Any], group: Any) -> dict[str, Any]:
    return {name: given.pop(name) for name in options_in(group) if name in given}


def _conf_or_thresholds(given: dict[str, Any]) -> None:
    """Whichever was typed wins over the one in a config file."""
    if "conf" in given and "thresholds" in given:
        from_config = [name for name in ("conf", "thresholds") if name in given["optional"]]
        if len(from_config) != 1:
            raise InputError("Give --conf or --thresholds, not both.")
        del given[from_config[0]]


def _emit(output: Output, result: Displayed, command: str | None = None) -> int:
    from fpeval.api.views import outcome_of

    outcome = outcome_of(result)
    output.result(outcome, command)
    return int(outcome.status != "figures" and not outcome.passed)


@cli.command(cls=Command, short_help="Figures at one conf; with limits, a release gate.")
@click.argument("data")
@click.argument("pred", required=False)
@flags(EvaluateOptions, ConfOption, GateOptions, ReportOptions)
def evaluate(data: str, pred: str | None = None, **given: Any) -> int:
    """Count false positives and false alarms at one conf.

    With limits, exit 1 unless each is shown to hold.

    \b
      fpeval evaluate runs/detect/train
      fpeval evaluate data.yaml runs/detect/predict --class smoke
      fpeval evaluate data.yaml best.pt --conf 0.4 --max-fpr 0.01
    """
    output = Output.take(given)
    budget = _take(given, GateOptions)
    _conf_or_thresholds(given)
    conf = given.pop("conf", None)
    return _emit(output, fpeval.evaluate(data, pred, **given).at(conf, **budget))


@cli.command(cls=Command, short_help="Figures at every conf; with a budget, the conf to ship.")
@click.argument("data")
@click.argument("pred", required=False)
@flags(ImageRunOptions, RateOptions, ChooseOptions, ReportOptions)
def sweep(data: str, pred: str | None = None, **given: Any) -> int:
    """Tabulate the figures over conf, or choose the conf that holds a budget on new images.

    \b
      fpeval sweep data.yaml best.pt --class smoke
      fpeval sweep data.yaml best.pt --class smoke --max-fpr 0.01 --out ship
    """
    output = Output.take(given)
    choosing = _take(given, ChooseOptions)
    if fpeval.Budget.of(choosing).limits:
        return _emit(output, fpeval.evaluate(data, pred, **given).choose(**choosing))
    if choosing.keys() & options_in(HeldOutOptions):
        raise InputError("A held-out split tests a chosen conf, so give a budget too.")
    result = fpeval.evaluate(data, pred, **given)
    return _emit(output, result.sweep(choosing.get("confs"), scope=choosing.get("scope")))


@cli.command(cls=Command, short_help="Versions side by side at an equal false-alarm budget.")
@click.argument("data")
@click.argument("preds", metavar="PRED PRED...", nargs=-1)
@flags(CompareOptions, ReportOptions)
def compare(data: str, preds: tuple[str, ...] = (), **given: Any) -> int:
    """Compare each PRED with the first, at an equal rate of false alarms.

    Each run is read at its own conf for --max-fpr or --max-fppi; with neither, for the first
    run's false positives per image at --conf. Then --fail-if-worse also holds each run at its
    conf as it stands.

    \b
      fpeval compare data.yaml old.pt new.pt --fail-if-worse
      fpeval compare data.yaml best.pt best_int8.onnx --same-conf
    """
    output = Output.take(given)
    typed = click.get_current_context().obj
    words = zip(["", *typed], typed, strict=False)
    but_confs = [word for before, word in words if "--conf" not in (before, word.partition("=")[0])]
    return _emit(
        output, fpeval.compare(data, *preds, **given), command_line(["fpeval", *but_confs])
    )


@cli.command(cls=Command, short_help="Run a model once and save its predictions.")
@click.argument("data")
@click.argument("model")
@flags(PredictOptions, DestinationOptions, required=["out"])
def predict(data: str, model: str, out: str, **given: Any) -> int:
    """Run MODEL on DATA's images, or on videos, and save a file that is PRED everywhere.

    A run that was stopped resumes where it was.

    \b
      fpeval predict data.yaml best.pt --out val.parquet
    """
    output = Output.take(given)
    done = fpeval.predict(data, model, out, **given)
    files = counted(done.files, "clip" if done.video else "image")
    output.summary(
        done,
        f"Saved {counted(done.detections, 'detection')} to {out}: {files}, "
        f"{done.files_with_detections:,} with any detection.",
    )
    return 0


@cli.command(cls=Command, short_help="Write hard negatives as a YOLO dataset.")
@click.argument("data")
@click.argument("pred", required=False)
@flags(MineOptions, DestinationOptions, required=["out"])
def mine(data: str, out: str, pred: str | None = None, **given: Any) -> int:
    """Copy the images with the worst false alarms, and their true labels, into a new dataset.

    It mines the train split: mining val or test spoils them for evaluation. DATA may also be
    clips, of which it writes a few frames of each false event.

    \b
      fpeval mine data.yaml best.pt --out hard
    """
    output = Output.take(given)
    done = fpeval.mine(data, pred, out, **given)
    lines = [
        f"Wrote {counted(len(done.images), 'image')} with "
        f"{counted(done.false_positives, 'false event' if done.video else 'false positive')}."
    ]
    if done.held_back:
        lines.append(
            f"Held back {counted(done.held_back, 'event' if done.video else 'image')} where a box "
            "scores like a real object that nobody labelled. Mark "
            f"them in {Path(out, 'report.html')} and mine again with --review and a new --out, "
            "or add --trust-labels."
        )
    if done.images and given.get("whole_split"):
        lines.append(f"The corrected copy is {Path(out, 'data.yaml')}.")
    elif done.train_with:
        lines.append(f"Train with: {done.train_with}")
    output.summary(done, *lines)
    return 0


@cli.command(cls=Command, short_help="False-alarm events per hour of video.")
@click.argument("clips")
@click.argument("pred")
@flags(VideoOptions, ReportOptions)
def video(clips: str, pred: str, **given: Any) -> int:
    """Count alarm events on a video, or a folder of them.

    PRED is weights, a file from `fpeval predict`, or Ultralytics' <video>_<n>.txt files.

    \b
      fpeval video clips best.pt --all-negative --rule 3/5
      fpeval video clips best.pt --truth truth.csv --max-per-hour 1 --rule 1/1 --rule 3/5
    """
    output = Output.take(given)
    _conf_or_thresholds(given)
    return _emit(output, fpeval.video(clips, pred, **given))
