import numpy as np
import pytest
from scenes import (
    DIGITS,
    V2,
    F,
    G,
    alarms,
    boxes,
    evaluate_json,
    in_memory,
    inside,
    random_scenes,
)
from scipy import stats
from sklearn import metrics

import fpeval


def test_predictions_on_background_images_count():
    point = in_memory([[(0, G)], []], [[(0, G, 0.8)], [(0, G, 0.9)]]).at().point("smoke")
    assert (point["boxes"]["precision"], point["boxes"]["fppi"]) == (0.5, 0.5)
    assert (point["images"]["fpr"], point["summary"]["ap"]) == (1, 0.5)


def test_a_class_with_no_labels_has_false_positives_but_no_recall():
    reading = in_memory([[(0, G)]], [[(0, G, 0.9), (1, F, 0.8)]]).at()
    fire, pooled = reading.point("fire"), reading.point()
    assert (fire["boxes"]["fp"], fire["images"]["fpr"]) == (1, 1)
    assert (
        fire["boxes"]["recall"] is fire["boxes"]["recall_interval"] is fire["summary"]["ap"] is None
    )
    assert (pooled["boxes"]["precision"], pooled["summary"]["ap"]) == (0.5, 1)


def test_a_detector_that_finds_nothing():
    result = in_memory([[(0, G)], []], [[], []])
    point = result.at().to_dict()["overall"]
    assert (boxes(point), point["boxes"]["recall"], point["boxes"]["precision"]) == (
        (0, 0, 1),
        0,
        None,
    )
    assert point["summary"] == {"ap": 0, "roc_auc": 0.5, "lamr": 1, "froc": 0, "olrp": 1}
    assert len(result.curve()["score"]) == 0


def test_an_image_with_only_a_crowd_is_excluded():
    data = {"images": [0, 1], "image": [0], "boxes": [(0, 0, 99, 99)], "class": [0], "crowd": [1]}
    point = fpeval.evaluate(data, [[(*G, 0.9, 0)], []]).at().point()
    assert (alarms(point), point["images"]["excluded"], point["boxes"]["ignored"]) == (
        (0, 0, 1, 0),
        1,
        1,
    )


def test_overall_covers_only_the_target_classes():
    labels, found = (
        [[(0, G)], [(1, G)], [(2, G)], []],
        [[], [(0, F, 0.9)], [(1, F, 0.9)], [(2, F, 0.9)]],
    )
    result = in_memory(labels, found, names=["a", "b", "c"], classes=["b", "a"])
    document = result.at().to_dict()
    assert list(document["classes"]) == ["b", "a"]
    assert (boxes(document["overall"]), alarms(document["overall"])) == ((0, 2, 2), (1, 1, 1, 1))


@pytest.mark.parametrize("seed", range(4))
def test_image_level_equals_scikit_learn(tmp_path, seed):
    labels, results = random_scenes(seed)
    labels["annotations"] = [row | {"iscrowd": 0} for row in labels["annotations"]]
    result = evaluate_json(tmp_path, labels, results)
    truth, top = np.zeros(60, bool), np.zeros(60)
    truth[[row["image_id"] for row in labels["annotations"] if row["category_id"] == 1]] = True
    for row in results:
        if row["category_id"] == 1:
            top[row["image_id"]] = max(top[row["image_id"]], row["score"])

    assert result.summary("c0")["roc_auc"] == pytest.approx(metrics.roc_auc_score(truth, top))
    curve = result.curve("c0")
    fpr, tpr, _ = metrics.roc_curve(truth, top, drop_intermediate=False)
    assert {(0, 0), (1, 1), *zip(curve["fpr"], curve["tpr"], strict=True)} == set(
        zip(fpr, tpr, strict=True)
    )
    images, alarm = result.at(0.65).point("c0")["images"], top > 0.65
    ppv, npv = (metrics.precision_score(truth, alarm, pos_label=side) for side in (True, False))
    tpr, tnr = (metrics.recall_score(truth, alarm, pos_label=side) for side in (True, False))
    expected = {
        "tpr": tpr, "tnr": tnr, "fpr": 1 - tnr, "fnr": 1 - tpr, "ppv": ppv, "npv": npv,
        "fdr": 1 - ppv, "for": 1 - npv, "markedness": ppv + npv - 1,
        "accuracy": metrics.accuracy_score(truth, alarm), "f1": metrics.f1_score(truth, alarm),
        "mcc": metrics.matthews_corrcoef(truth, alarm),
        "youden": metrics.balanced_accuracy_score(truth, alarm, adjusted=True),
    }  # fmt: skip
    assert {key: images[key] for key in expected} == pytest.approx(expected)


def test_each_row_of_a_curve_is_what_its_conf_gives():
    result = fpeval.evaluate(DIGITS, V2)
    curve = result.curves()["9"]
    assert (np.diff(curve["score"]) < 0).all()
    assert curve["conf"].min() >= inside(result).floor.conf
    points = inside(result).metrics("9", [float(repr(conf)) for conf in curve["conf"].tolist()])
    assert [(p.boxes.tp, p.boxes.fp, p.boxes.fn, p.images.fp) for p in points] == list(
        zip(*(curve[k] for k in ("tp", "fp", "fn", "image_fp")), strict=True)
    )


@pytest.mark.parametrize(("false", "negatives"), [(0, 59), (1, 10), (10, 106), (20, 1000), (7, 7)])
def test_intervals_are_exact_for_independent_single_events(false, negatives):
    found = [[(0, F, 0.9)]] * false + [[]] * (negatives - false)
    point = in_memory([[]] * negatives, found).at().point()
    assert point["images"]["fpr_interval"] == pytest.approx(
        stats.binomtest(false, negatives).proportion_ci()
    )
    poisson = [
        stats.chi2.ppf(0.025, 2 * false) if false else 0,
        stats.chi2.ppf(0.975, 2 * false + 2),
    ]
    assert point["boxes"]["fppi_interval"] == pytest.approx(np.array(poisson) / 2 / negatives)


def test_copies_of_an_image_add_no_evidence_once_grouped():
    def interval(copies, **options):
        names = [f"{photo}_jpg.rf.{copy:032x}.jpg" for photo in range(40) for copy in range(copies)]
        found = {name: [(*F, 0.9, 0)] for name in names[: 4 * copies]}
        return (
            fpeval.evaluate({n: [] for n in names}, found, **options)
            .at()
            .point()["images"]["fpr_interval"]
        )

    assert interval(3) == pytest.approx(interval(1))
    assert interval(3, group_by="none") == pytest.approx(stats.binomtest(12, 120).proportion_ci())


def test_false_alarms_a_day_scale_the_fpr():
    images = (
        in_memory([[]] * 50, [[(0, F, 0.9)]] + [[]] * 49, negatives_per_day=1000)
        .at()
        .point()["images"]
    )
    assert images["false_alarms_per_day"] == 20
    assert images["false_alarms_per_day_interval"] == pytest.approx(
        1000 * np.array(images["fpr_interval"])
    )
