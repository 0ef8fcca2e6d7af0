"""Read DATA and each PRED, running weights where need be, and join them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fpeval.api import keywords
from fpeval.api.keywords import Pred, entry_point
from fpeval.api.thresholds import Thresholds
from fpeval.core.errors import InputError
from fpeval.core.settings import (
    BoxFormat,
    InferenceSettings,
    JoinSettings,
    LabelSettings,
    Options,
    Overlap,
    PathLike,
    PredictionSettings,
    Size,
    among,
)
from fpeval.core.tables import Dataset, Images, Predictions, Run
from fpeval.join.negatives import Negatives
from fpeval.join.run import join
from fpeval.join.splits import pick_split
from fpeval.match.agreement import class_agreement
from fpeval.read.formats import read_predictions
from fpeval.read.images import IMAGE_SUFFIXES, images_at, list_files, opened
from fpeval.read.memory import dataset_from_arrays, predictions_from_memory
from fpeval.read.splits import data_yaml_of, find_splits


@entry_point("it plays no part in reading labels")
def load_labels(
    data: Any,
    *,
    split: str | None = None,
    format: str | None = None,
    images: PathLike | None = None,
    image_size: Size | None = None,
    all_negative: bool = False,
    box_format: BoxFormat | None = None,
    kpt_shape: Size | None = None,
    match: Overlap = "box",
    workers: int | None = None,
) -> Dataset:
    """Read labels and their images' sizes once, to serve as `data` in any number of calls.

    Parameters
    ----------
    data, split, format, images, image_size, all_negative, box_format, kpt_shape, match, workers
        As in `evaluate`. Masks and oriented boxes are read only if `match` asks for them.

    Examples
    --------
    >>> labels = fpeval.load_labels("fixtures/digits/data.yaml", split="test")
    >>> len(labels.images)
    240
    """
    options = among(Options, locals())
    dataset = _read_labels(data, options.only(LabelSettings))
    notes = dataset.notes + keywords.notes_on_labels(dataset, options, loaded=False)
    return replace(dataset, images=opened(dataset.images), notes=notes)


@entry_point("it plays no part in reading saved predictions")
def load_predictions(
    pred: Any,
    *,
    pred_format: str | None = None,
    score_column: int | None = None,
    box_format: BoxFormat | None = None,
    kpt_shape: Size | None = None,
    match: Overlap = "box",
    workers: int | None = None,
) -> Predictions:
    """Read saved predictions once, to serve as `pred` in any number of calls.

    Parameters
    ----------
    pred, pred_format, score_column, box_format, kpt_shape, match, workers
        As in `evaluate`, but `pred` cannot be weights.

    Examples
    --------
    >>> labels = fpeval.load_labels("fixtures/digits/data.yaml")
    >>> found = fpeval.load_predictions("fixtures/runs/v2/predict-val")
    >>> fpeval.evaluate(labels, found, classes="9").at(0.25).points["9"].boxes.fp
    24
    """
    options = among(Options, locals())
    read = open_pred(pred, options.only(PredictionSettings))
    keywords.notes_on_predictions(None, [read], options)
    (read,) = keywords.with_box_format(None, [read], options)
    if isinstance(read, Path):
        raise InputError(f"{pred} is weights. Save their predictions with `fpeval.predict` first.")
    return replace(read, box_format=None)


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def load_runs(
    data: Any, preds: Sequence[Any], options: Options, stored: Thresholds | None = None
) -> list[Run]:
    if is_path(data) and not os.path.exists(data):
        raise InputError(f"{data}: no such file or folder.")
    # Predictions are read first, as they tell which split is meant, but need the labels' keypoints.
    reading = options.only(PredictionSettings)
    reading = replace(reading, kpt_shape=options.kpt_shape or _keypoints(data))
    opened = [open_pred(pred, reading) for pred in preds]
    dataset = data
    if not isinstance(data, Dataset):
        predicted = [pred.images for pred in opened if isinstance(pred, Predictions)]
        dataset = _read_labels(data, options.only(LabelSettings), predicted)
    notes = keywords.notes_on_labels(dataset, options, loaded=dataset is data)
    return join_runs(
        replace(dataset, notes=dataset.notes + notes), opened, options, stored, reading
    )


def join_runs(
    dataset: Dataset,
    preds: list[Pred],
    options: Options,
    stored: Thresholds | None,
    reading: PredictionSettings,
) -> list[Run]:
    """With `stored`, weights run at its settings, and its classes are the targets by default."""
    extra, on_extra = _negatives(preds, options, reading)
    notes = keywords.notes_on_predictions(dataset, preds + on_extra, options)
    every = keywords.with_box_format(dataset, preds + on_extra, options)
    inference = keywords.as_measured(options, stored).only(InferenceSettings)
    runs = [_predictions(p, dataset.images, inference, options.shapes) for p in every[: len(preds)]]
    negatives = None
    if extra and options.negatives:
        more = [_predictions(p, extra, inference, options.shapes) for p in every[len(preds) :]]
        negatives = Negatives(Path(options.negatives), extra, more)
    joining = options.only(JoinSettings)
    if stored and not options.classes:
        joining = replace(joining, classes=list(stored.classes))
    joined = join(replace(dataset, notes=dataset.notes + notes), runs, negatives, joining)
    return [_checked(replace(run, classes_named=bool(options.classes)), options) for run in joined]


def open_pred(pred: Any, settings: PredictionSettings) -> Pred:
    if isinstance(pred, Predictions):
        return pred
    if is_path(pred):
        return read_predictions(Path(pred), settings)
    return predictions_from_memory(pred, settings)


def _read_labels(data: Any, settings: LabelSettings, predicted: Sequence[Images] = ()) -> Dataset:
    settings = replace(settings, kpt_shape=settings.kpt_shape or _keypoints(data))
    if is_path(data):
        splits = find_splits(Path(data), settings)
        name = pick_split(data, splits, settings.split, predicted)
        dataset = replace(splits[name].read(), split=name or None)
    else:
        dataset = dataset_from_arrays(data, settings)
    images = replace(dataset.images, default_size=settings.image_size)
    return replace(dataset, images=images, kpt_shape=settings.kpt_shape)


def _keypoints(data: Any) -> Size | None:
    if isinstance(data, Dataset):
        return data.kpt_shape
    yaml = data_yaml_of(Path(data)) if is_path(data) and os.path.exists(data) else None
    return yaml.kpt_shape() if yaml else None


def _predictions(
    pred: Pred, images: Images, settings: InferenceSettings, shapes: bool
) -> Predictions:
    if isinstance(pred, Predictions):
        return pred
    from msgspec import structs

    from fpeval.infer.cache import cached_run
    from fpeval.read.predictions import saved

    notes: list[str] = []
    found = saved.load(pred, cached_run(pred, images, settings, notes), shapes=shapes)
    assert found.provenance is not None
    return replace(
        found, provenance=structs.replace(found.provenance, weights=str(pred)), notes=notes
    )


def _negatives(
    preds: list[Pred], options: Options, reading: PredictionSettings
) -> tuple[Images | None, list[Pred]]:
    """The images of `negatives`, and each run's predictions on them."""
    given = options.negatives_pred
    several = isinstance(given, list | tuple) and (len(preds) > 1 or all(map(is_path, given)))
    waiting = list(given) if several else [given]
    if options.negatives is None:
        if waiting:
            raise InputError("`negatives_pred=` needs `negatives=DIR`, the images that it is for.")
        return None, []
    folder = Path(options.negatives)
    if not folder.is_dir() or not (paths := list_files(folder, IMAGE_SUFFIXES)):
        raise InputError(f"`negatives=` must be a folder of images, which {folder} is not.")
    if len(waiting) != (needed := sum(isinstance(pred, Predictions) for pred in preds)):
        raise InputError(
            f"`negatives=` needs one `negatives_pred=` for each PRED that is saved predictions "
            f"({needed}, not {len(waiting)}): the model's output on {folder}."
        )
    own = [pred if isinstance(pred, Path) else open_pred(waiting.pop(0), reading) for pred in preds]
    return images_at(paths, folder), own


def _checked(run: Run, options: Options) -> Run:
    """Boxes in the right places with the wrong classes mean that classes were joined wrongly."""
    agree, overlapping = class_agreement(run.detections, run.dataset.labels)
    if not run.dataset.has_boxes or overlapping < 8 or agree > 0.1 * overlapping:
        return run
    finding = (
        f"Only {agree} of {overlapping} confident boxes of {run.source} that lie on a label have "
        "its class, so the classes may be numbered differently."
    )
    if options.class_offset is None and options.pred_names is None:
        raise InputError(f"{finding} Settle it with `pred_names=` or `class_offset=`.")
    return replace(run, notes=[*run.notes, finding])
