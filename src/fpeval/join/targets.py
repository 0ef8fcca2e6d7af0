"""The target classes, where the user has named none."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from fpeval.core.classes import name_key, resolve_class
from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.options import Options, wanted_classes
from fpeval.core.tables import ONLY_CLASS, Dataset, Detections, Predictions
from fpeval.core.text import some
from fpeval.join.classes import MODEL_ONLY, by_name

# Names this alike, by difflib, differ by about a letter in seven. Only so many are compared.
_ALIKE = 0.85
_MOST_COMPARED = 1000


def target_classes(
    dataset: Dataset,
    files: Sequence[Predictions],
    found: Sequence[Detections],
    settings: Options,
) -> tuple[list[int], list[int]]:
    """The targets, and those of them that the models may not have.

    An image is a negative if it holds no target class. So a class that no model has, such as
    `normal`, must not be one: it would hide the alarms on its images.
    """
    wanted = [*dict.fromkeys(resolve_class(dataset.names, n) for n in wanted_classes(settings))]
    every = list(range(len(dataset.names))) if wanted else _trained_on(dataset, files)
    known = {row for file in files if file.names for row in by_name(dataset, file).values()}
    for each in found:
        used = np.zeros(len(dataset.names), bool)
        used[each.cls] = True
        known.update(np.flatnonzero(used).tolist())
    if not (lacking := [row for row in wanted or every if row not in known]):
        return wanted or [*every], []
    for file in files:
        _refuse_near_names(dataset, file, lacking)
    if not all(file.ordered or file.every_class for file in files):
        return wanted or [*every], [] if wanted else lacking
    names = [dataset.names[row] for row in lacking]
    if wanted:
        raise InputError(
            f"{files[0].source} has no class {some(map(repr, names))}. "
            "`pred_names=` renames its own."
        )
    dataset.notes.append(Note("labels_only_classes", names=names))
    labelled = set(dataset.labels.cls.tolist())
    return [row for row in every if row in known or row not in labelled], []


def _trained_on(dataset: Dataset, files: Sequence[Predictions]) -> list[int]:
    """A class that training left out stays in the model, and what it gives there is noise."""
    left_out: set[int] = set()
    for file in files:
        if file.trained_on and len(file.names) > 1:
            rows = by_name(dataset, file).items()
            left_out.update(row for cls, row in rows if cls not in file.trained_on)
    every = range(len(dataset.names))
    kept = [row for row in every if row not in left_out]
    if 0 < len(kept) < len(every):
        names = [dataset.names[row] for row in every if row in left_out]
        dataset.notes.append(Note("untrained_classes", names=names))
    return kept or list(every)


def _refuse_near_names(dataset: Dataset, file: Predictions, lacking: list[int]) -> None:
    """A slip in spelling would drop all of a class's false alarms."""
    own = {name_key(dataset.names[row]): dataset.names[row] for row in lacking[:_MOST_COMPARED]}
    joined = by_name(dataset, file) if file.names != ONLY_CLASS else {}
    for name in [file.names[cls] for cls, row in joined.items() if row == MODEL_ONLY][
        :_MOST_COMPARED
    ]:
        for near in get_close_matches(name_key(name), own, 1, _ALIKE):
            if [*filter(str.isdigit, near)] == [*filter(str.isdigit, name)]:
                raise InputError(
                    f"{file.source} has the class {name!r} and the labels have {own[near]!r}. If "
                    "they are one, rename it in the file or with `pred_names=`. If not, name the "
                    "target classes with `classes=`."
                )
