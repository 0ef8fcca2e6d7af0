"""Pictures for the report: a box in its context, or a video's frame, as data URIs."""

from __future__ import annotations

import base64
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.opencv import require_opencv
from fpeval.core.parallel import thread_map
from fpeval.core.tables import Array, Floats, Ints
from fpeval.read.images import read_sizes

# Blue, green, red; from the plots' palette.
PREDICTION, LABEL, MISSED = (0, 159, 230), (235, 160, 30), (167, 121, 204)
CONTEXT = 2.4
MOST_LABELS_DRAWN = 60


@dataclass(frozen=True)
class Crop:
    """Boxes are left, top, width, height. With no `box`, the whole image is shown."""

    path: str
    box: Floats | None
    colour: tuple[int, int, int]
    labels: Floats


def draw_crops(crops: Sequence[Crop], side: int, *, normalised: bool) -> list[str | None]:
    """None for a crop whose image cannot be read."""
    import cv2

    places = defaultdict(list)
    for place, crop in enumerate(crops):
        places[crop.path].append(place)
    drawn: list[str | None] = [None] * len(crops)

    def draw_all(path: str) -> None:
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
        for place in places[path] if image is not None else ():
            drawn[place] = _draw(image, crops[place], side, normalised)

    # Reading the headers first applies the limit on pixels before anything is decoded.
    readable = ~np.isnan(read_sizes(list(places))[:, 0])
    thread_map(draw_all, [path for path, good in zip(places, readable, strict=True) if good])
    return drawn


def draw_frames(path: str, frames: Ints, boxes: Floats, side: int) -> list[str | None]:
    """Whole frames of a clip, each with a box that is given in fractions of the frame."""
    import cv2

    capture, drawn = cv2.VideoCapture(path), list[str | None]()
    for frame, box in zip(frames.tolist(), boxes, strict=True):
        capture.set(cv2.CAP_PROP_POS_FRAMES, frame)
        decoded, image = capture.read()
        crop = Crop(path, box, PREDICTION, np.zeros((0, 4)))
        drawn.append(_draw(image, crop, side, normalised=True, whole=True) if decoded else None)
    capture.release()
    return drawn


def _draw(image: Array, crop: Crop, side: int, normalised: bool, whole: bool = False) -> str:
    import cv2

    size = np.array(image.shape[1::-1])
    to_pixels = np.tile(size, 2) if normalised else 1
    corner, extent = np.zeros(2, int), size
    if crop.box is not None and not whole:
        box = crop.box * to_pixels
        extent = np.minimum(max(int(CONTEXT * box[2:].max()), 64), size)
        corner = np.clip(box[:2] + box[2:] / 2 - extent / 2, 0, size - extent).astype(int)
    zoom = side / extent.max()
    window = image[corner[1] : corner[1] + extent[1], corner[0] : corner[0] + extent[0]]
    shape = tuple(np.maximum(extent * zoom, 1).round().astype(int).tolist())
    picture = cv2.resize(
        window, shape, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    )

    def outline(ltwh: Floats, colour: Any, thickness: int) -> None:
        start = (ltwh[:2] - corner) * zoom
        ends = np.clip([start, start + ltwh[2:] * zoom], -9, side + 9).round().astype(int).tolist()
        cv2.rectangle(picture, *ends, colour, thickness)

    labels = crop.labels * to_pixels
    near = ((labels[:, :2] < corner + extent) & (labels[:, :2] + labels[:, 2:] > corner)).all(
        axis=1
    )
    for label in labels[near][:MOST_LABELS_DRAWN]:
        outline(label, LABEL, 2)
    if crop.box is not None:
        outline(crop.box * to_pixels, crop.colour, 4)
    encoded = cv2.imencode(
        ".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 72, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    )[1]
    return "data:image/jpeg;base64," + base64.b64encode(encoded).decode()


def can_draw(notes: list[str]) -> bool:
    try:
        require_opencv()
    except InputError as error:
        notes.append(f"The report has no pictures, as {error}")
        return False
    return True
