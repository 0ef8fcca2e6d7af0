"""Pictures for the report, as data URIs. The page draws the boxes on them, so they stay sharp."""

from __future__ import annotations

import base64
from collections.abc import Sequence

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.machine import require_opencv
from fpeval.core.notes import Note
from fpeval.core.records import Record
from fpeval.core.tables import Array, Floats
from fpeval.read.images import read_sizes

# How much is shown around a box, and the longest sides of what is embedded.
CONTEXT = 2.4
LEAST_CONTEXT = 64
SCENE_SIDE = 960
SMALL_SCENE_SIDE = 480
DETAIL_SIDE = 420
Corners = tuple[float, float, float, float]
# A box gets a picture of its own where the scene would show it at under this share of that size.
_SHARP_ENOUGH = 0.7
# Small pictures are enlarged on the page, so they get the better JPEG quality. Set by eye.
_SMALL_SIDE = 200
_FINE_QUALITY = 90
_QUALITY = 74


class Picture(Record, frozen=True):
    """`window` is the part of the image that it shows, in the image's pixels."""

    src: str
    window: Corners


def can_draw(notes: list[Note]) -> bool:
    try:
        require_opencv()
    except InputError as error:
        notes.append(Note("cannot_draw", error=str(error)))
        return False
    return True


def readable(paths: Sequence[str]) -> list[bool]:
    """ImageOutcome the headers first applies the limit on pixels before anything is decoded."""
    return list((~np.isnan(read_sizes(paths)[:, 0])).tolist())


def decoded(path: str) -> Array | None:
    import cv2

    image: Array | None = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    return image


def around(box: Floats, size: Sequence[int]) -> Corners:
    """A square window on a box, moved and cut to lie in the image."""
    extent = np.minimum(max(int(CONTEXT * (box[2:] - box[:2]).max()), LEAST_CONTEXT), size)
    corner = np.clip((box[:2] + box[2:] - extent) / 2, 0, np.subtract(size, extent)).astype(int)
    return tuple(np.r_[corner, corner + extent].tolist())


def pictures_of(
    image: Array, boxes: Sequence[Floats], side: int
) -> tuple[Picture, list[Picture | None]]:
    """The whole image; and for each box that would be blurred in it, a closer picture."""
    size = image.shape[1::-1]
    scale = min(side / max(size), 1)
    details = list[Picture | None]()
    for box in boxes:
        window = around(box, size)
        extent = max(window[2] - window[0], window[3] - window[1])
        blurred = scale * extent < _SHARP_ENOUGH * min(extent, DETAIL_SIDE)
        details.append(_picture(image, window, DETAIL_SIDE) if blurred else None)
    return _picture(image, (0, 0, size[0], size[1]), side), details


def _picture(image: Array, window: Corners, side: int) -> Picture:
    import cv2

    left, top, right, bottom = map(int, window)
    part = image[top:bottom, left:right]
    if (scale := side / max(part.shape[:2])) < 1:
        shape = [max(round(length * scale), 1) for length in part.shape[1::-1]]
        part = cv2.resize(part, shape, interpolation=cv2.INTER_AREA)
    quality = _FINE_QUALITY if max(part.shape) <= _SMALL_SIDE else _QUALITY
    data = cv2.imencode(
        ".jpg", part, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    )[1]
    return Picture("data:image/jpeg;base64," + base64.b64encode(data).decode(), window)
