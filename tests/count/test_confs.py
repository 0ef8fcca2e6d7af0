"""Confs that are short to type."""

import numpy as np
import pytest

from fpeval.count.confs import conf_keeping


@pytest.mark.parametrize("near_high", [False, True])
@pytest.mark.parametrize("decimals", [2, 5, 12])
def test_confs_are_short_and_lie_between_scores(decimals, near_high):
    rng = np.random.default_rng(decimals)
    scores = np.unique(np.r_[rng.random(3000) ** 6, 1].round(decimals).astype(np.float32))[:0:-1]
    kept = np.arange(len(scores) + 1)
    confs = conf_keeping(scores, kept, 0, near_high=near_high)
    assert [(scores > np.float32(conf)).sum() for conf in confs] == kept.tolist()
    if decimals < 6:
        inner = confs[1:-1]
        assert np.array_equal(inner, inner.round(decimals + 1))
        # A score may really be half a step from its rounded value.
        assert (inner - scores[1:]).min() > 0.3 * 10.0**-decimals < (scores[:-1] - inner).min()


def test_adjacent_float32_scores_are_told_apart():
    high = np.float32(0.7)
    scores = np.array([high, np.nextafter(high, np.float32(0))])
    assert (scores > np.float32(conf_keeping(scores, np.array([1]), 0)[0])).tolist() == [
        True,
        False,
    ]
