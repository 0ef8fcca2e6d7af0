"""The sums over groups that bounds rest on."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import F, G, in_memory, inside
from scipy import stats

from fpeval.core.tables import Groups
from fpeval.count.uncertainty.bounds import ClusteredProportion
from fpeval.count.uncertainty.cluster_sums import cluster_sums


def share_of(x, n):
    return ClusteredProportion(*(np.sum(each, axis=-1) for each in (x, n, x * x, x * n, n * n)))


def test_dropping_quiet_trials_gives_the_sums_that_a_simulation_does():
    rng = np.random.default_rng(0)
    x = rng.binomial(n := rng.integers(1, 60, 40), rng.beta(2, 5, 40))
    dropped = share_of(x, n).without_quiet(0.3 * (n - x).sum())
    drawn = share_of(x, x + rng.binomial(n - x, 0.7, (20_000, 40)))
    for name in ("n", "xn", "nn"):
        assert getattr(dropped, name) == pytest.approx(getattr(drawn, name).mean(), rel=2e-3)


def test_among_independent_images_it_leaves_the_exact_bound():
    share = share_of(1 * (np.arange(200) < 9), np.ones(200)).without_quiet(50)
    assert share.upper(0.95) == pytest.approx(stats.beta.ppf(0.95, 10, 141))


def test_unseen_objects_only_raise_the_bound_of_groups_that_all_alarm_alike():
    found = [[(0, F, 0.9)] * (image % 2) for image in range(800)] + [[(0, G, 0.9)]]
    ranked = inside(in_memory([[]] * 800 + [[(0, G)]], found, names=["smoke"], as_is=True)).ranked()
    groups = Groups.by([str(image // 20) for image in range(801)])
    ranked = replace(ranked, groups=groups, sequences=None)
    bounds = [
        cluster_sums(replace(ranked, unseen=unseen), "fpr", ranked.kept(0.5)).upper(0.95)[0]
        for unseen in (0, 5, 100, 300, 700)
    ]
    assert (np.diff(bounds) > 0).all()
    assert bounds[-1] == 1
