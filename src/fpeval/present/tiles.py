"""The boxes that the report lists: for each class, unbroken rankings, in order of importance."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from fpeval.analysis import rows as listings
from fpeval.analysis.changes import Changes
from fpeval.core.overlap import at_least, suppressors
from fpeval.core.records import Record, records
from fpeval.core.sequences import is_clip, series_and_number
from fpeval.core.tables import CORNERS, MARKS, Boxes, Columns, Ints, factorize
from fpeval.count.evaluation import Evaluation
from fpeval.present.pictures import Corners, Picture
from fpeval.results.reading import ImageOutcome

# About as many as fit in a page that can be mailed: see `gallery.py`.
MOST_TILES = 2500
MOST_OF_A_CLASS = 600
BELOW_THE_CONF = 150
# Ultralytics' default for NMS, which takes such boxes for one object.
TWIN_IOU = 0.7
# What decides the result comes first, then what changed or was missed, then what a lower conf adds.
DECIDING, TELLING, FURTHER = range(3)
# However many classes there are, each keeps a few tiles. The page shows 18 at first.
_FEWEST_FALSE = 20
_FEWEST_OTHERS = 6
_MOST_MISSED = 100
_FIRST_SHOWN = 18


class Tile(Record, frozen=True, rename={"name": "class"}, omit_defaults=True):
    """A missed object's score is that of the detection that finds it at a lower conf, or 0.

    `image_row` and `tier` serve only to choose pictures.
    """

    tab: str
    run: int
    rank: int
    image: str
    name: str
    image_row: int
    tier: int
    score: float = 0
    box: Corners | None = None
    type: str | None = None
    nearest: Corners | None = None
    nearest_class: str | None = None
    nearest_iou: float | None = None
    mark: str | None = None
    # Whether it waits for a mark, and whether it decides the result.
    open: bool = False
    deciding: bool = False
    # Near-identical boxes of one clip have the same number.
    twins: int | None = None
    # In video: its start and end.
    span: tuple[float, float] | None = None
    scene: int | None = None
    detail: Picture | None = None


def ranked_tiles(
    readings: Sequence[ImageOutcome], changes: Sequence[Changes], names: list[str]
) -> list[Tile]:
    """Cut anywhere, the list still holds the top of every ranking."""
    rankings = [
        ranking
        for run, reading in enumerate(readings)
        for name in names
        for ranking in (_false(reading, run, name), _missed(reading, run, name))
    ]
    rankings += [r for run, each in enumerate(changes, 1) for r in _changed(each, run, names)]
    tiles = [tile for ranking in rankings for tile in ranking]
    # A box that has its mark takes no picture, so it does not use up its class's turn.
    turns = [t for r in rankings for t in np.cumsum([tile.mark is None for tile in r]).tolist()]
    order = sorted(range(len(tiles)), key=lambda n: (tiles[n].tier, turns[n]))
    return [tiles[n] for n in order[: MOST_TILES + sum(t.mark is not None for t in tiles)]]


def _false(reading: ImageOutcome, run: int, name: str) -> list[Tile]:
    result = reading.result
    queue = reading.queue(name, BELOW_THE_CONF)
    most = MOST_TILES // len(reading.run.names) + _FEWEST_FALSE
    count = int(np.cumsum(queue.mark < 0).searchsorted(min(most, MOST_OF_A_CLASS), "right"))
    rows = queue.rows[:count]
    deciding = queue.deciding[:count]
    kept = result.detections.score[rows] > np.float32(reading.applied.of(name))
    return _tiles(
        "false",
        run,
        listings.false_positives(result, rows),
        image_row=result.detections.image[rows],
        tier=np.where(_up_to_last(deciding), DECIDING, np.where(kept, TELLING, FURTHER)),
        mark=[MARKS[mark] if mark >= 0 else None for mark in queue.mark[:count]],
        open=queue.open[:count],
        deciding=deciding,
        twins=_twins(result, rows),
    )


def _up_to_last(flags: Any) -> Any:
    return np.logical_or.accumulate(flags[::-1])[::-1]


def _twins(result: Evaluation, rows: Ints) -> list[int | None]:
    run = result.run
    boxes = result.detections.take(rows)
    if not run.dataset.has_boxes:
        return [None] * len(rows)
    groups = run.sources or run.groups
    series = [series_and_number(run.dataset.images.names[image])[0] for image in boxes.image]
    clips = [
        groups.of_image[image] if run.named_groups or not is_clip(own) else own
        for image, own in zip(boxes.image, series, strict=True)
    ]
    return [*rows[twin_heads(dataclasses.replace(boxes, image=factorize(clips)[0]))].tolist()]


def twin_heads(boxes: Boxes) -> list[int]:
    """For each box, the first that is nearly the same. Here `image` stands for the clip."""
    heads = suppressors(boxes, -np.arange(len(boxes)), at_least(TWIN_IOU), same_class=True)
    return list(heads.tolist())


def _missed(reading: ImageOutcome, run: int, name: str) -> list[Tile]:
    """Every label, the hardest first, so that those missed at any conf are at the top."""
    result = reading.result
    labels = reading.run.dataset.labels
    wanted = listings.target_labels(result)
    wanted = wanted[labels.cls[wanted] == result.dataset.names.index(name)]
    found = np.append(result.detections.score, np.float32(0))[result.matches.found_by[wanted]]
    order = np.argsort(found, kind="stable")[
        : min(MOST_TILES // len(result.names) + _FEWEST_OTHERS, _MOST_MISSED)
    ]
    # Some are wanted at any conf that the slider is moved to.
    telling = (found[order] <= np.float32(reading.applied.of(name))) | (
        np.arange(len(order)) < _FIRST_SHOWN
    )
    columns = listings.labels(result, wanted[order]) | {
        "score": found[order].astype(float).round(7)
    }
    return _tiles(
        "missed",
        run,
        columns,
        image_row=labels.image[wanted[order]],
        tier=np.where(telling, TELLING, FURTHER),
    )


def _changed(changes: Changes, run: int, names: list[str]) -> Iterator[list[Tile]]:
    for tab in ("new", "fixed", "lost", "gained"):
        result = changes.candidate if tab == "new" else changes.baseline
        of_boxes = tab in ("new", "fixed")
        table = result.detections if of_boxes else result.dataset.labels
        rows = getattr(changes, tab)
        for name in names:
            own = rows[table.cls[rows] == result.dataset.names.index(name)][
                : MOST_TILES // len(names) // 4 + _FEWEST_OTHERS
            ]
            columns = (listings.false_positives if of_boxes else listings.labels)(result, own)
            yield _tiles(tab, run, columns, image_row=table.image[own], tier=[DECIDING] * len(own))


def _tiles(tab: str, run: int, columns: Columns, **more: Any) -> list[Tile]:
    count = len(columns["class"])
    shown = {key: values for key, values in columns.items() if key in Tile.__struct_fields__}
    for field, prefix in (("box", ""), ("nearest", "nearest_")):
        if f"{prefix}x1" in columns:
            corners = np.stack([columns[prefix + corner] for corner in CORNERS], axis=1).tolist()
            more[field] = [tuple(box) if box[0] == box[0] else None for box in corners]
    fixed = {"tab": [tab] * count, "run": [run] * count, "rank": range(1, count + 1)}
    tiles = records(Tile, shown, name=columns["class"], **fixed, **more)
    return [replace(tile, nearest_class=tile.nearest_class or None) for tile in tiles]
