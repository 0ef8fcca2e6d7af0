"""Read saved predictions once, for many calls."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fpeval.api.entry import entry_point
from fpeval.api.loading import open_pred
from fpeval.checks.options import notes_on_predictions, with_box_format
from fpeval.core.errors import InputError
from fpeval.core.options import LoadPredictionsOptions, Options, PredictionOptions, checked
from fpeval.core.tables import Predictions

if TYPE_CHECKING:
    from typing_extensions import Unpack


@entry_point(LoadPredictionsOptions, "it plays no part in reading saved predictions")
def load_predictions(pred: Any, **options: Unpack[LoadPredictionsOptions]) -> Predictions:
    """Read saved predictions once, to serve as `pred` in any number of calls.

    Parameters
    ----------
    pred : as in `evaluate`, but it cannot be weights

    Examples
    --------
    >>> labels = fpeval.load_labels("fixtures/digits/data.yaml")
    >>> found = fpeval.load_predictions("fixtures/runs/v2/predict-val")
    >>> fpeval.evaluate(labels, found, classes="9").at(0.25).points["9"].boxes.fp
    24
    """
    every = checked(options, Options)
    read = open_pred(pred, checked(options, PredictionOptions))
    notes_on_predictions(None, [read], every)
    (read,) = with_box_format(None, [read], every)
    if isinstance(read, Path):
        raise InputError(f"{pred} is weights. Save their predictions with `fpeval.predict` first.")
    return replace(read, box_format=None)
