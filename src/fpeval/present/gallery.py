"""The boxes that the report shows: a fixed number, shared fairly between classes and types."""

from __future__ import annotations

import numpy as np

from fpeval.api import listings
from fpeval.api.changes import Changes
from fpeval.api.reading import Reading
from fpeval.api.result import Result
from fpeval.core.tables import Boxes, Document, Ints
from fpeval.count.figures import records
from fpeval.present.crops import MISSED, PREDICTION, Crop, can_draw, draw_crops

MOST = {"false": 400, "missed": 140, "new": 70, "fixed": 70}
MOST_OF_A_KIND, TOP_OVERALL = 36, 48
PICTURE_BYTES = 8_000_000


def gallery(
    reading: Reading, changes: Changes | None, lowest: float, notes: list[str]
) -> list[Document]:
    result = reading.result
    overall = result.tally()
    # Scores far below the operating point are noise, and would crowd out what matters.
    depth = max(lowest, min(reading.operating.values()) / 5)
    false = overall.rows[
        overall.false_boxes[
            overall.score[overall.false_boxes] > min(depth, *reading.operating.values())
        ]
    ]
    tabs = [("false", result, false)]
    if changes:
        tabs += [
            ("new", changes.candidate, changes.new),
            ("fixed", changes.baseline, changes.fixed),
        ]
    items: list[Document] = []
    crops: list[Crop] = []
    for tab, source, rows in tabs:
        kinds = source.detections.cls[rows].astype(np.int64) * 8
        if source.dataset.has_boxes and len(rows):
            kinds += source.types_of(rows).type[rows]
        rows = rows[_fair_share(kinds, MOST[tab])]
        items += [{"tab": tab} | row for row in records(listings.false_positives(source, rows))]
        crops += _crops(source, source.detections, rows, PREDICTION)

    labels, wanted = result.dataset.labels, listings.target_labels(result)
    found = np.append(result.detections.score, np.float32(0))[result.matches.found_by[wanted]]
    order = np.argsort(found, kind="stable")
    order = order[found[order] <= max(0.5, *reading.operating.values())]
    order = order[_fair_share(labels.cls[wanted[order]], MOST["missed"])]
    missed = listings.labels(result, wanted[order]) | {"score": found[order].astype(float).round(7)}
    items += [{"tab": "missed"} | row for row in records(missed)]
    crops += _crops(result, labels, wanted[order], MISSED)

    pictures = _pictures(result, crops, notes)
    shown = ("tab", "image", "class", "score", "type", "nearest_class", "nearest_iou")
    return [
        {key: item.get(key) for key in shown} | {"picture": picture}
        for item, picture in zip(items, pictures, strict=True)
    ]


def _fair_share(kinds: Ints, most: int) -> Ints:
    """Places in a ranked list: its top, then each kind's first, each kind's second, and so on."""
    order = np.argsort(kinds, kind="stable")
    turn = np.empty(len(kinds), int)
    turn[order] = np.arange(len(kinds)) - kinds[order].searchsorted(kinds[order])
    turn[:TOP_OVERALL] = -1
    eligible = np.flatnonzero(turn < MOST_OF_A_KIND)
    return np.sort(eligible[np.argsort(turn[eligible], kind="stable")[:most]])


def _crops(result: Result, boxes: Boxes, rows: Ints, colour: tuple[int, int, int]) -> list[Crop]:
    dataset = result.dataset
    labels = dataset.labels.take(
        np.isin(dataset.labels.image, boxes.image[rows]) & dataset.has_boxes
    )
    return [
        Crop(
            path=dataset.images.paths[boxes.image[row]] if dataset.images.paths else "",
            box=boxes.xywh[row] if dataset.has_boxes else None,
            colour=colour,
            labels=labels.xywh[labels.image == boxes.image[row]],
        )
        for row in rows
    ]


def _pictures(result: Result, crops: list[Crop], notes: list[str]) -> list[str | None]:
    if not result.dataset.images.paths or not can_draw(notes):
        return [None] * len(crops)
    side = 360 if len(crops) < 250 else 260
    while True:
        pictures = draw_crops(crops, side, normalised=result.dataset.normalised)
        if (size := sum(map(len, filter(None, pictures)))) <= PICTURE_BYTES:
            return pictures
        side = int(side * 0.95 * (PICTURE_BYTES / size) ** 0.5)
