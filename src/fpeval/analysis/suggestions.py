"""Suggest filters where a few causes make many false positives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from fpeval.analysis.causes import Offender
from fpeval.checks.fingerprints import fingerprint
from fpeval.core.errors import InputError
from fpeval.core.records import Record
from fpeval.core.tables import Run
from fpeval.count.evaluation import Evaluation
from fpeval.count.ranked import RankedDetections
from fpeval.deploy.cameras import portable_name
from fpeval.deploy.filters import Filters, Suppress, Zone
from fpeval.deploy.runs import under_filters

# A suggestion must save this share of the false positives, this many, and thrice what it loses.
LARGE_SHARE = 0.15
FEWEST_SAVED = 5
SAVED_FOR_EACH_LOST = 3
# What is tried: sides up to that of COCO's small objects, an IoU well under NMS's usual 0.7, and
# the worst few spots.
_MIN_SIZES = (8, 12, 16, 24, 32)
_SUPPRESS_IOU = 0.4
_MOST_ZONES = 3


class Suggestion(Record, frozen=True):
    cause: str
    filters: Filters
    saved: int
    lost: int

    @property
    def worth(self) -> int:
        return self.saved - SAVED_FOR_EACH_LOST * self.lost


def suggestions(
    result: Evaluation, kept: RankedDetections, spots: Sequence[Offender]
) -> list[Suggestion]:
    """For each cause, the rule that saves most. Each is filtered and matched afresh."""
    if not result.dataset.has_boxes:
        return []
    run = replace(result.run, detections=result.detections.take(np.sort(kept.rows)), review=None)
    enough = max(LARGE_SHARE * len(kept.false_boxes), FEWEST_SAVED)
    best: dict[str, Suggestion] = {}
    for cause, filters in _candidates(run, spots):
        try:
            after = Evaluation(under_filters(run, filters), result.settings).ranked()
        except InputError:
            # The images' sizes are not known.
            continue
        saved = len(kept.false_boxes) - len(after.false_boxes)
        tried = Suggestion(cause, filters, saved, lost=len(kept.hits) - len(after.hits))
        if saved < enough or tried.worth < 0:
            continue
        if cause not in best or tried.worth > best[cause].worth:
            best[cause] = tried
    images = fingerprint(run.dataset.images) if best else None
    return [
        structs.replace(each, filters=structs.replace(each.filters, suggested_on=images))
        for each in best.values()
    ]


def _candidates(run: Run, spots: Sequence[Offender]) -> Iterator[tuple[str, Filters]]:
    zones = []
    for spot in spots[:_MOST_ZONES]:
        size = run.dataset.images.sizes[run.dataset.images.names.index(spot.image)]
        corners = np.array(
            [[spot.x1, spot.y1], [spot.x2, spot.y1], [spot.x2, spot.y2], [spot.x1, spot.y2]]
        )
        corners = corners / (size if spot.units == "pixels" else 1)
        if np.isfinite(corners).all():
            polygon = tuple(map(tuple, corners.clip(0, 1).round(3).tolist()))
            everywhere = spot.of_frames == len(run.dataset.images)
            zones.append(
                Zone(polygon, None if everywhere else portable_name(run, spot.camera), spot.name)
            )
            yield "Repeat offenders", Filters(zones=tuple(zones))
    for side in _MIN_SIZES:
        yield "Small boxes", Filters(min_size=side)
    for across in (False, True):
        yield "Duplicates", Filters(suppress=Suppress(_SUPPRESS_IOU, across))
