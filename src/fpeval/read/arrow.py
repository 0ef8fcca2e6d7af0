"""Arrow columns as NumPy arrays, and Parquet files whose faults are named."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from fpeval.core.errors import InputError
from fpeval.core.options import PathLike
from fpeval.core.tables import Array, Ints, factorize


def to_numpy(column: Any, blank: int = 0) -> Array:
    """A column of numbers, with NaN in place of nulls, or among integers `blank`.

    Arrow's other ways to NumPy import pandas, which takes longer than reading most files.
    """
    batch = pa.record_batch([column.combine_chunks()], ["values"])
    values: Array = batch.to_tensor(null_to_nan=column.null_count > 0).to_numpy().ravel()
    if column.null_count and pa.types.is_integer(column.type):
        return np.nan_to_num(values, copy=False, nan=blank).astype(str(column.type))
    return values


def dictionary(column: Any) -> tuple[Ints, list[Any]]:
    """A number for each row's value, and the distinct values, with None for null."""
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    if not len(column):
        return np.zeros(0, np.int32), []
    column = column.unify_dictionaries()
    values = column.chunks[-1].dictionary.to_pylist()
    codes = to_numpy(pa.chunked_array([chunk.indices for chunk in column.chunks]), -1)
    if column.null_count:
        values.append(None)
    merged, values = factorize(values)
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
