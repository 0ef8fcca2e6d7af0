"""Running sums and maxima down many columns at once."""

from __future__ import annotations

import numpy as np

from fpeval.core.tables import Array, Ints


def accumulate(combine: np.ufunc, rows: Array, run: Ints | None = None) -> None:
    """`combine.accumulate(rows)` in place, starting afresh wherever `run` changes.

    NumPy's own takes one column at a time, and holds the GIL. This is Brent and Kung's scan: the
    odd rows take in the row before, are accumulated, and hand on to the row after.
    """

    def take_in_previous(first: int) -> None:
        own = slice(first, None, 2)
        previous = slice(first - 1, -1, 2)
        same = True if run is None else (run[own] == run[previous])[:, None]
        combine(rows[own], rows[previous], out=rows[own], where=same)

    if len(rows) > 1:
        take_in_previous(1)
        accumulate(combine, rows[1::2], None if run is None else run[1::2])
        take_in_previous(2)
