"""Bring boxes into the same coordinates, reading image sizes only where they are needed."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import TypeVar

import numpy as np

from fpeval.core.errors import InputError, unreadable
from fpeval.core.settings import Overlap
from fpeval.core.tables import ORDINARY, Array, Boxes, Dataset, Images, Predictions, opens_run
from fpeval.read.images import learn_sizes

B = TypeVar("B", bound=Boxes)


class Coordinates(Enum):
    PIXELS = auto()
    FRACTIONS = auto()
    NO_BOXES = auto()


def common_coordinates(
    dataset: Dataset, runs: Sequence[Predictions], match: Overlap
) -> Coordinates:
    """IoU is the same in fractions of the image, so sizes are needed only if the two are mixed."""
    if not (dataset.has_boxes and all(run.has_boxes for run in runs)):
        return Coordinates.NO_BOXES
    fractions = [run.normalised for run in runs if len(run.detections)]
    fractions += [dataset.normalised] * bool(len(dataset.labels) or not fractions)
    return Coordinates.FRACTIONS if all(fractions) and match == "box" else Coordinates.PIXELS


def labels_in(coordinates: Coordinates, dataset: Dataset) -> Dataset:
    labels = dataset.labels
    if coordinates is Coordinates.NO_BOXES:
        labels = without_boxes(labels, worst_last=labels.kind != ORDINARY)
    elif coordinates is Coordinates.PIXELS and dataset.normalised:
        labels = in_pixels(labels, dataset.images)
    has_boxes, normalised = (
        coordinates is not Coordinates.NO_BOXES,
        coordinates is not Coordinates.PIXELS,
    )
    return replace(dataset, labels=labels, has_boxes=has_boxes, normalised=normalised)


def need_sizes(images: Images, boxes: Boxes) -> None:
    for row in learn_sizes(images, np.flatnonzero(np.bincount(boxes.image))):
        if images.paths and os.path.exists(images.paths[row]):
            raise unreadable(images.paths[row])
        raise InputError(
            f"The size of {images.names[row]} is needed to match its boxes, but the image was not "
            "found. Give `images=DIR`, or `image_size=(W, H)` if all have one size."
        )


def in_pixels(boxes: B, images: Images) -> B:
    need_sizes(images, boxes)
    return boxes.scaled(images.sizes)


def without_boxes(boxes: B, *, worst_last: Array) -> B:
    """One row per image and class, all with the same box, so that matching tests presence alone."""
    pair = boxes.image.astype(np.int64) << 32 | boxes.cls
    order = np.lexsort((worst_last, pair))
    kept = boxes.take(order[opens_run(pair[order])])
    return replace(kept, ltwh=np.ones((len(kept), 4)), shapes=None)
