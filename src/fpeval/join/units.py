"""Bring boxes into the same units, reading image sizes only where they are needed."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TypeVar

import numpy as np

from fpeval.core.errors import InputError, unreadable
from fpeval.core.options import Options
from fpeval.core.tables import ORDINARY, Array, Boxes, Detections, Images, Ints, Labels
from fpeval.read.images import read_sizes

B = TypeVar("B", bound=Boxes)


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


def labels_without_boxes(labels: Labels) -> Labels:
    return _one_each(labels, labels.kind != ORDINARY)


def detections_without_boxes(detections: Detections) -> Detections:
    return _one_each(detections, -detections.score)


def _one_each(boxes: B, worst_last: Array) -> B:
    """One row per image and class, all with the same box, so that matching tests presence alone."""
    pair = boxes.image.astype(np.int64) << 32 | boxes.cls
    order = np.lexsort((worst_last, pair))
    kept = boxes.take(order[np.diff(pair[order], prepend=-1) != 0])
    return replace(kept, xywh=np.ones((len(kept), 4)), shapes=None)
