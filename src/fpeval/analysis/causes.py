"""Where the false positives come from."""

from __future__ import annotations

import numpy as np
from msgspec.structs import asdict

from fpeval.analysis import breakdowns as count
from fpeval.analysis import rows as listings
from fpeval.core.classes import name_key
from fpeval.core.records import Record, defined, records
from fpeval.core.tables import CORNERS, Columns, Floats, Groups, Ints, Run
from fpeval.count.evaluation import Evaluation
from fpeval.count.ranked import RankedDetections
from fpeval.deploy.cameras import cameras_of
from fpeval.match.fp_types import BACKGROUND, FP_TYPES
from fpeval.read.images import learn_sizes

# The list of likely missing labels: a few minutes of review, of boxes likelier right than wrong.
REVIEW_ROWS = 50
REVIEW_SCORE = 0.5
# COCO's sizes are for images of about this many pixels, and a detector resizes to one size anyway.
REFERENCE_AREA = 640 * 640


class Box(Record, frozen=True, rename={"name": "class"}, omit_defaults=True):
    image: str
    name: str
    score: float
    x1: float
    y1: float
    x2: float
    y2: float
    units: str
    # In a comparison: whether the baseline has this box too.
    runs_agree: bool | None = None


class Offender(Box, frozen=True, kw_only=True):
    camera: str
    frames: int
    of_frames: int
    false_positives_saved: int
    false_alarms_saved: int
    true_positives_lost: int


class Cell(Record, frozen=True):
    """Of the confusion matrix. None is background."""

    predicted: str | None
    actual: str | None
    count: int


class BoxSize(Record, frozen=True):
    size: str
    tp: int
    fp: int
    labels: int
    precision: float | None
    recall: float | None


class Bin(Record, frozen=True):
    above: float
    detections: int
    mean_score: float | None
    precision: float | None


class Calibration(Record, frozen=True):
    error: float | None
    bins: list[Bin]


class Causes(Record, frozen=True, omit_defaults=True):
    """Without boxes there are only the slices and the calibration."""

    slices: dict[str, list[count.Slice]]
    calibration: Calibration
    by_type: dict[str, int] | None = None
    confusion: list[Cell] | None = None
    by_size: list[BoxSize] | None = None
    repeat_offenders: list[Offender] | None = None
    likely_missing_labels: list[Box] | None = None


def slicings_of(run: Run) -> dict[str, Groups]:
    slicings = {name: Groups.by(values) for name, values in run.facts.items()}
    if run.named_groups and name_key(run.group_by or "") not in map(name_key, slicings):
        slicings["group"] = run.named_groups
    return slicings


def causes(result: Evaluation, kept: RankedDetections) -> Causes:
    run = result.run
    slicings = slicings_of(result.run)
    slices = {name: count.by_slice(kept, groups) for name, groups in slicings.items()}
    bins, error = count.calibration(result.ranked())
    calibration = Calibration(defined(error), records(Bin, bins))
    if not run.dataset.has_boxes:
        return Causes(slices, calibration)

    detections = run.detections
    labels = run.dataset.labels
    names = [*run.dataset.names, None]
    diagnosis = result.types_of(kept.rows[-1:])
    wanted = listings.target_labels(result)
    missed = listings.missed_rows(result, kept)
    types = np.bincount(diagnosis.type[kept.rows[kept.false_boxes]], minlength=len(FP_TYPES))
    cells = count.confusion(kept, detections, labels, diagnosis, missed)
    sides = {side: [names[cls] for cls in cells[side]] for side in ("predicted", "actual")}
    spots = count.repeat_offenders(kept, detections, Groups.by(cameras_of(run) or []))
    examples = zip(boxes(result, np.array(list(spots), int)), spots.values(), strict=True)
    sizes = count.by_size(kept, detections, labels, wanted, missed, _scale(result, kept))
    return Causes(
        slices,
        calibration,
        by_type=dict(zip(FP_TYPES, types.tolist(), strict=True)),
        confusion=records(Cell, cells, **sides),
        by_size=records(BoxSize, sizes),
        repeat_offenders=[Offender(**asdict(box), **asdict(spot)) for box, spot in examples],
        likely_missing_labels=boxes(result, suspects(result, kept)[:REVIEW_ROWS]),
    )


def suspects(result: Evaluation, kept: RankedDetections) -> Ints:
    """Confident boxes on background, by falling score: often objects that nobody labelled."""
    rows = kept.rows[kept.false_boxes[kept.score[kept.false_boxes] > REVIEW_SCORE]]
    return np.compress(result.types_of(rows).type[rows] == BACKGROUND, rows)


def boxes(result: Evaluation, rows: Ints, **more: object) -> list[Box]:
    listed = listings.false_positives(result, rows)
    columns: Columns = {key: listed[key] for key in ("image", "score", *CORNERS, "units")}
    return records(Box, columns, name=listed["class"], **more)


def _scale(result: Evaluation, kept: RankedDetections) -> Floats:
    sizes = result.dataset.images.sizes
    if result.dataset.normalised:
        return np.full(len(sizes), float(REFERENCE_AREA))
    learn_sizes(result.dataset.images, np.union1d(kept.image, kept.label_image))
    return np.asarray(np.nan_to_num(REFERENCE_AREA / sizes.prod(axis=1), nan=1))
