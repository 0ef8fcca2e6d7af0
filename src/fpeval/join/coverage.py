"""An image that the model never processed must not count as one on which it stayed quiet."""

from __future__ import annotations

import numpy as np

from fpeval.core.errors import InputError, counted, some, unreadable
from fpeval.core.settings import JoinSettings
from fpeval.core.tables import Bools, Dataset, Ints, Predictions
from fpeval.read.images import unreadable_among


def unreadable_images(
    dataset: Dataset, predictions: Predictions, rows: Ints, settings: JoinSettings
) -> list[int]:
    """The images to leave out. `rows` is the dataset's row for each image of the predictions."""
    names, paths, noun = dataset.images.names, dataset.images.paths, dataset.images.noun
    listed = np.zeros(len(names), bool)
    listed[rows[rows >= 0]] = True
    listed[dataset.unlabelled] = True
    broken = [int(rows[row]) for row in predictions.unreadable if rows[row] >= 0]
    quiet = np.flatnonzero(~listed)
    if dataset.category_ids is None:
        # Ultralytics skips an unreadable image with a warning, and it then has no detections.
        broken += unreadable_among(dataset.images, quiet).tolist()
    if broken and not settings.skip_unreadable:
        raise unreadable(paths[broken[0]] if paths else names[broken[0]])
    unprocessed = sorted(set(quiet.tolist()) - set(broken))
    if predictions.complete and unprocessed and not settings.all_processed:
        raise InputError(
            f"{predictions.source} never processed {counted(len(unprocessed), noun)} of the "
            f"dataset: {some(names[row] for row in unprocessed)}. Predict on all of them, or check "
            "`split=`. If they were processed and had no detections, add `all_processed=True`."
        )
    if predictions.file_per_image and not settings.all_processed:
        _refuse_unvisited_subfolders(names, noun, listed, predictions.source)
    return broken


def _refuse_unvisited_subfolders(names: list[str], noun: str, listed: Bools, source: str) -> None:
    depth = np.array([name.count("/") for name in names])
    nested = depth > depth.min()
    count = int(nested.sum())
    too_many = 1 if noun == "clip" else max(3, min(10, len(names) / 2))
    if listed.any() and not listed[nested].any() and count >= too_many:
        raise InputError(
            f"{counted(count, noun)} lie in subfolders, and {source} has detections only for "
            "top-level ones: `yolo predict` does not enter subfolders. Pass the weights, or add "
            "`all_processed=True` if they were processed and are clean."
        )
