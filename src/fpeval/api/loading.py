"""The first stages of every command: read DATA and each PRED, run weights, join and check."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from msgspec import structs

from fpeval.checks.agreement import Agreement
from fpeval.checks.alignment import checked_run, no_better_than_chance
from fpeval.checks.options import Pred, notes_on_labels, notes_on_predictions, with_box_format
from fpeval.core.errors import InputError, Misalignment
from fpeval.core.notes import Note
from fpeval.core.options import (
    InferenceOptions,
    LabelOptions,
    Options,
    PredictionOptions,
    ScoringOptions,
    Size,
    checked,
    needs_shapes,
)
from fpeval.core.tables import Dataset, Images, Predictions, Run
from fpeval.deploy.runs import filters_for
from fpeval.deploy.settings import as_measured, filters_asked
from fpeval.deploy.thresholds import Thresholds
from fpeval.infer.spec import Spec, check_same_model
from fpeval.join.classes import with_own_names
from fpeval.join.marks import reviewed
from fpeval.join.negatives import Negatives
from fpeval.join.run import join
from fpeval.join.splits import pick_split
from fpeval.read.formats import read_predictions
from fpeval.read.images import (
    IMAGE_SUFFIXES,
    absolute,
    images_at,
    list_files,
)
from fpeval.read.memory import dataset_from_arrays, predictions_from_memory
from fpeval.read.splits import WHOLE, data_yaml_of, find_splits, splits_around
from fpeval.read.training_run import TrainingRun, trained_classes
from fpeval.results.filtered import FilteredEvaluation


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def from_training_run(
    path: Any, options: Options, stored: Thresholds | None = None
) -> tuple[Path, Path, Options]:
    """A run's dataset and weights, and the options with its image size."""
    run = TrainingRun.read(path)
    if options["imgsz"] is None and not (stored and stored.inference):
        options = options | {"imgsz": run.imgsz}
    return run.data, run.best, options


def evaluation_of(
    run: Run, options: Options, stored: Thresholds | None = None
) -> FilteredEvaluation:
    filters = filters_for(run, filters_asked(options, stored))
    return FilteredEvaluation.of(run, checked(options, ScoringOptions), filters)


def load_runs(
    data: Any,
    preds: Sequence[Any],
    options: Options,
    stored: Thresholds | None = None,
    *,
    keep_outlines: bool = False,
) -> list[Run]:
    if is_path(data) and not os.path.exists(data):
        raise InputError(f"{data}: no such file or folder.")
    # Predictions are read first, as they tell which split is meant, but need the labels' keypoints.
    reading = checked(options, PredictionOptions)
    reading = reading | {"kpt_shape": options["kpt_shape"] or _keypoints(data)}
    opened = [open_pred(pred, reading) for pred in preds]
    dataset = data
    labelling = checked(options, LabelOptions)
    labelling["classes"] = options["classes"] or tuple(stored.classes if stored else ())
    if keep_outlines:
        labelling = cast(LabelOptions, {**labelling, "keep_outlines": True})
    if not isinstance(data, Dataset):
        predicted = [pred.images for pred in opened if isinstance(pred, Predictions)]
        dataset = read_dataset(data, labelling, predicted)
    notes = notes_on_labels(dataset, options, loaded=dataset is data)
    dataset = replace(dataset, notes=dataset.notes + notes)
    try:
        runs = join_runs(dataset, opened, options, stored, reading)
        for run, pred in zip(runs, opened, strict=True):
            if not options["as_is"] and no_better_than_chance(run):
                _refuse_if_another_split_fits(dataset, pred, options, Agreement.of(run).share())
        return [reviewed(checked_run(run, options), options) for run in runs]
    except Misalignment as misaligned:
        for pred in opened:
            if isinstance(pred, Predictions) and pred.source == misaligned.source:
                _refuse_if_another_split_fits(dataset, pred, options, 0, misaligned.finding + " ")
        raise


def _refuse_if_another_split_fits(
    own: Dataset, pred: Pred, options: Options, share: float, finding: str = ""
) -> None:
    """Ids and numbers restart in each split, so only the boxes can tell which one is meant."""
    if own.path is None or own.read_with is None or isinstance(pred, Path):
        return
    path = Path(own.path)
    root, name, splits = splits_around(path, own.split, own.read_with)
    for other in sorted(splits.keys() - {WHOLE, name}, key=lambda other: (other == "train", other)):
        try:
            (run,) = join(splits[other].read(), [pred], None, options)
        except InputError:
            continue
        if run.dataset.has_boxes and Agreement.of(run).is_far_better_than(share):
            cure = f"`split={other!r}`"
            if root != path:
                cure = f"{root} as DATA, with {cure}"
            raise InputError(
                f"{finding}The boxes of {pred.source} fit the labels of the {other!r} split. "
                f"Pass {cure}."
            ) from None


