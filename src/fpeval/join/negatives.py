"""A further folder of images with nothing in them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.tables import Dataset, Images, Predictions, no_labels
from fpeval.core.text import some


@dataclass(frozen=True)
class Negatives:
    """`runs` holds each run's predictions on the images."""

    folder: Path
    images: Images
    runs: Sequence[Predictions]

    def like(self, dataset: Dataset) -> Dataset:
        """These images alone, with the classes of `dataset`."""
        return replace(dataset, images=self.images, labels=no_labels(), unlabelled=[])

    def added_to(self, dataset: Dataset) -> Dataset:
        own = dataset.images
        more = self.images
        if twice := set(own.paths or ()).intersection(more.paths or ()):
            raise InputError(f"`negatives=` holds images of the dataset: {some(sorted(twice))}.")
        images = Images(
            own.names + [f"{self.folder.resolve().name}/{name}" for name in more.names],
            np.vstack([own.sizes, more.sizes]),
            (own.paths or [""] * len(own)) + (more.paths or []),
            default_size=own.default_size,
        )
        note = Note("negatives_added", images=len(more), folder=self.folder)
        return replace(dataset, images=images, notes=[*dataset.notes, note])
