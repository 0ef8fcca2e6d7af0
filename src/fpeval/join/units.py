"""Bring boxes into the same units, reading image sizes only where they are needed."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import TypeVar

import numpy as np

from fpeval.core.errors import InputError, unreadable
from fpeval.core.options import Options
from fpeval.core.tables import ORDINARY, Array, Boxes, Dataset, Images, Ints, Predictions
from fpeval.read.images import read_sizes

B = TypeVar("B", bound=Boxes)


class Units(Enum):
    PIXELS = auto()
    FRACTIONS = auto()
    NO_BOXES = auto()


def common_units(dataset: Dataset, runs: Sequence[Predictions], options: Options) -> Units:
    """IoU is the same in fractions of the image, so sizes are needed only if the two are mixed."""
    if not (dataset.has_boxes and all(run.has_boxes for run in runs)):
        return Units.NO_BOXES
    fractions = [run.normalised for run in runs if len(run.detections)]
    fractions += [dataset.normalised] * bool(len(dataset.labels) or not fractions)
    return Units.FRACTIONS if all(fractions) and options.match == "box" else Units.PIXELS


def labels_in(units: Units, dataset: Dataset, options: Options) -> Dataset:
    labels = dataset.labels
    if units is Units.NO_BOXES:
        labels = without_boxes(labels, worst_last=labels.kind != ORDINARY)
    elif units is Units.PIXELS and dataset.normalised:
        labels = in_pixels(labels, dataset.images, options)
    has_boxes, normalised = units is not Units.NO_BOXES, units is not Units.PIXELS
    return replace(dataset, labels=labels, has_boxes=has_boxes, normalised=normalised)


def learn_sizes(images: Images, rows: Ints, options: Options) -> Ints:
    """Fill in the sizes of `rows` from the files or `--image-size`; give the rows still unknown."""
    unknown: Ints = rows[np.isnan(images.sizes[rows, 0])]
    if images.paths:
        images.sizes[unknown] = read_sizes([images.paths[row] for row in unknown])
        unknown = unknown[np.isnan(images.sizes[unknown, 0])]
    if options.image_size is None:
        return unknown
    images.sizes[unknown] = options.image_size
    return unknown[:0]


def need_sizes(images: Images, boxes: Boxes, options: Options) -> None:
    for row in learn_sizes(images, np.flatnonzero(np.bincount(boxes.image)), options):
        if images.paths and os.path.exists(images.paths[row]):
            raise unreadable(images.paths[row])
        raise InputError(
            f"The size of {images.names[row]} is needed to match its boxes, but the image was not "
            "found. Give --images DIR, or --image-size WxH if all have one size."
        )


def in_pixels(boxes: B, images: Images, options: Options) -> B:
    need_sizes(images, boxes, options)
    return boxes.scaled(images.sizes)


def without_boxes(boxes: B, *, worst_last: Array) -> B:
    """One row per image and class, all with the same box, so that matching tests presence alone."""
    pair = boxes.image.astype(np.int64) << 32 | boxes.cls
    order = np.lexsort((worst_last, pair))
    kept = boxes.take(order[np.diff(pair[order], prepend=-1) != 0])
    return replace(kept, xywh=np.ones((len(kept), 4)), shapes=None)