def join_runs(
    dataset: Dataset,
    preds: list[Pred],
    options: Options,
    stored: Thresholds | None,
    reading: PredictionOptions,
) -> list[Run]:
    """With `stored`, weights run at its settings, and its classes are the targets by default."""
    negative_images, on_negatives = _negatives(preds, options, reading)
    notes = notes_on_predictions(dataset, preds + on_negatives, options)
    every = with_box_format(dataset, preds + on_negatives, options)
    models = _Models(checked(as_measured(options, stored), InferenceOptions), needs_shapes(options))
    renamed = stored.renamed if stored and options["pred_names"] is None else {}

    def predictions(pred: Pred, images: Images) -> Predictions:
        return with_own_names(models.predictions(pred, images), renamed)

    runs = [predictions(pred, dataset.images) for pred in every[: len(preds)]]
    negatives = None
    if negative_images and options["negatives"]:
        more = [predictions(pred, negative_images) for pred in every[len(preds) :]]
        for own, other in zip(runs, more, strict=True):
            check_same_model(own.provenance, other.provenance, own.source, other.source)
        negatives = Negatives(Path(options["negatives"]), negative_images, more)
    joining = options
    if stored and not options["classes"]:
        joining = joining | {"classes": stored.detectable}
    joined = join(replace(dataset, notes=notes + dataset.notes), runs, negatives, joining)
    return [replace(run, classes_named=bool(options["classes"])) for run in joined]


def open_pred(pred: Any, settings: PredictionOptions) -> Pred:
    if isinstance(pred, Predictions):
        return pred
    if is_path(pred):
        return read_predictions(Path(pred), settings)
    return predictions_from_memory(pred, settings)


def read_dataset(data: Any, settings: LabelOptions, predicted: Sequence[Images] = ()) -> Dataset:
    settings = settings | {"kpt_shape": settings["kpt_shape"] or _keypoints(data)}
    if is_path(data):
        splits = find_splits(Path(data), settings)
        name = pick_split(data, splits, settings["split"], predicted)
        dataset = replace(
            splits[name].read(), split=name or None, path=absolute(data), read_with=settings
        )
    else:
        dataset = dataset_from_arrays(data, settings)
    images = replace(dataset.images, default_size=settings["image_size"])
    return replace(dataset, images=images, kpt_shape=settings["kpt_shape"])


def _keypoints(data: Any) -> Size | None:
    if isinstance(data, Dataset):
        return data.kpt_shape
    yaml = data_yaml_of(Path(data)) if is_path(data) and os.path.exists(data) else None
    return yaml.kpt_shape() if yaml else None


class _Models:
    """Weights are hashed once in a command, so a file that is replaced midway is refused."""

    def __init__(self, settings: InferenceOptions, shapes: bool) -> None:
        self._settings = settings
        self._shapes = shapes
        self._specs: dict[Path, Spec] = {}

    def predictions(self, pred: Pred, images: Images) -> Predictions:
        if isinstance(pred, Predictions):
            return pred
        from fpeval.infer.cache import cached_run
        from fpeval.read.predictions import saved

        if pred not in self._specs:
            self._specs[pred] = Spec.of(pred, self._settings)
        notes: list[Note] = []
        with cached_run(self._specs[pred], images, notes) as shards:
            found = saved.load(pred, shards, shapes=self._shapes)
        assert found.provenance is not None
        provenance = structs.replace(found.provenance, weights=str(pred))
        return replace(found, provenance=provenance, trained_on=trained_classes(pred), notes=notes)


def _negatives(
    preds: list[Pred], options: Options, reading: PredictionOptions
) -> tuple[Images | None, list[Pred]]:
    """The images of `negatives`, and each run's predictions on them."""
    given = options["negatives_pred"]
    several = isinstance(given, list | tuple) and (len(preds) > 1 or all(map(is_path, given)))
    waiting = list(given) if several else [given]
    if options["negatives"] is None:
        if waiting:
            raise InputError("`negatives_pred=` needs `negatives=DIR`, the images that it is for.")
        return None, []
    folder = Path(options["negatives"])
    if not folder.is_dir() or not (paths := list_files(folder, IMAGE_SUFFIXES)):
        raise InputError(f"`negatives=` must be a folder of images, which {folder} is not.")
    if len(waiting) != (needed := sum(isinstance(pred, Predictions) for pred in preds)):
        raise InputError(
            f"`negatives=` needs one `negatives_pred=` for each PRED that is saved predictions "
            f"({needed}, not {len(waiting)}): the model's output on {folder}."
        )
    own = [pred if isinstance(pred, Path) else open_pred(waiting.pop(0), reading) for pred in preds]
    return images_at(paths, folder), own
