"""Bring boxes into the same coordinates, reading image sizes only where they are needed."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import TypeVar

import numpy as np

from fpeval.core.errors import MAX_BOXES_PER_IMAGE, InputError, unreadable
from fpeval.core.options import Overlap
from fpeval.core.tables import (
    ORDINARY,
    Array,
    Boxes,
    Dataset,
    Detections,
    Images,
    Predictions,
    opens_run,
)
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
    if len(dataset.labels) or not fractions:
        fractions.append(dataset.normalised)
    return Coordinates.FRACTIONS if all(fractions) and match == "box" else Coordinates.PIXELS


def labels_in(coordinates: Coordinates, dataset: Dataset) -> Dataset:
    labels = dataset.labels
    if coordinates is Coordinates.NO_BOXES:
        labels = without_boxes(labels, worst_last=labels.kind != ORDINARY)
    elif coordinates is Coordinates.PIXELS and dataset.normalised:
        labels = in_pixels(labels, dataset.images)
    has_boxes = coordinates is not Coordinates.NO_BOXES
    normalised = coordinates is not Coordinates.PIXELS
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


def check_boxes(boxes: Boxes, images: Images, source: str, match: Overlap) -> None:
    """Detections must be sorted by image."""
    image = boxes.image if isinstance(boxes, Detections) else np.sort(boxes.image)
    crowded = image[MAX_BOXES_PER_IMAGE:] == image[:-MAX_BOXES_PER_IMAGE]
    if crowded.any() and images.timings is None:
        raise InputError(
            f"{source}: {images.names[image[crowded.argmax()]]} has more boxes than the limit of "
            f"{MAX_BOXES_PER_IMAGE:,} for one image."
        )
    if match != "box" and len(boxes):
        _check_shapes(boxes, images, source, match)


def _check_shapes(boxes: Boxes, images: Images, source: str, match: Overlap) -> None:
    if boxes.shapes is None or not any(boxes.shapes):
        raise InputError(f"{source} has only plain boxes, so `match={match!r}` cannot apply.")
    if match == "mask":
        need_sizes(images, boxes)
    for image, shape in zip(boxes.image, boxes.shapes, strict=True):
        if isinstance(shape, dict) and match == "obb":
            raise InputError(f"{source} has masks, not oriented boxes. Use `match='mask'`.")
        if isinstance(shape, dict) and list(shape["size"][::-1]) != images.sizes[image].tolist():
            raise InputError(f"{source}: a mask on {images.names[image]} is not the image's size.")
