"""YAML files that hold typed records. An unknown key is an error."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from fpeval.core.errors import InputError
from fpeval.core.options import PathLike
from fpeval.core.records import to_json_values
from fpeval.deploy.filters import Filters
from fpeval.read.documents import read_yaml

T = TypeVar("T")


def read_filters(given: PathLike | Mapping[str, Any]) -> Filters:
    source = "`filters=`" if isinstance(given, Mapping) else given
    written = dict(given) if isinstance(given, Mapping) else with_nulls(read_yaml(given))
    try:
        return convert(written, Filters)
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(f"{source}: {str(error).rstrip('.')}.") from None


def with_nulls(value: Any) -> Any:
    """Our YAML reader leaves every value as text."""
    if isinstance(value, dict):
        return {key: with_nulls(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_nulls(item) for item in value]
    return None if value in ("null", "~", "") else value


def convert(written: object, kind: type[T]) -> T:
    read = msgspec.convert(written, kind, strict=False)
    _refuse_unknown_keys(written, to_json_values(read), "")
    return read


def _refuse_unknown_keys(written: object, known: Any, place: str) -> None:
    if isinstance(written, Mapping | list | tuple):
        for key, item in written.items() if isinstance(written, Mapping) else enumerate(written):
            if isinstance(key, str) and (key not in known or f"{place}{key}" == "source"):
                raise InputError(f"unknown key `{place}{key}`")
            _refuse_unknown_keys(item, known[key], f"{place}{key}.")
