"""The training set that mined images join, and the command that trains on both."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fpeval.core.classes import name_key
from fpeval.core.errors import InputError
from fpeval.core.options import PathLike
from fpeval.core.tables import Dataset, Run
from fpeval.core.text import command_line, some
from fpeval.read.mined import are_mined
from fpeval.read.splits import data_yaml_of
from fpeval.read.training_run import TrainingRun, run_folder_of


def training_set(train: PathLike | None, mined_from: Path, run: Run) -> Path | None:
    """The one that was named, or that of the weights' run, or the mined one if it has objects."""
    if train is not None:
        _check_training_set(Path(train), run)
        return Path(train)
    candidates = [mined_from] if len(run.dataset.labels) else []
    if folder := run.provenance and run_folder_of(run.provenance.weights):
        with suppress(InputError):
            candidates.insert(0, TrainingRun.read(folder).data)
    for candidate in candidates:
        with suppress(InputError):
            _check_training_set(candidate, run)
            return candidate
    return None


def _check_training_set(train: Path, run: Run) -> None:
    """Labels are written by their class's number, so any that there are must number them alike."""
    mined = run.dataset
    yaml = data_yaml_of(train) if train.exists() else None
    if yaml is None or "train" not in yaml.splits(None):
        raise InputError(f"`train=` must be a data.yaml with a train split, which {train} is not.")
    if are_mined(yaml.images(yaml.splits(None)["train"], [])).all():
        raise InputError(
            f"`train=` must be the set that the model learnt from, but {train} is mined."
        )
    theirs = yaml.classes()
    ours = mined.merged_from or mined.names
    alike = [*map(name_key, ours)] == [*map(name_key, theirs.names)]
    if len(mined.labels) and theirs.named and not alike:
        raise InputError(
            f"The classes of {train} ({some(theirs.names, 6)}) are not those of {mined.source} "
            f"({some(ours, 6)}), in the same order."
        )
    # A model of one class may have been trained on all of them as one.
    own = run.model_classes.names
    known = {*map(name_key, (*own, *run.model_classes.renamed.values()))}
    if len(own) > 1 and theirs.named and known.isdisjoint(map(name_key, theirs.names)):
        raise InputError(
            f"{train} ({some(theirs.names, 6)}) has none of the model's classes ({some(own, 6)})."
        )


def as_written(run: Run, train: Path | None) -> Dataset:
    """The dataset with the classes that the mined labels are to be read by."""
    dataset = run.dataset
    if dataset.merged_from:
        # Under `single_cls` any class will do that training does not leave out.
        first = (run.model_classes.trained_on or [0])[0]
        labels = replace(dataset.labels, cls=np.full(len(dataset.labels), first))
        dataset = replace(dataset, labels=labels, names=dataset.merged_from)
    yaml = data_yaml_of(train) if train else None
    if yaml and yaml.classes().named:
        dataset = replace(dataset, names=yaml.classes().names)
    return replace(dataset, kpt_shape=yaml.kpt_shape()) if yaml and yaml.kpt_shape() else dataset


def training_command(run: Run, combined: Path) -> str:
    """It goes on from the user's own weights, with the classes that those were trained on."""
    weights = run.provenance.weights if run.provenance else ""
    words = ["yolo", "train", f"model={weights if weights.endswith('.pt') else 'WEIGHTS.pt'}"]
    words.append(f"data={combined}")
    if classes := run.model_classes.trained_on:
        words.append(f"classes={','.join(map(str, classes))}")
    return command_line(words)
