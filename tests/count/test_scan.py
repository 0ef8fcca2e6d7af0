"""Running sums and maxima."""

import numpy as np
import pytest

from fpeval.count.scan import accumulate


@pytest.mark.parametrize("length", [0, 1, 2, 7, 64, 101])
def test_the_scan_equals_numpys(length):
    rng = np.random.default_rng(length)
    rows, run = rng.integers(99, size=(length, 3)), np.sort(rng.integers(6, size=length))
    sums, maxima = rows.copy(), rows.copy()
    accumulate(np.add, sums)
    accumulate(np.maximum, maxima, run)
    assert np.array_equal(sums, rows.cumsum(axis=0))
    assert np.array_equal(
        maxima, np.vstack([np.maximum.accumulate(rows[run == n]) for n in range(6)])
    )
