"""Limits where negatives were added."""

import numpy as np
import pytest
from scenes import (
    F,
    G,
    in_memory,
    inside,
    picture,
)
from scipy import stats


class TestAddedNegatives:
    @pytest.fixture
    def add(self, tmp_path):
        for n in range(1000):
            picture(tmp_path / f"empty/{n}.png", (1, 1))
        scores = np.random.default_rng(0).permutation(np.linspace(0.01, 0.9, 300))
        labels, found = [[]] * 300 + [[(0, G)]], [[(0, F, s)] for s in scores] + [[(0, G, 0.99)]]

        def add(more):
            pred = {f"{n}.png": [(*F, s, 0)] if s else [] for n, s in enumerate(more)}
            extra = {"negatives": tmp_path / "empty", "negatives_pred": pred} if pred else {}
            return in_memory(labels, found, names=["smoke"], **extra)

        return add

    @pytest.mark.parametrize("empirical", [False, True])
    def test_they_never_loosen_fppi(self, add, empirical):
        alone, both = (
            add(more).choose(max_fppi=0.1, empirical=empirical) for more in ([], [0] * 1000)
        )
        assert both.conf == alone.conf
        assert not add([0] * 1000).at(0.6, max_fppi=0.1, empirical=empirical).passed

    def test_easier_ones_do_not_hide_an_fpr_that_is_over_budget(self, add):
        own, added = add([0] * 1000).choose(max_fpr=0.05).points["smoke"].origins
        assert (own.images.fp, own.images.tn, added.images.tn) == (15, 285, 1000)

    def test_alike_ones_are_pooled(self, add):
        result = add(np.random.default_rng(1).permutation(np.linspace(0.01, 0.9, 1000)))
        (check,) = inside(result.choose(max_fpr=0.05)).decisions["smoke"].limits
        x = round(check.observed * 1300)
        assert check.bound == pytest.approx(stats.beta.ppf(0.95, x + 1, 1300 - x))
