"""The boxes that the report shows: a fixed number, shared fairly between classes and types."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from fpeval.api import listings
from fpeval.api.changes import Changes
from fpeval.core.records import Record, records
from fpeval.core.tables import Boxes, Columns, Ints
from fpeval.count.evaluation import Evaluation
from fpeval.present.crops import MISSED, PREDICTION, Crop, can_draw, draw_crops

MOST = {"false": 400, "missed": 140, "new": 70, "fixed": 70}
MOST_OF_A_KIND, TOP_OVERALL = 36, 48
PICTURE_BYTES = 8_000_000


class Tile(Record, frozen=True, rename={"name": "class"}):
    """A missed object's score is that of the detection that finds it at a lower conf, or 0."""

    tab: str
    image: str
    name: str
    score: float
    type: str | None = None
    nearest_class: str | None = None
    nearest_iou: float | None = None
    picture: str | None = None


def gallery(
    result: Evaluation, changes: Changes | None, confs: list[float], lowest: float, notes: list[str]
) -> list[Tile]:
    """`confs` are the operating points that the page can show."""
    overall = result.tally()
    # Scores far below the operating point are noise, and would crowd out what matters.
    depth = min(max(lowest, min(confs) / 5), min(confs))
    false = overall.rows[overall.false_boxes[overall.score[overall.false_boxes] > depth]]
    tabs = [("false", result, false)]
    if changes:
        tabs += [
            ("new", changes.candidate, changes.new),
            ("fixed", changes.baseline, changes.fixed),
        ]
    tiles: list[Tile] = []
    crops: list[Crop] = []
    for tab, source, rows in tabs:
        kinds = source.detections.cls[rows].astype(np.int64) * 8
        if source.dataset.has_boxes and len(rows):
            kinds += source.types_of(rows).type[rows]
        rows = rows[_fair_share(kinds, MOST[tab])]
        tiles += _tiles(tab, listings.false_positives(source, rows))
        crops += _crops(source, source.detections, rows, PREDICTION)

    labels, wanted = result.dataset.labels, listings.target_labels(result)
    found = np.append(result.detections.score, np.float32(0))[result.matches.found_by[wanted]]
    order = np.argsort(found, kind="stable")
    order = order[found[order] <= max(0.5, *confs)]
    order = order[_fair_share(labels.cls[wanted[order]], MOST["missed"])]
    missed = listings.labels(result, wanted[order]) | {"score": found[order].astype(float).round(7)}
    tiles += _tiles("missed", missed)
    crops += _crops(result, labels, wanted[order], MISSED)
    pictures = zip(tiles, _pictures(result, crops, notes), strict=True)
    return [replace(tile, picture=picture) for tile, picture in pictures]


def _tiles(tab: str, columns: Columns) -> list[Tile]:
    shown = {key: values for key, values in columns.items() if key in Tile.__struct_fields__}
    return records(Tile, shown, name=columns["class"], tab=[tab] * len(columns["class"]))


def _fair_share(kinds: Ints, most: int) -> Ints:
    """Places in a ranked list: its top, then each kind's first, each kind's second, and so on."""
    order = np.argsort(kinds, kind="stable")
    turn = np.empty(len(kinds), int)
    turn[order] = np.arange(len(kinds)) - kinds[order].searchsorted(kinds[order])
    turn[:TOP_OVERALL] = -1
    eligible = np.flatnonzero(turn < MOST_OF_A_KIND)
    return np.sort(eligible[np.argsort(turn[eligible], kind="stable")[:most]])


def _crops(
    result: Evaluation, boxes: Boxes, rows: Ints, colour: tuple[int, int, int]
) -> list[Crop]:
    dataset = result.dataset
    labels = dataset.labels.take(
        np.isin(dataset.labels.image, boxes.image[rows]) & dataset.has_boxes
    )
    return [
        Crop(
            path=dataset.images.paths[boxes.image[row]] if dataset.images.paths else "",
            box=boxes.ltwh[row] if dataset.has_boxes else None,
            colour=colour,
            labels=labels.ltwh[labels.image == boxes.image[row]],
        )
        for row in rows
    ]


def _pictures(result: Evaluation, crops: list[Crop], notes: list[str]) -> list[str | None]:
    if not result.dataset.images.paths or not can_draw(notes):
        return [None] * len(crops)
    side = 360 if len(crops) < 250 else 260
    while True:
        pictures = draw_crops(crops, side, normalised=result.dataset.normalised)
        if (size := sum(map(len, filter(None, pictures)))) <= PICTURE_BYTES:
            return pictures
        side = int(side * 0.95 * (PICTURE_BYTES / size) ** 0.5)
