"""One-number summaries of the curves."""

import numpy as np
import pytest
from scenes import (
    F,
    G,
    evaluate_json,
    in_memory,
    pycocotools_evaluation,
    random_scenes,
)


@pytest.mark.parametrize("seed", range(4))
def test_ap_and_map_equal_pycocotools(tmp_path, seed):
    labels, results = random_scenes(seed)
    result = evaluate_json(tmp_path, labels, results, map=True)
    precision = pycocotools_evaluation(labels, results, np.linspace(0.5, 0.95, 10)).eval[
        "precision"
    ]
    for cls in range(3):
        assert result.summary(cls)["ap"] == pytest.approx(precision[0, :, cls].mean(), abs=1e-12)
    assert result.summary()["map"] == pytest.approx(precision.mean(), abs=1e-12)


def test_lamr_and_froc_by_hand():
    """Ten images: recall is 1/4 with no false box, 2/4 with one, and 3/4 only with three."""
    labels = [[(0, G)]] * 4 + [[]] * 6
    found = (
        [[(0, G, score)] for score in (0.9, 0.7, 0.5, 0.8)]
        + [[(0, F, 0.5)], [(0, F, 0.6)]]
        + [[]] * 4
    )
    found[3] = [(0, F, 0.8)]
    summary = in_memory(labels, found).summary()
    assert summary["lamr"] == pytest.approx((0.75**4 * 0.5**2 * 0.25**3) ** (1 / 9))
    assert summary["froc"] == pytest.approx((2 * 0.5 + 5 * 0.75) / 7)
