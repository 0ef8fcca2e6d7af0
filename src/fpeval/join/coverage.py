"""An image that the model never processed must not count as one on which it stayed quiet."""

from __future__ import annotations

import os

import numpy as np

from fpeval.core.errors import InputError, counted, some, unreadable
from fpeval.core.options import Options
from fpeval.core.tables import Bools, Dataset, Ints, Predictions
from fpeval.read.images import read_sizes, suffix_of

# Pillow reads these only with plug-ins, so its failure says nothing of the file.
_NEED_PLUGINS = (".avif", ".dng", ".heic", ".heif")


def unreadable_images(
    dataset: Dataset, predictions: Predictions, rows: Ints, options: Options
) -> list[int]:
    """The images to leave out. `rows` is the dataset's row for each image of the predictions."""
    names, paths = dataset.images.names, dataset.images.paths
    listed = np.zeros(len(names), bool)
    listed[rows[rows >= 0]] = True
    listed[dataset.unlabelled] = True
    broken = [int(rows[row]) for row in predictions.unreadable if rows[row] >= 0]
    quiet = np.flatnonzero(~listed).tolist()
    if paths and dataset.category_ids is None:
        # Ultralytics skips an unreadable image with a warning, and it then has no detections.
        present = [
            row
            for row in quiet
            if suffix_of(paths[row]) not in _NEED_PLUGINS and os.path.lexists(paths[row])
        ]
        sizes = read_sizes([paths[row] for row in present])
        broken += [row for row, size in zip(present, sizes, strict=True) if np.isnan(size[0])]
    if broken and not options.skip_unreadable:
        raise unreadable(paths[broken[0]] if paths else names[broken[0]])
    unprocessed = sorted(set(quiet) - set(broken))
    if predictions.complete and unprocessed and not options.all_processed:
        raise InputError(
            f"{predictions.source} never processed {counted(len(unprocessed), 'image')} of the "
            f"dataset: {some(names[row] for row in unprocessed)}. Predict on all of them, or check "
            "--split. If they were processed and had no detections, add --all-processed."
        )
    if predictions.file_per_image and not options.all_processed:
        _refuse_unvisited_subfolders(names, listed, predictions.source)
    return broken


def _refuse_unvisited_subfolders(names: list[str], listed: Bools, source: str) -> None:
    depth = np.array([name.count("/") for name in names])
    nested = depth > depth.min()
    count = int(nested.sum())
    if listed.any() and not listed[nested].any() and count >= max(3, min(10, len(names) / 2)):
        raise InputError(
            f"{counted(count, 'image')} lie in subfolders, and {source} has detections only for "
            "top-level ones: `yolo predict` does not enter subfolders. Pass the weights, or add "
            "--all-processed if they were processed and are clean."
        )
