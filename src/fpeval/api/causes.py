"""The `causes` part of the document."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fpeval.api import listings
from fpeval.core.tables import CORNERS, Document, Floats, Groups, Ints
from fpeval.count import causes as count
from fpeval.count.figures import plain, records
from fpeval.count.tally import Tally
from fpeval.join.groups import parent_folders
from fpeval.match.fp_types import BACKGROUND, FP_TYPES
from fpeval.read.names import name_key

if TYPE_CHECKING:
    from fpeval.api.result import Result

REVIEW_ROWS = 50
REVIEW_SCORE = 0.5
# COCO's sizes are for images of about this many pixels, and a detector resizes to one size anyway.
REFERENCE_AREA = 640 * 640


def causes(result: Result, kept: Tally) -> Document:
    slices = {name: Groups.by(values) for name, values in result.facts.items()}
    group_by = result.options.group_by
    if group_by and result.groups.names and name_key(group_by) not in map(name_key, slices):
        slices["group"] = result.groups
    bins, error = count.calibration(result.tally())
    document = {
        "slices": {
            name: [records(row)[0] for row in count.by_slice(kept, groups)]
            for name, groups in slices.items()
        },
        "calibration": {"error": plain(error), "bins": records(bins)},
    }
    if not result.dataset.has_boxes:
        return document

    detections, labels, names = result.detections, result.dataset.labels, result.dataset.names
    diagnosis = result.types_of(kept.rows[-1:])
    wanted, missed = listings.target_labels(result), listings.missed_rows(result, kept)
    types = np.bincount(diagnosis.type[kept.rows[kept.false_boxes]], minlength=len(FP_TYPES))
    cells = records(count.confusion(kept, detections, labels, diagnosis, missed))
    for cell in cells:
        for side in ("predicted", "actual"):
            cell[side] = None if cell[side] == count.NO_CLASS else names[cell[side]]
    spots = count.repeat_offenders(kept, detections, _cameras(result, slices))
    examples = listings.false_positives(result, np.array([spot.pop("row") for spot in spots], int))
    return {
        "by_type": dict(zip(FP_TYPES, types.tolist(), strict=True)),
        "confusion": cells,
        "by_size": records(count.by_size(kept, detections, labels, wanted, missed, _unit(result))),
        "repeat_offenders": [
            spot | seen for spot, seen in zip(spots, _brief(examples), strict=True)
        ],
        "likely_missing_labels": review_list(result, suspects(result, kept)[:REVIEW_ROWS]),
        **document,
    }


def suspects(result: Result, kept: Tally) -> Ints:
    """Confident boxes on background, by falling score: often objects that nobody labelled."""
    rows = kept.rows[kept.false_boxes[kept.score[kept.false_boxes] > REVIEW_SCORE]]
    return np.compress(result.types_of(rows).type[rows] == BACKGROUND, rows)


def review_list(result: Result, rows: Ints) -> list[Document]:
    return _brief(listings.false_positives(result, rows))


def _brief(columns: Document) -> list[Document]:
    return records({k: columns[k] for k in ("image", "class", "score", *CORNERS, "units")})


def _cameras(result: Result, slices: dict[str, Groups]) -> Groups:
    if result.options.group_by and result.groups.names:
        return result.groups
    named = [groups for name, groups in slices.items() if name.lower().startswith("cam")]
    return named[0] if named else Groups.by(parent_folders(result.dataset.images))


def _unit(result: Result) -> Floats:
    sizes = result.dataset.images.sizes
    if result.dataset.normalised:
        return np.full(len(sizes), float(REFERENCE_AREA))
    return np.asarray(np.nan_to_num(REFERENCE_AREA / sizes.prod(axis=1), nan=1))
