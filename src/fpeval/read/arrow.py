"""To and from Arrow columns. Arrow's own conversions import pandas, which is slow to load."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from fpeval.core.errors import InputError
from fpeval.core.options import PathLike
from fpeval.core.tables import Array, Ints, factorize


def to_numpy(column: Any, blank: float) -> Array:
    """A numeric column, with `blank` in place of nulls."""
    dtype = np.dtype({"float": "f4", "double": "f8"}.get(str(column.type), str(column.type)))
    parts = []
    for chunk in filter(len, getattr(column, "chunks", [column])):
        valid, data = chunk.buffers()
        rows = slice(chunk.offset, chunk.offset + len(chunk))
        values = np.frombuffer(data, dtype, rows.stop)[rows]
        if chunk.null_count:
            present = np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[rows]
            values = np.where(present, values, dtype.type(blank))
        parts.append(values)
    return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, dtype), *parts])


def from_numpy(values: Array, blank: Array | None = None) -> Any:
    """A numeric column, null where `blank`."""
    buffers = [_validity(blank), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_texts(texts: Sequence[str | None]) -> Any:
    encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    blank = np.array([text is None for text in texts], bool)
    buffers = [_validity(blank), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def _validity(blank: Array | None) -> Any:
    return None if blank is None else pa.py_buffer(np.packbits(~blank, bitorder="little"))


def dictionary(column: Any) -> tuple[Ints, list[Any]]:
    """A number for each row's value, and the distinct values, with None for null."""
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    if not len(column):
        return np.zeros(0, np.int32), []
    column = column.unify_dictionaries()
    values = column.chunks[-1].dictionary.to_pylist()
    codes = np.concatenate([to_numpy(chunk.indices, -1) for chunk in column.chunks])
    merged, values = factorize(values + [None] * (column.null_count > 0))
    return merged.take(codes), values


@contextmanager
def open_parquet(path: PathLike, **settings: Any) -> Iterator[Any]:
    from pyarrow import parquet

    try:
        with pa.OSFile(os.fspath(path)) as stream:
            yield parquet.ParquetFile(stream, page_checksum_verification=True, **settings)
    except (pa.ArrowException, OSError, UnicodeError, KeyError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: not a whole Parquet file: {cause}") from None
