import numpy as np
import pytest
from scenes import DIGITS, V2, F, G, in_memory, inside, on_images
from sklearn.calibration import calibration_curve

import fpeval


def test_confusion_sizes_and_review_list_by_hand():
    labels = [[(0, G), (1, F)], [(1, (0, 0, 99, 99))]]
    found = [
        [(0, G, 0.9), (0, G, 0.8), (0, F, 0.7)],
        [(0, (200, 200, 240, 240), 0.6), (1, (300, 0, 305, 5), 0.3)],
    ]
    causes = in_memory(labels, found).at().causes()
    assert {(c["predicted"], c["actual"]): c["count"] for c in causes["confusion"]} == {
        ("smoke", "smoke"): 1, ("smoke", None): 2, ("smoke", "fire"): 1, ("fire", None): 1, (None, "fire"): 1,
    }  # fmt: skip
    assert [(row["fp"], row["labels"], row["recall"]) for row in causes["by_size"]] == [
        (3, 2, 0.5),
        (1, 0, None),
        (0, 1, 0),
    ]
    assert [(row["image"], row["score"], row["x1"]) for row in causes["likely_missing_labels"]] == [
        ("1", 0.6, 200)
    ]


def test_calibration_equals_scikit_learn():
    rng = np.random.default_rng(0)
    scores = rng.random(500).astype(np.float32)
    right = rng.random(500) < scores**2
    result = in_memory(
        [[(0, G)] * int(hit) for hit in right], [[(0, G, score)] for score in scores]
    )
    calibration = result.at().causes()["calibration"]
    precision, mean = calibration_curve(right, scores, n_bins=10)
    assert [row["precision"] for row in calibration["bins"]] == pytest.approx(precision)
    assert calibration["error"] == pytest.approx(
        np.average(abs(precision - mean), weights=np.histogram(scores, 10, (0, 1))[0])
    )


def test_a_repeat_offender_with_what_masking_would_do():
    rng, spot = np.random.default_rng(0), np.array([64, 64, 96, 96])
    data = {f"cam{camera}/{frame}.jpg": [] for camera in (1, 2) for frame in range(40)}
    pred = {f"cam1/{frame}.jpg": [(*spot + rng.normal(size=4), 0.8, 0)] for frame in range(21)}
    pred["cam1/0.jpg"].append((*G, 0.8, 0))
    pred["cam2/0.jpg"] = [(*spot, 0.8, 0)]
    data["cam1/20.jpg"] = [(*spot, 0)]
    (offender,) = fpeval.evaluate(data, pred, group_by="folder").at().causes()["repeat_offenders"]
    counts = (
        "frames",
        "of_frames",
        "false_positives_saved",
        "false_alarms_saved",
        "true_positives_lost",
    )
    assert (offender["camera"], *(offender[key] for key in counts)) == ("cam1", 20, 40, 20, 19, 1)


def test_slices_equal_evaluating_each_alone():
    result = fpeval.evaluate(DIGITS, V2, classes="9", metadata=DIGITS.with_name("cameras.csv"))
    slices = result.at().causes()["slices"]["camera"]
    assert sorted(row["value"] for row in slices) == ["day", "dusk", "night"]
    for row in slices:
        alone = (
            on_images(result, np.array(inside(result).run.facts["camera"]) == row["value"])
            .at()
            .point()
        )
        assert (row["fp"], row["fppi_interval"]) == (
            alone["boxes"]["fp"],
            alone["boxes"]["fppi_interval"],
        )
        assert (row["fpr"], row["fpr_interval"]) == (
            alone["images"]["fpr"],
            alone["images"]["fpr_interval"],
        )
