"""Apply filters to a run, and suggest some where a few causes make many false positives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from fpeval.analysis.causes import Offender
from fpeval.checks.leakage import fingerprint
from fpeval.core.errors import InputError
from fpeval.core.records import Record
from fpeval.core.tables import Run
from fpeval.count.evaluation import Evaluation
from fpeval.count.ranked import RankedDetections
from fpeval.deploy.filters import Filters, Suppress, Zone
from fpeval.deploy.runs import filtered

# A suggestion must save this share of the false positives, this many, and thrice what it loses.
LARGE_SHARE, FEWEST_SAVED = 0.15, 5
_MIN_SIZES, _SUPPRESS_IOU = (8, 12, 16, 24, 32), 0.4


class Suggestion(Record, frozen=True):
    cause: str
    filters: Filters
    saved: int
    lost: int


def suggestions(
    result: Evaluation, kept: RankedDetections, spots: Sequence[Offender]
) -> list[Suggestion]:
    """For each cause, the rule that saves most. Each is filtered and matched afresh."""
    if result.run.filters or not result.dataset.has_boxes:
        return []
    run = replace(result.run, detections=result.detections.take(np.sort(kept.rows)), review=None)
    best: dict[str, Suggestion] = {}
    for cause, filters in _candidates(run, spots):
        try:
            after = Evaluation(filtered(run, filters), result.settings).ranked()
        except InputError:
            continue
        saved, lost = (
            len(kept.false_boxes) - len(after.false_boxes),
            len(kept.hits) - len(after.hits),
        )
        large = saved >= max(LARGE_SHARE * len(kept.false_boxes), FEWEST_SAVED, 3 * lost)
        if large and (
            cause not in best or saved - 3 * lost > best[cause].saved - 3 * best[cause].lost
        ):
            best[cause] = Suggestion(
                cause, structs.replace(filters, suggested_on=fingerprint(run)), saved, lost
            )
    return list(best.values())


def _candidates(run: Run, spots: Sequence[Offender]) -> Iterator[tuple[str, Filters]]:
    zones = []
    for spot in spots[:3]:
        size = run.dataset.images.sizes[run.dataset.images.names.index(spot.image)]
        corners = np.array(
            [[spot.x1, spot.y1], [spot.x2, spot.y1], [spot.x2, spot.y2], [spot.x1, spot.y2]]
        )
        corners = corners / (size if spot.units == "pixels" else 1)
        if np.isfinite(corners).all():
            polygon = tuple(map(tuple, corners.clip(0, 1).round(3).tolist()))
            everywhere = spot.of_frames == len(run.dataset.images)
            zones.append(Zone(polygon, None if everywhere else spot.camera, spot.name))
            yield "Repeat offenders", Filters(zones=tuple(zones))
    for side in _MIN_SIZES:
        yield "Small boxes", Filters(min_size=side)
    for across in (False, True):
        yield "Duplicates", Filters(suppress=Suppress(_SUPPRESS_IOU, across))
