"""What the images that a budget is held on have in common with the training split."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable
from itertools import compress
from pathlib import Path

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.files import sha256
from fpeval.core.records import Record
from fpeval.core.sequences import ROBOFLOW_COPY, is_clip, series_and_number
from fpeval.core.tables import Bools, Dataset, Images, Run
from fpeval.read.mined import are_mined
from fpeval.read.splits import splits_around


class Leakage(Record, frozen=True):
    """Images with the bytes of a training image; and of the rest, the clips and the Roboflow
    source photos that feed both splits.
    """

    images: int = 0
    clips: int = 0
    photos: int = 0
    # If all images are the training split's, none is left out.
    everything: bool = False
    # Those that were picked for their false alarms. Without them the rest are no fair sample.
    mined: int = 0


NO_LEAKAGE = Leakage()


def leakage_of(run: Run) -> tuple[Leakage, Bools]:
    """What the run shares with the training split, and the images that a budget is held on."""
    own = run.dataset.images
    training = _training_images(run.dataset)
    if training is None:
        return NO_LEAKAGE, np.ones(len(own), bool)
    shared = ~run.added if run.dataset.split == "train" else same_content(own, training)
    if shared[~run.added].all():
        return Leakage(int(shared.sum()), everything=True), np.ones(len(own), bool)
    ours = _base_names(compress(own.names, ~shared))
    theirs = _base_names(training.names)
    clips = _clips(ours) & _clips(theirs)
    photos = _photos(ours) & _photos(theirs)
    mined = same_content(own, training.take(np.flatnonzero(are_mined(training))))
    return Leakage(int(shared.sum()), len(clips), len(photos), mined=int(mined.sum())), ~shared


def _base_names(names: Iterable[str]) -> list[str]:
    return [name.rpartition("/")[2] for name in names]


def _clips(names: list[str]) -> set[str]:
    """Each clip's frames may well be called `frame_1` and so on, so that name says nothing."""
    series = {series_and_number(name)[0] for name in names}
    return {each for each in series if is_clip(each) and each.lower().strip("_- ") != "frame"}


def _photos(names: list[str]) -> set[str]:
    return {ROBOFLOW_COPY.sub("", name) for name in names if ".rf." in name}


def _training_images(dataset: Dataset) -> Images | None:
    if dataset.path is None or dataset.read_with is None:
        return None
    try:
        splits = splits_around(Path(dataset.path), dataset.split, dataset.read_with)[2]
        return splits["train"].images() if "train" in splits else None
    except InputError:
        # Datasets often travel without their training images.
        return None


def same_content(images: Images, others: Images) -> Bools:
    """Which of `images` have the very bytes of one of `others`. Only equal sizes are hashed."""
    by_size = defaultdict(list)
    for path in filter(os.path.isfile, others.paths or ()):
        by_size[os.path.getsize(path)].append(path)
    hashes: set[str] = set()
    sizes = set(by_size)
    shared = np.zeros(len(images), bool)
    for row, path in enumerate(images.paths or ()):
        if os.path.isfile(path) and (size := os.path.getsize(path)) in sizes:
            hashes.update(map(sha256, by_size.pop(size, ())))
            shared[row] = sha256(path) in hashes
    return shared
