"""Stop where predictions do not seem to be for these labels, and name the likely cause."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fpeval.core.errors import InputError, Misfit, counted, some
from fpeval.core.settings import Options
from fpeval.core.tables import Run
from fpeval.match.fit import Fit
from fpeval.match.fp_types import NEAR_IOU
from fpeval.match.silence import silent_labelled, silent_negatives
from fpeval.read.images import learn_sizes

_IF_PROCESSED = "Predict on all of them, or if they were processed, add `all_processed=True`."
_IF_RIGHT = "If the model really is that bad, add `as_is=True`."
# A model that numbers its classes was most likely trained on these very ones.
_ALARMS_TO_DOUBT_NUMBERS = 10
# With fewer, a weak model can miss every label by luck.
_ENOUGH_BOXES = 20


def checked(run: Run, options: Options) -> Run:
    """A model that we ran ourselves gets its figures, however bad."""
    if run.dataset.has_boxes and len(run.dataset.labels):
        fit, trusted = Fit.of(run), options.as_is or run.provenance is not None
        if not trusted and (finding := _misplaced(run, fit) or _stretched(run, fit)):
            raise Misfit(finding, f" {_IF_RIGHT}")
        if finding := _misnumbered(run, fit):
            if not trusted and options.class_offset is None and options.pred_names is None:
                raise InputError(
                    f"{finding} Settle it with `pred_names=` or `class_offset=`. {_IF_RIGHT}"
                )
            run = replace(run, notes=[*run.notes, finding])
    _refuse_hidden_alarms(run)
    if finding := silent_labelled(run):
        raise Misfit(f"{finding}.", f" {_IF_PROCESSED}")
    return with_doubt(run, silent_negatives(run))


def with_doubt(run: Run, finding: str | None) -> Run:
    if not finding:
        return run
    note = f"{finding}. If those were never processed, the false alarms are undercounted."
    return replace(run, doubt=finding, notes=[*run.notes, note])


def refuse_doubt(run: Run) -> None:
    """A clean model is silent too, so only a budget or a gate stops for this."""
    if run.doubt:
        raise InputError(f"{run.doubt}. {_IF_PROCESSED}")


def no_better_than_chance(run: Run) -> bool:
    if not run.dataset.has_boxes or run.provenance:
        return False
    fit = Fit.of(run)
    return len(fit.boxes) >= 3 and fit.share() < 0.7 and fit.share() <= fit.by_chance() + 0.15


def _misplaced(run: Run, fit: Fit) -> str | None:
    if not len(fit.boxes) or fit.share() >= 0.6:
        return None
    images, boxes = (
        run.dataset.images,
        f"{counted(len(fit.boxes), 'confident box')} of {run.source}",
    )
    if not run.dataset.normalised:
        learn_sizes(images, np.unique(fit.boxes.image))
    sizes = np.ones_like(images.sizes) if run.dataset.normalised else images.sizes
    if how := fit.misreading(sizes):
        return f"Only {fit.count():,} of {boxes} lie on a label, but most would if they were {how}."
    if (outside := fit.outside(sizes)) >= max(2, 0.3 * len(fit.boxes)):
        return (
            f"{outside:,} of {boxes} lie outside their image. They may be scaled to another size."
        )
    # Large boxes touch some label whichever image they are for.
    by_chance = min(fit.by_chance(NEAR_IOU), 0.25)
    if (
        len(fit.boxes) >= _ENOUGH_BOXES
        and fit.share() <= 0.1
        and fit.share(NEAR_IOU) <= by_chance + 0.12
    ):
        return (
            f"Only {fit.count():,} of {boxes} lie on a label, as if by chance. They may be for "
            "other images, "
            "such as another split's, or scaled to another size."
        )
    return None


def _stretched(run: Run, fit: Fit) -> str | None:
    if (by := fit.stretch()) is None:
        return None
    return (
        f"The confident boxes of {run.source} are stretched by {by[0]:.2f} in x and {by[1]:.2f} "
        "in y against their labels. They may be scaled to another size."
    )


def _misnumbered(run: Run, fit: Fit) -> str | None:
    """One class that is taken for another is a false alarm. A numbering displaces several."""
    displaced, names = fit.displaced(), run.dataset.names
    chained = {
        cls: (other, count)
        for cls, (other, count) in displaced.items()
        if other in displaced and min(count, displaced[other][1]) >= 4
    }
    if chained:
        pairs = (f"{names[c]!r} on {names[o]!r} ({n:,})" for c, (o, n) in chained.items())
        return (
            f"Nearly all confident boxes of some classes of {run.source} lie on labels of another: "
            f"{some(pairs)}. The classes may be numbered differently."
        )
    asked_for = run.classes_named and set(displaced) <= set(run.classes)
    enough = 8 if len(displaced) > 1 else 10
    if (
        run.by_number
        and not (asked_for and len(displaced) == 1)
        and fit.count() >= enough
        and fit.agreeing() <= 0.1 * fit.count()
    ):
        return (
            f"Only {fit.agreeing()} of {fit.count()} confident boxes of {run.source} that lie on a "
            "label have its class, so the classes may be numbered differently."
        )
    return None


def _refuse_hidden_alarms(run: Run) -> None:
    if not run.never_predicted:
        return
    labels, hiding = run.dataset.labels, np.zeros(len(run.seen), bool)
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
