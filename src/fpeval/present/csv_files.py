"""Columns as CSV that a spreadsheet opens without running anything."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import csv

from fpeval.core.tables import Array, Columns, factorize

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def write_csv(parts: Iterable[tuple[dict[str, str], Columns]], path: Path) -> None:
    """Each part is some columns, after columns that have one value for the whole part."""
    tables = (
        pa.table(
            {
                key: pa.repeat(as_text(value), len(next(iter(columns.values()))))
                for key, value in fixed.items()
            }
            | {key: _column(values) for key, values in columns.items()}
        )
        for fixed, columns in parts
    )
    first = next(tables)
    with path.open("wb") as stream:
        stream.write(",".join(first.column_names).encode() + b"\n")
        for table in chain([first], tables):
            csv.write_csv(table, stream, csv.WriteOptions(include_header=False))


def as_text(text: str) -> str:
    text = text.encode(errors="backslashreplace").decode()
    return "'" + text if text.lstrip(" ").startswith(_STARTS_A_FORMULA) else text


def _column(values: Array) -> Any:
    if values.dtype != object:
        return pa.array(values, from_pandas=True)
    codes, texts = factorize(values.tolist())
    return pa.array([as_text(text) or None for text in texts], pa.string()).take(codes)
