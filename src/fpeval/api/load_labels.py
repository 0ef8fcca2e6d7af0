"""Read labels once, for many calls."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fpeval.api.entry import entry_point
from fpeval.api.loading import read_dataset
from fpeval.checks.options import notes_on_columns, notes_on_labels
from fpeval.core.options import LabelOptions, LoadLabelsOptions, Options, checked
from fpeval.core.tables import Dataset
from fpeval.read.images import opened
from fpeval.read.sizes import with_true_sizes

if TYPE_CHECKING:
    from typing_extensions import Unpack


@entry_point(LoadLabelsOptions, "it plays no part in reading labels")
def load_labels(data: Any, **options: Unpack[LoadLabelsOptions]) -> Dataset:
    """Read labels and their images' sizes once, to serve as `data` in any number of calls.

    Parameters
    ----------
    data : as in `evaluate`. Masks and oriented boxes are read only if `match` asks for them

    Examples
    --------
    >>> labels = fpeval.load_labels("fixtures/digits/data.yaml", split="test")
    >>> len(labels.images)
    240
    """
    every = checked(options, Options)
    dataset = read_dataset(data, checked(options, LabelOptions))
    dataset = with_true_sizes(dataset)
    notes = dataset.notes + notes_on_labels(dataset, every, loaded=False)
    notes_on_columns([dataset], every)
    return replace(dataset, images=opened(dataset.images), notes=notes)
