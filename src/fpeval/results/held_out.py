"""The one function that says what a held-out split gets: what ships, on images that are new."""

from __future__ import annotations

from dataclasses import replace

from fpeval.checks.leakage import leakage_of, same_content
from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.options import Overlap
from fpeval.core.tables import Run
from fpeval.deploy.cameras import cameras_of
from fpeval.infer.spec import check_same_model
from fpeval.results.choice import ChosenOutcome
from fpeval.results.filtered import FilteredEvaluation
from fpeval.results.reading import ImageOutcome


def tested_on(choice: ChosenOutcome, test: Run, match: Overlap) -> ChosenOutcome:
    """`test` is put under the choice's filters and confs, and is matched as the choice was.

    Images that the conf was chosen on, or the model trained on, are left out. `match` is the
    kind of shape that `test` was read for.
    """
    _refuse_unless_comparable(choice, test, match)
    own = choice.run.dataset.images
    other = test.dataset.images
    notes = []
    if not (own.paths and other.paths):
        notes.append(Note("overlap_unknown"))
    chosen_on = same_content(other, own)
    if chosen_on.all():
        raise InputError("Every test image is also in the split that the conf was chosen on.")
    if chosen_on.any():
        notes.append(Note("in_both_splits", images=int(chosen_on.sum())))
    leakage, untrained_on = leakage_of(test)
    new = untrained_on & ~chosen_on
    if leakage.everything or not new.any():
        raise InputError("The model was trained on every test image that is new to the conf.")
    if leakage.mined:
        raise InputError(f"The test set is spoilt. {Note('split_mined', images=leakage.mined)}")
    if trained_on := int((~untrained_on & ~chosen_on).sum()):
        notes.append(Note("test_in_training", images=trained_on))

    shipped = FilteredEvaluation.of(test, choice.result.settings, choice.applied.filters).on_images(
        new
    )
    if (
        shipped.filters
        and shipped.filters.cameras
        and not cameras_of(shipped.raw, shipped.filters.cameras)
    ):
        notes.append(Note("test_without_cameras", cameras=sorted(shipped.filters.cameras)))
    confs = {name: test.floor.check(conf, test.source) for name, conf in choice.confs.items()}
    return replace(
        choice,
        test=ImageOutcome.of(shipped, confs, choice.scope),
        left_out=int((~new).sum()),
        notes=[*choice.notes, *notes],
    )


def _refuse_unless_comparable(choice: ChosenOutcome, theirs: Run, match: Overlap) -> None:
    ours = choice.run
    if theirs.names != ours.names:
        raise InputError("The test set must have the same target classes, in the same order.")
    same_place = (ours.dataset.source, ours.dataset.split) == (
        theirs.dataset.source,
        theirs.dataset.split,
    )
    if same_place and ours.dataset.path:
        raise InputError(
            f"The test set is the one that the conf was chosen on: {ours.dataset.source}."
        )
    own_match = choice.result.settings["match"]
    if match != own_match:
        raise InputError(f"The test set must be read with `match={own_match!r}` too.")
    if ours.dataset.has_boxes != theirs.dataset.has_boxes:
        raise InputError(
            "The test set must have boxes if the conf was chosen on boxes, and only then."
        )
    check_same_model(ours.provenance, theirs.provenance, ours.source, theirs.source)
