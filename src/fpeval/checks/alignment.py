"""Refuse predictions that are for other images or another scale, or number classes otherwise."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fpeval.checks.agreement import ENOUGH_BOXES, Agreement
from fpeval.checks.missing import (
    IF_PROCESSED,
    missing_on_labelled,
    missing_on_negatives,
    with_missing,
)
from fpeval.core.errors import InputError, Misalignment
from fpeval.core.notes import Note
from fpeval.core.options import Options
from fpeval.core.overlap import NEAR_IOU
from fpeval.core.tables import Run
from fpeval.core.text import counted
from fpeval.read.images import learn_sizes

# These were set as those of `agreement.py` were.
# With this share on labels, boxes are in the right place; and with this, for the right images.
_WELL_PLACED = 0.6
_SURELY_THESE_IMAGES = 0.7
# A share within so much of chance is no better, at a match's IoU and at that of a mere touch.
_LIKE_CHANCE = 0.15
_TOUCHES_LIKE_CHANCE = 0.12
# Large boxes touch some label whichever image they are for, so chance is capped.
_MOST_BY_CHANCE = 0.25
_HARDLY_ANY = 0.1
_FEWEST_FOR_CHANCE = 3
# So many boxes, and this share of them, must lie outside their image.
_FEWEST_OUTSIDE = 2
_SHARE_OUTSIDE = 0.3
# The boxes that it takes to doubt a numbering: for each class of a chain, where several classes
# are displaced, and otherwise.
_FEWEST_IN_A_CHAIN = 4
_FEWEST_FOR_SEVERAL = 8
_FEWEST_FOR_ONE = 10
# A model that numbers its classes was most likely trained on these very ones.
_ALARMS_TO_DOUBT_NUMBERS = 10

_IF_RIGHT = "If the model really is that bad, add `as_is=True`."


def checked_run(run: Run, options: Options) -> Run:
    if run.dataset.has_boxes and len(run.dataset.labels):
        run = _checked_against_labels(run, options)
    _refuse_hidden_alarms(run)
    if finding := missing_on_labelled(run):
        raise Misalignment(run.source, f"{finding}.", IF_PROCESSED)
    return with_missing(run, missing_on_negatives(run))


def no_better_than_chance(run: Run) -> bool:
    if not run.dataset.has_boxes or run.provenance:
        return False
    agreement = Agreement.of(run)
    if len(agreement.boxes) < _FEWEST_FOR_CHANCE or agreement.share() >= _SURELY_THESE_IMAGES:
        return False
    return agreement.share() <= agreement.by_chance() + _LIKE_CHANCE


def _checked_against_labels(run: Run, options: Options) -> Run:
    """A model that we ran ourselves gets its figures, however bad."""
    agreement = Agreement.of(run)
    trusted = options["as_is"] or run.provenance is not None
    if not trusted and (finding := _misplaced(run, agreement) or _stretched(run, agreement)):
        raise Misalignment(run.source, finding, _IF_RIGHT)
    note = _misnumbered(run, agreement)
    if note is None:
        return run
    if not trusted and options["class_offset"] is None and options["pred_names"] is None:
        raise InputError(f"{note} Settle it with `pred_names=` or `class_offset=`. {_IF_RIGHT}")
    return replace(run, notes=[*run.notes, note])


def _misplaced(run: Run, agreement: Agreement) -> str | None:
    looked_at = len(agreement.boxes)
    if not looked_at or agreement.share() >= _WELL_PLACED:
        return None
    images = run.dataset.images
    if run.dataset.normalised:
        sizes = np.ones_like(images.sizes)
    else:
        learn_sizes(images, np.unique(agreement.boxes.image))
        sizes = images.sizes

    boxes = f"{counted(looked_at, 'confident box')} of {run.source}"
    few_on_labels = f"Only {agreement.on_labels():,} of {boxes} lie on a label"
    if how := agreement.misreading(sizes):
        return f"{few_on_labels}, but most would if they were {how}."
    outside = agreement.outside(sizes)
    if outside >= max(_FEWEST_OUTSIDE, _SHARE_OUTSIDE * looked_at):
        return (
            f"{outside:,} of {boxes} lie outside their image. They may be scaled to another size."
        )
    if looked_at < ENOUGH_BOXES or agreement.share() > _HARDLY_ANY:
        return None
    by_chance = min(agreement.by_chance(NEAR_IOU), _MOST_BY_CHANCE)
    if agreement.share(NEAR_IOU) > by_chance + _TOUCHES_LIKE_CHANCE:
        return None
    return (
        f"{few_on_labels}, as if by chance. They may be for other images, such as another "
        "split's, or scaled to another size."
    )


def _stretched(run: Run, agreement: Agreement) -> str | None:
    stretch = agreement.stretch()
    if stretch is None:
        return None
    x, y = stretch
    return (
        f"The confident boxes of {run.source} are stretched by {x:.2f} in x and {y:.2f} "
        "in y against their labels. They may be scaled to another size."
    )


def _misnumbered(run: Run, agreement: Agreement) -> Note | None:
    """One class that is taken for another is a false alarm. A numbering displaces several."""
    displaced = agreement.displaced()
    names = run.dataset.names
    chained = [
        Note("class_displaced", predicted=names[cls], labelled=names[onto], boxes=boxes)
        for cls, (onto, boxes) in displaced.items()
        if onto in displaced and min(boxes, displaced[onto].boxes) >= _FEWEST_IN_A_CHAIN
    ]
    if chained:
        return Note("classes_displaced", source=run.source, pairs=chained)

    asked_for = run.classes_named and set(displaced) <= set(run.classes)
    if not run.by_number or (asked_for and len(displaced) == 1):
        return None
    on_labels = agreement.on_labels()
    agreeing = agreement.of_right_class()
    enough = _FEWEST_FOR_SEVERAL if len(displaced) > 1 else _FEWEST_FOR_ONE
    if on_labels < enough or agreeing > _HARDLY_ANY * on_labels:
        return None
    return Note("classes_disagree", source=run.source, agreeing=agreeing, boxes=on_labels)


def _refuse_hidden_alarms(run: Run) -> None:
    if not run.never_predicted:
        return
    labels = run.dataset.labels
    hiding = np.zeros(len(run.seen), bool)
    never = np.isin(labels.cls, run.never_predicted)
    hiding[labels.image[never]] = True
    hiding[labels.image[~never]] = False
    hidden = hiding & (np.bincount(run.detections.image, minlength=len(hiding)) > 0)
    by_class = np.bincount(labels.cls[never & hidden[labels.image]], minlength=1)
    enough = _ALARMS_TO_DOUBT_NUMBERS if run.by_number and run.dataset.has_boxes else 1
    if min(by_class.max(), hidden.sum()) >= enough:
        raise InputError(
            f"{run.source} never predicts {run.dataset.names[by_class.argmax()]!r}, and has "
            f"detections on {counted(int(hidden.sum()), 'image')} labelled only so. Unless the "
            "model has that class, those are false alarms. Name the target classes with "
            "`classes=`, or all of the model's with `pred_names=`."
        )
