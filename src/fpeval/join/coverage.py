"""An image that the model never processed must not count as one on which it stayed quiet."""

from __future__ import annotations

import os

import numpy as np

from fpeval.core.errors import InputError, Misalignment, unreadable
from fpeval.core.options import Options
from fpeval.core.tables import Bools, Dataset, Ints, Predictions
from fpeval.core.text import counted, some
from fpeval.read.images import stem_of, unreadable_among

# So many silent images in subfolders are no chance; in a small set, half of it will do.
_MANY_NESTED = 10
_FEWEST_NESTED = 3


def unreadable_images(
    dataset: Dataset, predictions: Predictions, rows: Ints, settings: Options
) -> list[int]:
    """The images to leave out. `rows` is the dataset's row for each image of the predictions."""
    names = dataset.images.names
    paths = dataset.images.paths
    noun = dataset.images.noun
    listed = np.zeros(len(names), bool)
    listed[rows[rows >= 0]] = True
    listed[dataset.unlabelled] = True
    stems = set(map(stem_of, names)) if predictions.passed_over else ()
    for path in predictions.passed_over:
        if os.path.basename(path)[:-4] in stems:
            raise InputError(f"{path} is named after an image, but does not hold predictions.")
    broken = [int(rows[row]) for row in predictions.unreadable if rows[row] >= 0]
    quiet = np.flatnonzero(~listed)
    if settings["skip_unreadable"] and not predictions.provenance:
        broken = sorted(
            {*broken, *unreadable_among(dataset.images, np.arange(len(names))).tolist()}
        )
    elif dataset.category_ids is None:
        # Ultralytics skips an unreadable image with a warning, and it then has no detections.
        broken += unreadable_among(dataset.images, quiet).tolist()
    if broken and not settings["skip_unreadable"]:
        raise unreadable(paths[broken[0]] if paths else names[broken[0]])
    unprocessed = sorted(set(quiet.tolist()) - set(broken))
    if predictions.complete and unprocessed and not settings["all_processed"]:
        raise Misalignment(
            predictions.source,
            f"{predictions.source} never processed {counted(len(unprocessed), noun)} of the "
            f"dataset: {some(names[row] for row in unprocessed)}.",
            "Predict on all of them, or check `split=`. If they were processed and "
            "had no detections, add `all_processed=True`.",
        )
    if predictions.file_per_image and not settings["all_processed"]:
        _refuse_unvisited_subfolders(names, noun, listed, predictions.source)
    return broken


def _refuse_unvisited_subfolders(names: list[str], noun: str, listed: Bools, source: str) -> None:
    depth = np.array([name.count("/") for name in names])
    nested = depth > depth.min()
    count = int(nested.sum())
    too_many = 1 if noun == "clip" else max(_FEWEST_NESTED, min(_MANY_NESTED, len(names) / 2))
    if listed.any() and not listed[nested].any() and count >= too_many:
        raise InputError(
            f"{counted(count, noun)} lie in subfolders, and {source} has detections only for "
            "top-level ones: `yolo predict` does not enter subfolders. Pass the weights, or add "
            "`all_processed=True` if they were processed and are clean."
        )


def refuse_wrong_length(dataset: Dataset, predictions: Predictions) -> None:
    if predictions.by_position and len(predictions.images) != len(dataset.images):
        raise InputError(
            f"The predictions are a list of {len(predictions.images):,}, but there are "
            f"{counted(len(dataset.images), 'image')}. Give an entry for each, or a dict by name."
        )
