"""Text predictions, a file per image: Ultralytics' `save_txt`, or with the score second."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.installed import SAVE_COMMAND
from fpeval.core.options import PredictionOptions, needs_shapes
from fpeval.core.tables import AS_ASKED, Detections, Floats, Images, Ints, Predictions, to_ltwh
from fpeval.core.text import counted
from fpeval.read.documents import read_text
from fpeval.read.images import images_at
from fpeval.read.text_rows import TextRows, read_rows
from fpeval.read.validate import (
    FEW_INVERTED,
    checked_boxes,
    checked_classes,
    checked_scores,
    refuse,
)

_SAMPLE = 20_000
# A model cuts its boxes to the image, so where many overhang it the columns are misread.
_OVERHANG = 0.02
_MANY_OVERHANG = 0.2
# Repeated rows are looked for in the files of the first so many.
_ROWS_FOR_REPEATS = 1000


def read_text_predictions(
    files: list[str], folder: Path, settings: PredictionOptions
) -> Predictions:
    names: dict[str, int] = {}
    rows = read_rows(files, names)
    width = rows.width
    second = settings["score_column"] == 2
    refuse(width < 5, rows.where, lambda row: f"expected 6 values, found {width[row]}.")
    if second:
        refuse(
            width != 6, rows.where, "with `score_column=2`, a row is a class, a score and a box."
        )
        score_at = end = np.ones(len(width), np.int64)
    else:
        score_at = end = _score_columns(rows, settings)
    scores = rows.column(score_at)

    polygon = (end > 5) & (settings["kpt_shape"] is None)
    given = rows.four(2 if second else 1)
    ltwh = to_ltwh(given, settings["box_format"] or "cxcywh")
    shapes = rows.enclose(ltwh, polygon, end, needs_shapes(settings))
    normalised = given.max(initial=0) <= 2
    if not normalised and not settings["box_format"]:
        refuse(
            given.max(axis=1) > 2,
            rows.where,
            "these are not Ultralytics' `class cx cy w h score` in fractions of the image. For "
            "pixels give `box_format=`, and for a score after the class give `score_column=2`.",
        )
    _refuse_track_ids(rows, scores, settings)
    if settings["score_column"] is None and normalised and len(width) and (width == 6).all():
        _refuse_score_second(rows, ltwh)
    _refuse_doubled(rows)
    return Predictions(
        source=str(folder),
        images=replace(
            Images.named([name[:-4] for name in images_at(files, folder).names]), stems=True
        ),
        detections=Detections(
            image=rows.file,
            cls=checked_classes(rows.column(0), rows.where),
            ltwh=checked_boxes(ltwh, rows.where, FEW_INVERTED),
            score=checked_scores(scores, rows.where),
            shapes=shapes,
        ),
        names=dict(enumerate(names)),
        file_per_image=True,
        box_format=AS_ASKED,
        normalised=bool(normalised),
    )


def _score_columns(rows: TextRows, settings: PredictionOptions) -> Ints:
    """Where each row's geometry ends and its score stands. A track id may follow."""
    width = rows.width
    if settings["kpt_shape"]:
        posed = 5 + settings["kpt_shape"][0] * settings["kpt_shape"][1]
        end = np.where(width >= posed, posed, 5)
        refuse(width > end + 2, rows.where, "the row is neither a box nor a pose of `kpt_shape=`.")
    else:
        rows.refuse_unannounced_keypoints()
        last = rows.column(width - 1)
        tracked = bool(((last >= 1) & (last % 1 == 0))[width % 2 == 1].all())
        end = np.where(width % 2 == 0, width - 1, width - 2 * tracked)
    refuse(
        (end >= width) | (end < 5),
        rows.where,
        f"the row has no score, so no conf can be tried. Save scores with: {SAVE_COMMAND}",
    )
    return end


def _refuse_track_ids(rows: TextRows, scores: Floats, settings: PredictionOptions) -> None:
    if not len(scores) or scores.min() < 1 or (scores % 1).any():
        return
    # Ultralytics writes both the id 1 and the score 1.0 as "1".
    stated = settings["score_column"] or "." in read_text(rows.paths[rows.file[0]]).split()[-1]
    if scores.max() > 1 or not stated:
        raise InputError(
            f"{rows.where(int(scores.argmax()))}: the last column looks like track ids, not "
            "scores. Save with save_conf=True, or if they are scores add `score_column=6`."
        )


def _refuse_score_second(rows: TextRows, ltwh: Floats) -> None:
    """Ultralytics clips boxes to the image, so many that overhang mean shifted columns."""

    def overhanging(boxes: Floats) -> float:
        boxes = boxes[:_SAMPLE]
        return float(
            ((boxes[:, :2] < -_OVERHANG) | (boxes[:, :2] + boxes[:, 2:] > 1 + _OVERHANG))
            .any(1)
            .mean()
        )

    share = overhanging(ltwh)
    if (
        share > _MANY_OVERHANG
        and overhanging(to_ltwh(rows.four(2)[:_SAMPLE], "cxcywh")) < share / 4
    ):
        raise InputError(
            f"{rows.where(0)}: many boxes leave the image unless the score is the second column. "
            "Say where it is: `score_column=2`, or `score_column=6`."
        )


def _refuse_doubled(rows: TextRows) -> None:
    """Ultralytics up to 8.4.160 appends, so a rerun into one folder repeats every row."""
    if not len(rows.file):
        return
    some = rows.file <= rows.file[:_ROWS_FOR_REPEATS][-1]
    start = rows.start[some]
    last = (rows.start + rows.width - 1)[some]
    sample = np.c_[rows.file[some], rows.values[start[:, None] + np.arange(5)], rows.values[last]]
    repeats = np.unique(sample, axis=0, return_counts=True)[1]
    if len(repeats) >= 3 and repeats.min() > 1 and rows.file[0] != rows.file[-1]:
        raise InputError(
            f"{rows.paths[rows.file[0]]}: every row is there {counted(repeats.min(), 'time')}, as "
            "when Ultralytics is run again into one folder. Delete the folder and predict again."
        )
