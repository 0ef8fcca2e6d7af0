"""Typed records from what a user wrote. The type of a field says how its text is read."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import inspect as types

from fpeval.core.errors import InputError

T = TypeVar("T")
_RECORDS = (types.StructType, types.DataclassType)
_SCALARS = (types.StrType, types.BoolType, types.FloatType)


def as_record(
    written: Mapping[str, Any], kind: type[T], source: object, hidden: Collection[str] = ()
) -> T:
    """An unknown key is an error. `hidden` are fields that no file may set."""
    try:
        typed = _fields(written, types.type_info(kind), "", hidden)
        return msgspec.convert(typed, kind, strict=False)
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(f"{source}: {str(error).rstrip('.')}.") from None


def _fields(
    written: Mapping[str, Any], record: Any, place: str, hidden: Collection[str] = ()
) -> dict[str, Any]:
    known = {own.encode_name: own.type for own in record.fields if own.name not in hidden}
    for key in written:
        if key not in known:
            raise InputError(f"unknown key `{place}{key}`. The keys are {', '.join(known)}")
    return {key: _typed(value, known[key], f"{place}{key}.") for key, value in written.items()}


def _typed(value: Any, kind: Any, place: str) -> Any:
    """What does not fit its type is left as it is, for msgspec to name."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    for option in kind.types if isinstance(kind, types.UnionType) else [kind]:
        if isinstance(value, Mapping) and isinstance(option, _RECORDS):
            return _fields(value, option, place)
        if isinstance(value, Mapping) and isinstance(option, types.DictType):
            return {str(k): _typed(v, option.value_type, f"{place}{k}.") for k, v in value.items()}
        if isinstance(value, list | tuple) and (item := _item_type(option)):
            return [_typed(each, item, f"{place}{row}.") for row, each in enumerate(value)]
        if isinstance(value, str | int) and isinstance(option, _SCALARS):
            return _scalar(value, option)
    return value


def _item_type(kind: Any) -> Any:
    """Our tuples of fixed length hold one type."""
    return (
        kind.item_types[0]
        if isinstance(kind, types.TupleType)
        else getattr(kind, "item_type", None)
    )


def _scalar(value: str | int, kind: Any) -> Any:
    from yaml import SafeLoader

    if isinstance(kind, types.StrType):
        return str(value)
    if isinstance(value, str) and isinstance(kind, types.BoolType):
        return SafeLoader.bool_values.get(value.lower(), value)
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value)
    return value
