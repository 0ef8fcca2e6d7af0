"""Read, join and match one run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fpeval.api.entry import entry_point
from fpeval.api.held_out import Inputs
from fpeval.api.loading import evaluation_of, from_training_run, load_runs
from fpeval.api.result import Result
from fpeval.core.options import (
    EvaluateOptions,
    Options,
    checked,
)
from fpeval.deploy.thresholds import as_thresholds

if TYPE_CHECKING:
    from typing_extensions import Unpack


@entry_point(EvaluateOptions, "it is for video")
def evaluate(data: Any, pred: Any = None, **options: Unpack[EvaluateOptions]) -> Result:
    """Read labels and predictions, join them and match them, once for every conf.

    Parameters
    ----------
    data : path, arrays or what `load_labels` returns
        A `data.yaml`, a folder or an annotation file. Without `pred`, a training run's folder,
        which gives the dataset, the weights and `imgsz`.
    pred : path, arrays, Ultralytics `Results` or what `load_predictions` returns
        Saved predictions, a run folder or weights.

    Examples
    --------
    >>> result = fpeval.evaluate("fixtures/digits/data.yaml", "fixtures/runs/v2/predict-val")
    >>> result.at(0.25).points["9"].images.fp
    17
    """
    settings = checked(options, Options)
    stored = as_thresholds(options["thresholds"])
    of_training_run = pred is None
    if of_training_run:
        data, pred, settings = from_training_run(data, settings, stored)
    (run,) = load_runs(data, [pred], settings, stored)
    inputs = Inputs.of(run, settings, stored, data, of_training_run=of_training_run)
    return Result(evaluation_of(run, settings, stored), inputs)
