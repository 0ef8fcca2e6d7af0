"""A document as JSON text."""

import json

import msgspec

from fpeval.core.records import Json


def to_json(document: Json) -> str:
    """Indented ASCII. The standard library's own indenting is ten times slower."""
    text = json.dumps(document, allow_nan=False)
    # A file name that is not Unicode has lone surrogates, which msgspec refuses.
    return text if "\\udc" in text else msgspec.json.format(text)
