"""How to deploy what was chosen."""

from __future__ import annotations

from fpeval.core.text import command_line
from fpeval.deploy.predicting import measured_arguments
from fpeval.deploy.thresholds import Thresholds
from fpeval.present.blocks import Destination, Line
from fpeval.present.folder import THRESHOLDS
from fpeval.present.spelling import either
from fpeval.results.outcome import Outcome


def shipping(outcome: Outcome, destination: Destination) -> list[Line]:
    video = outcome.run.dataset.images.noun == "clip"
    if not outcome.chosen:
        return []
    if not outcome.passed:
        has_starred_rows = len(outcome.run.names) > 1 or not video
        key = Line("* The budget is not shown to hold: this conf is not one to ship.")
        return [key] if has_starred_rows else []
    thresholds = outcome.thresholds
    weights = thresholds.provenance.weights or "best.pt"
    if outcome.conf is None or video or thresholds.filters:
        return _in_python(thresholds, weights, destination, video)
    command = _predict_command(thresholds, weights, outcome.conf)
    lines = [Line("Deploy with:"), Line(f"  {command}", "command")]
    if len(outcome.run.names) < len(outcome.run.dataset.names):
        lines.append(
            Line(
                "That conf then applies to the model's other classes too, which the budget does "
                f"not cover. `Thresholds.apply` leaves those at {thresholds.others}."
            )
        )
    return lines


def _in_python(
    thresholds: Thresholds, weights: str, destination: Destination, video: bool
) -> list[Line]:
    results = f"YOLO({weights!r}).predict(SOURCE, stream=True, **thresholds.predict_arguments)"
    commands = [f"thresholds = fpeval.Thresholds.load({destination.file(THRESHOLDS)!r})"]
    camera = ", camera=CAMERA" if thresholds.filters and thresholds.filters.cameras else ""
    if video:
        commands.append(f"monitor = fpeval.Monitor(thresholds{camera})")
        commands.append(f"for result in {results}:")
        commands.append("    alarms = monitor.update(result, SECONDS)")
    else:
        commands.append(f"results = thresholds.apply({results}{camera})")
    opening = "Deploy in Python"
    if not destination.folder:
        save = either(command_line="--out DIR", python="`fpeval.save`")
        opening += f", once {save} has written the thresholds"
    return [Line(f"{opening}:"), *(Line(f"  {command}", "command") for command in commands)]


def _predict_command(thresholds: Thresholds, weights: str, conf: float) -> str:
    arguments: dict[str, object] = {"model": weights, "source": "IMAGES", "conf": conf}
    arguments |= measured_arguments(thresholds.inference)
    if isinstance(size := arguments.get("imgsz"), tuple):
        arguments["imgsz"] = ",".join(map(str, size))
    return command_line(
        ["yolo", "predict", *(f"{key}={value}" for key, value in arguments.items())]
    )
