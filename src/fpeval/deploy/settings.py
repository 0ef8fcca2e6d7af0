"""A call's options, where a thresholds file says what is deployed."""

from __future__ import annotations

from fpeval.core.errors import cannot_apply
from fpeval.core.notes import Note
from fpeval.core.options import Options, checked, given_among
from fpeval.core.records import DECISIVE
from fpeval.core.tables import Run
from fpeval.deploy.filters import Filters, as_filters
from fpeval.deploy.thresholds import Thresholds


def as_measured(options: Options, stored: Thresholds | None) -> Options:
    """Run weights with the settings in a thresholds file, except where others are asked for."""
    if stored is None or stored.inference is None:
        return options
    taken = {k: getattr(stored.inference, k) for k in DECISIVE if k not in given_among(options, k)}
    return checked({**options, **taken, "optional": [*options["optional"], *taken]}, Options)


def filters_asked(options: Options, stored: Thresholds | None) -> Filters | None:
    own = as_filters(options["filters"]) if options["filters"] is not None else None
    if stored and own and own != stored.filters:
        cannot_apply("filters", Note("filters_stored", source=stored.source), options["optional"])
    return stored.filters if stored else own


def settled_by(options: Options, stored: Thresholds | None, run: Run) -> list[str]:
    """The inference settings that the user knows of: given, or taken from `stored` for weights."""
    return list(DECISIVE) if stored and run.from_weights else given_among(options, *DECISIVE)
