import tracemalloc

import numpy as np
import pytest
from scenes import (
    F,
    G,
    assert_same_verdicts,
    boxes,
    evaluate_json,
    in_memory,
    random_scenes,
)

import fpeval
from fpeval.core import overlap as pairs
from fpeval.match import greedy


@pytest.mark.parametrize("iou", [0.1, 0.5, 0.75, 1.0])
@pytest.mark.parametrize("classes", [1, 3])
def test_every_verdict_equals_pycocotools(tmp_path, iou, classes):
    labels, results = random_scenes(seed=classes, images=600, classes=classes)
    assert_same_verdicts(
        evaluate_json(tmp_path, labels, results, match_iou=iou), labels, results, iou
    )


def test_verdicts_do_not_depend_on_block_sizes(tmp_path, monkeypatch):
    monkeypatch.setattr(pairs, "PAIRS_PER_BLOCK", 5)
    monkeypatch.setattr(greedy, "ROWS_IN_CACHE", 7)
    labels, results = random_scenes(seed=7, images=150, classes=1)
    assert_same_verdicts(evaluate_json(tmp_path, labels, results), labels, results, 0.5)


@pytest.mark.parametrize("seed", range(3))
def test_sweep_equals_filtering_first(tmp_path, seed):
    labels, results = random_scenes(seed)
    everything = evaluate_json(tmp_path, labels, results)
    for conf in (0.1, 0.35, 0.8, 0.95):
        kept = [row for row in results if row["score"] > conf]
        afresh, swept = (
            evaluate_json(tmp_path, labels, kept).at(0).point(),
            everything.at(conf).point(),
        )
        assert swept["images"] == afresh["images"]
        for key in ("tp", "fp", "fn", "ignored", "fp_types"):
            assert swept["boxes"][key] == afresh["boxes"][key]
        assert sum(swept["boxes"][key] for key in ("tp", "fp", "ignored")) == len(kept)


@pytest.mark.parametrize(
    ("labels", "found", "options", "conf", "expected"),
    [
        pytest.param([], [], {}, 0.25, (0, 0, 0), id="nothing at all"),
        pytest.param([G], [(F, 0.9), ((40, 40, 50, 50), 0.8)], {}, 0.25, (0, 2, 1), id="stray boxes"),
        pytest.param([G], [(G, 0.9), (F, 0.3)], {}, 0.6, (1, 0, 0), id="nothing interpolated"),
        pytest.param([G], [(G, 0.3)], {}, 0.3, (0, 0, 1), id="strictly above, as float32"),
        pytest.param([G], [((10, 10, 30, 20), 0.9)], {}, 0.25, (1, 0, 0), id="IoU exactly 0.5"),
        pytest.param(
            [(0, 0, 20, 20), (6, 0, 26, 20)], [((0, 0, 20, 20), 0.9), ((2, 0, 22, 20), 0.8)],
            {}, 0.25, (2, 0, 0), id="second choice",
        ),
        pytest.param(
            [(0, 0, 20, 20)], [((0, 0, 20, 12), 0.9), ((0, 0, 20, 19), 0.3)],
            {}, 0.5, (1, 0, 0), id="score comes before overlap",
        ),
        pytest.param([(0, 0, 60, 60)], [((10, 10, 40, 40), 0.9)], {}, 0.25, (0, 1, 1), id="loose"),
        pytest.param(
            [(0, 0, 60, 60)], [((10, 10, 40, 40), 0.9)], {"match_iou": 0.2}, 0.25, (1, 0, 0),
            id="loose, at a low match IoU",
        ),
    ],
)  # fmt: skip
def test_hand_worked(labels, found, options, conf, expected):
    result = in_memory([[(0, box) for box in labels]], [[(0, *row) for row in found]], **options)
    assert boxes(result.at(conf).point()) == expected


def test_thousands_of_boxes_on_one_spot_need_little_memory():
    rng = np.random.default_rng(0)
    corners = np.array(G) + rng.random((3000, 4))
    data, pred = (
        [np.c_[corners[:2000], np.zeros(2000)]],
        [np.c_[corners, rng.random(3000), np.zeros(3000)]],
    )
    tracemalloc.start()
    result = fpeval.evaluate(data, pred, floor=0)
    tracemalloc.reset_peak()
    point = result.at(0).point()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert boxes(point) == (2000, 1000, 0)
    assert point["boxes"]["fp_types"]["duplicate"] == 1000
    assert peak < 2000 * 3000 * 8 / 2


def test_types_equal_a_slow_reading_of_the_definition(tmp_path):
    from pycocotools import mask

    labels, results = random_scenes(seed=3, images=200)
    rows = evaluate_json(tmp_path, labels, results).at(0).false_positives()
    for image, name, kind, *corners in zip(
        *(rows[k] for k in ("image", "class", "type", "x1", "y1", "x2", "y2")), strict=True
    ):
        best = {True: 0, False: 0}
        box = [corners[0], corners[1], corners[2] - corners[0], corners[3] - corners[1]]
        for label in labels["annotations"]:
            if f"im{label['image_id']}.jpg" == image and not label["iscrowd"]:
                same = f"c{label['category_id'] - 1}" == name
                best[same] = max(best[same], mask.iou([box], [label["bbox"]], [0])[0, 0])
        fits = {
            "duplicate": best[True] >= 0.5,
            "localization": best[True] >= 0.1,
            "wrong_class": best[False] >= 0.5,
            "both": best[False] >= 0.1,
            "background": True,
        }
        assert kind == next(name for name, fit in fits.items() if fit)
    assert len(set(rows["type"])) == 5
