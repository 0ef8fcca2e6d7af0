"""What can be checked of boxes only once their images are known."""

from __future__ import annotations

import numpy as np

from fpeval.core.errors import MAX_BOXES_PER_IMAGE, InputError
from fpeval.core.settings import Overlap
from fpeval.core.tables import Boxes, Detections, Images
from fpeval.join.coordinates import need_sizes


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
