"""What every `report.html` has: one file with its data, pictures, script and style inside."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from datetime import date
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from fpeval.core.notes import Note
from fpeval.core.records import Json
from fpeval.core.tables import CORNERS, ReviewFile
from fpeval.core.text import some
from fpeval.core.version import __version__
from fpeval.present.blocks import Sheet, Text, budget_text
from fpeval.present.spelling import option, spelled
from fpeval.results.outcome import Outcome


def render(
    template: str, text: Text, outcomes: Sequence[Outcome], notes: list[Note], **values: object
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
        option=option,
        version=__version__,
        text=text,
        facts=_facts(outcomes, text),
        warnings=warnings,
        notes=[note for note in notes if note not in warnings],
        **values,
    )


def _facts(outcomes: Sequence[Outcome], text: Text) -> dict[str, str]:
    """What a reader who was only mailed the file needs to know."""
    dataset = outcomes[0].run.dataset
    models = [outcome.run.source for outcome in outcomes]
    return {
        "Models" if len(models) > 1 else "Model": some(models),
        "Data": f"{dataset.source} ({dataset.split})" if dataset.split else dataset.source,
        "Budget": text.budget or budget_text(outcomes[0].budget) or "none",
        "Date": date.today().isoformat(),
    }


def review_data(outcome: Outcome, earlier: ReviewFile | None) -> Json:
    """The page keeps its marks under `key`, so they last until the file that holds them is used."""
    dataset = outcome.run.dataset
    place = list(CORNERS) if dataset.has_boxes else []
    if dataset.images.noun == "clip":
        place = ["start", "end"]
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
        "option": spelled("`review='review.csv'`"),
        "earlier": earlier.rows if earlier else [],
        "key": hashlib.sha256(identity.encode()).hexdigest()[:16],
    }
