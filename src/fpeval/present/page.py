"""What every `report.html` has: one file with its data, pictures, script and style inside."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from datetime import date
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from fpeval.core.records import Json
from fpeval.core.tables import CORNERS, ReviewFile
from fpeval.core.version import __version__
from fpeval.decide.limits import in_words
from fpeval.present.blocks import Sheet, Text
from fpeval.results.outcome import Outcome


def render(
    template: str, text: Text, outcomes: Sequence[Outcome], notes: list[str], **values: object
) -> str:
    environment = Environment(
        loader=PackageLoader("fpeval.present", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.tests["sheet"] = lambda block: isinstance(block, Sheet)
    assets = files("fpeval.present") / "assets"
    warnings = list(dict.fromkeys(note for outcome in outcomes for note in outcome.warnings))
    return environment.get_template(template).render(
        asset=lambda name: (assets / name).read_text("utf-8"),
        version=__version__,
        text=text,
        facts=_facts(outcomes, text),
        warnings=warnings,
        notes=[note for note in notes if note not in warnings],
        **values,
    )


def _facts(outcomes: Sequence[Outcome], text: Text) -> dict[str, str]:
    """What a reader who was only mailed the file needs to know."""
    dataset, models = outcomes[0].run.dataset, [outcome.run.source for outcome in outcomes]
    more = f" and {len(models) - 3} more" * (len(models) > 3)
    return {
        "Models" if len(models) > 1 else "Model": ", ".join(models[:3]) + more,
        "Data": dataset.source + f" ({dataset.split})" * bool(dataset.split),
        "Budget": text.budget or in_words(outcomes[0].budget) or "none",
        "Date": date.today().isoformat(),
    }


def review_data(outcome: Outcome, earlier: ReviewFile | None) -> Json:
    """The page keeps its marks under `key`, so they last until the file that holds them is used."""
    dataset = outcome.run.dataset
    place = ["start", "end"] if dataset.images.noun == "clip" else [*CORNERS] * dataset.has_boxes
    identity = ascii(
        [
            dataset.path or dataset.source,
            dataset.split,
            dataset.images.names[:50],
            earlier and earlier.sha256,
        ]
    )
    return {
        "header": [dataset.images.noun, "class", *place, "mark"],
        "earlier": earlier.rows if earlier else [],
        "key": hashlib.sha256(identity.encode()).hexdigest()[:16],
    }
