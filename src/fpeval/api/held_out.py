"""Find and read the held-out split, with those of the first split's options that are for it too."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fpeval.api.loading import is_path, load_runs
from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.options import HeldOutOptions, LabelOptions, Options, PathLike, checked
from fpeval.core.tables import Dataset, Run
from fpeval.deploy.thresholds import Thresholds
from fpeval.join.groups import grouping_of
from fpeval.read.images import stem_of
from fpeval.read.splits import find_splits
from fpeval.results.choice import ChosenOutcome
from fpeval.results.held_out import tested_on

# These say something of the first split's images, and nothing of any others.
_ONLY_FOR_THE_FIRST: Options = {"negatives": None, "negatives_pred": (), "review": None}
_UNGROUPED: Options = {"metadata": None, "group_by": None, "same_sources": False}


@dataclass(frozen=True)
class Inputs:
    """What a result was made from. Only paths are kept: None stands for what was in memory."""

    data: PathLike | None
    weights: PathLike | None
    options: Options
    stored: Thresholds | None
    # Whether training picked the weights on these images.
    picked_here: bool

    @classmethod
    def of(
        cls,
        run: Run,
        options: Options,
        stored: Thresholds | None,
        data: Any,
        *,
        of_training_run: bool,
    ) -> Inputs:
        options = options | _ONLY_FOR_THE_FIRST
        if isinstance(data, Dataset) and data.read_with:
            read_with = data.read_with
            options = options | {
                "format": read_with["format"],
                "images": read_with["images"],
                "image_size": read_with["image_size"],
            }
        return cls(
            data=data if is_path(data) else run.dataset.path,
            weights=run.source if run.from_weights else None,
            options=options,
            stored=stored,
            picked_here=of_training_run and run.dataset.split == "val",
        )


def held_out(choice: ChosenOutcome, inputs: Inputs, asked: HeldOutOptions) -> ChosenOutcome:
    """With the figures on the split that was asked for; or on a training run's own test split."""
    if inputs.picked_here:
        choice = _noted(choice, Note("picked_here"))
    if any(value is not None for value in asked.values()):
        return _tested(choice, inputs, asked)
    if not inputs.picked_here or inputs.data is None:
        return choice
    if "test" not in find_splits(Path(inputs.data), checked(inputs.options, LabelOptions)):
        return choice
    try:
        return _tested(choice, inputs, asked | {"test_split": "test"})
    except InputError as error:
        return _noted(choice, Note("test_unusable", error=str(error)))


def _tested(choice: ChosenOutcome, inputs: Inputs, asked: HeldOutOptions) -> ChosenOutcome:
    if asked["test_data"] is None and asked["test_split"] is None:
        raise InputError("`test_pred=` needs `test_split=`, or `test_data=`.")
    data = inputs.data if asked["test_data"] is None else asked["test_data"]
    pred = inputs.weights if asked["test_pred"] is None else asked["test_pred"]
    if data is None:
        raise InputError("Give the labels of the held-out split with `test_data=`.")
    if pred is None:
        raise InputError("Give the predictions on the held-out split with `test_pred=`.")
    # The options were given for the first split, and the second may have no use for some.
    options = inputs.options | {"split": asked["test_split"], "optional": list(inputs.options)}
    ungrouped = options | _UNGROUPED
    if options["group_by"] == "none":
        ungrouped["group_by"] = "none"
    try:
        (run,) = load_runs(data, [pred], ungrouped, inputs.stored)
    except InputError as error:
        raise InputError(str(error).replace("`split=", "`test_split=")) from None
    if options != ungrouped:
        run = _grouped(run, choice.run, options)
    if options["group_by"] != run.group_by:
        choice = _noted(choice, Note("test_ungrouped"))
    return tested_on(choice, run, options["match"])


def _grouped(run: Run, first: Run, options: Options) -> Run:
    """The first split's metadata serves only if it has rows that can be for no image but these."""
    attempts = [options | {"metadata": None}]
    if {*map(stem_of, first.dataset.images.names)}.isdisjoint(
        map(stem_of, run.dataset.images.names)
    ):
        attempts.insert(0, options)
    for attempt in attempts:
        notes = list(run.notes)
        with suppress(InputError):
            facts, groups, sources = grouping_of(run.dataset.images, attempt, notes)
            return replace(
                run,
                facts=facts,
                groups=groups,
                sources=sources,
                group_by=options["group_by"],
                notes=notes,
            )
    return run


def _noted(choice: ChosenOutcome, note: Note) -> ChosenOutcome:
    return replace(choice, notes=[*choice.notes, note])
