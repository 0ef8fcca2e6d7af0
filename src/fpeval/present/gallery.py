"""Give the report's tiles their pictures, the most important first, until the page is full."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np
from msgspec.structs import replace

from fpeval.analysis import rows as listings
from fpeval.core.notes import Note
from fpeval.core.parallel import thread_map
from fpeval.core.records import Record
from fpeval.core.tables import CORNERS, MARKED
from fpeval.count.evaluation import Evaluation
from fpeval.present import pictures
from fpeval.present.pictures import Corners, Picture
from fpeval.present.tiles import DECIDING, Tile

# A page of this size can be mailed.
PAGE_BYTES = 18_500_000
IMAGES_AT_ONCE = 16
MOST_LABELS_DRAWN = 80
NOT_FOUND = Note("images_not_found")
# About what the page's data take for a tile, and for a label.
_TILE_BYTES = 350
_LABEL_BYTES = 50


class Label(Record, frozen=True, array_like=True):
    name: str
    box: Corners
    marked: bool


class Scene(Record, frozen=True):
    picture: Picture
    labels: list[Label]


class Gallery(Record, frozen=True):
    tiles: list[Tile]
    scenes: list[Scene]


def images_found(result: Evaluation) -> bool:
    paths = result.dataset.images.paths or []
    return any(map(os.path.exists, paths[:: len(paths) // 16 + 1]))


def gallery(result: Evaluation, tiles: list[Tile], room: int, notes: list[Note]) -> Gallery:
    """`room` is the bytes that it may take."""
    if not images_found(result) or not pictures.can_draw(notes):
        return Gallery(tiles, [])
    scenes: list[Scene] = []
    drawn = dict[tuple[int, Corners | None], tuple[int, Picture | None]]()
    shown = []
    coming = _scenes(result, tiles)
    seen: set[int] = set()
    for tile in tiles:
        if tile.mark is None and tile.image_row not in seen:
            seen.add(tile.image_row)
            scene, details = next(coming)
            if scene:
                drawn |= {(tile.image_row, box): (len(scenes), d) for box, d in details.items()}
                scenes.append(scene)
                room -= len(scene.picture.src) + _LABEL_BYTES * len(scene.labels)
        number, detail = drawn.get((tile.image_row, tile.box), (None, None))
        if (room := room - _TILE_BYTES - len(detail.src if detail else "")) < 0:
            break
        shown.append(replace(tile, scene=number, detail=detail))
    return Gallery(shown, scenes[: max((t.scene or 0 for t in shown), default=0) + 1])


def _scenes(
    result: Evaluation, tiles: list[Tile]
) -> Iterator[tuple[Scene | None, dict[Corners | None, Picture | None]]]:
    """Each image that a tile without a mark needs, in order, with its boxes' details."""
    paths = result.dataset.images.paths or []
    by_image = defaultdict[int, list[Tile]](list)
    for tile in tiles:
        if tile.mark is None:
            by_image[tile.image_row].append(tile)

    def draw(image: int) -> tuple[Picture, list[Picture | None]] | None:
        if (pixels := pictures.decoded(paths[image])) is None:
            return None
        own = by_image[image]
        side = pictures.SCENE_SIDE if own[0].tier == DECIDING else pictures.SMALL_SCENE_SIDE
        return pictures.pictures_of(pixels, [np.array(t.box) for t in own if t.box], side)

    waiting = iter(by_image)
    while batch := list(islice(waiting, IMAGES_AT_ONCE)):
        good = [
            i
            for i, ok in zip(batch, pictures.readable([paths[i] for i in batch]), strict=True)
            if ok
        ]
        done = dict(zip(good, thread_map(draw, good), strict=True))
        for image in batch:
            if own := done.get(image):
                details = zip((t.box for t in by_image[image]), own[1] or [None], strict=False)
                yield Scene(own[0], _labels(result, image)), dict(details)
            else:
                yield None, {}


def _labels(result: Evaluation, image: int) -> list[Label]:
    labels = result.dataset.labels
    if not result.dataset.has_boxes:
        return []
    rows = np.flatnonzero(labels.image == image)[:MOST_LABELS_DRAWN]
    columns = listings.labels(result, rows)
    boxes = np.stack([columns[corner] for corner in CORNERS], axis=1).round(1).tolist()
    return list(map(Label, columns["class"], boxes, (labels.kind[rows] == MARKED).tolist()))
