"""The sizes that an annotation file states, against those of the images themselves."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fpeval.core.notes import Note
from fpeval.core.tables import Bools, Dataset, Floats
from fpeval.read.images import read_sizes

# Labellers do draw a little beyond the edge.
_BEYOND_THE_IMAGE = 1.05


def with_true_sizes(dataset: Dataset) -> Dataset:
    """The image wins. Boxes stay where they are, unless they can only be for the stated size."""
    images = dataset.images
    labels = dataset.labels
    stated = np.flatnonzero(~np.isnan(images.sizes[:, 0]))
    if not images.paths or images.unreadable is not None or not len(stated):
        return dataset
    true = images.sizes.copy()
    true[stated] = read_sizes([images.paths[row] for row in stated])
    true = np.where(np.isnan(true), images.sizes, true)
    if not (wrong := (np.abs(true - images.sizes) > 0).any(axis=1)).any():
        return dataset

    def overhang(sizes: Floats, among: Bools) -> int:
        far = labels.ltwh[:, :2] + labels.ltwh[:, 2:] > _BEYOND_THE_IMAGE * sizes[labels.image]
        return int(np.count_nonzero(far.any(axis=1) & among[labels.image]))

    note = Note("true_sizes", images=int(wrong.sum()))
    resized = wrong & (true != images.sizes[:, ::-1]).any(axis=1)
    if not dataset.normalised and overhang(true, resized) > overhang(images.sizes, resized):
        labels = labels.scaled(np.where(resized[:, None], true / images.sizes, 1))
        note = Note("true_sizes_and_boxes", images=int(wrong.sum()))
    notes = [*dataset.notes, note]
    return replace(dataset, images=replace(images, sizes=true), labels=labels, notes=notes)
