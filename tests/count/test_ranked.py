"""Classes that are counted together get what each would get alone."""

from collections import Counter

import numpy as np
import pytest
from scenes import evaluate_json, inside, pycocotools_evaluation, random_scenes, write

import fpeval
from fpeval.count import ranked
from fpeval.count.uncertainty.cluster_sums import cluster_sums
from fpeval.decide import measuring

CLASSES = 15


def uneven_scenes(seed):
    """One class has no detections, one no labels, one neither, and one fires in few images."""
    labels, results = random_scenes(seed, images=150, classes=CLASSES)
    labels["annotations"] = [a for a in labels["annotations"] if a["category_id"] not in (2, 15)]
    results = [row for row in results if row["category_id"] not in (1, 15)]
    burst = {"category_id": 5, "bbox": [9, 9, 2, 2], "score": 0.95}
    return labels, results + [burst | {"image_id": n // 70} for n in range(200)]


@pytest.mark.parametrize("group_by", ["none", r"im(\d\d?)"])
def test_a_class_has_the_same_figures_and_verdict_among_others(tmp_path, monkeypatch, group_by):
    monkeypatch.setattr(ranked, "_CELLS_IN_CACHE", 500)
    scenes, options = uneven_scenes(0), {"group_by": group_by, "as_is": True, "all_processed": True}

    def document(classes):
        result = evaluate_json(tmp_path, *scenes, classes=classes, **options)
        return inside(result.at(0.55, max_fpr=0.4, max_fppi=0.5)).over([0.2, 0.8]).to_dict()

    together = document([f"c{n}" for n in np.random.default_rng(0).permutation(CLASSES)])
    alone = {name: document(name) for name in together["classes"]}
    for name, point in together["classes"].items():
        own = alone[name]["classes"][name]
        assert point.pop("summary") == pytest.approx(own.pop("summary"), abs=1e-14)
        assert point == own
    assert len({point["passed"] for point in together["classes"].values()}) == 2
    pending = sum(each["review"]["pending"] for each in alone.values())
    assert together["review"]["pending"] == pending > 0


def test_ap_of_many_classes_equals_pycocotools(tmp_path):
    labels, results = uneven_scenes(1)
    result = evaluate_json(tmp_path, labels, results, as_is=True, classes=range(CLASSES))
    expected = pycocotools_evaluation(labels, results).eval["precision"][0].mean(axis=0).ravel()
    found = [result.summary(cls)["ap"] for cls in range(CLASSES)]
    assert np.nan_to_num(found, nan=-1) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("group_by", ["none", r"im(\d\d?)"])
@pytest.mark.parametrize("metric", ["fpr", "tpr", "fppi", "recall"])
def test_the_sums_under_a_bound_equal_a_plain_loop(tmp_path, group_by, metric):
    options = {"group_by": group_by, "as_is": True, "classes": range(CLASSES)}
    stack = inside(evaluate_json(tmp_path, *uneven_scenes(2), **options)).by_class
    kept, group = stack.kept([0.99, 0.85, 0.3]), stack.groups.of_image
    share = cluster_sums(stack, metric, kept)
    for (cls, place), prefix in np.ndenumerate(kept):
        ranked = stack.each[cls]
        objects = ranked.label_image[ranked.label_ordinary].tolist()
        images = {
            "fppi": range(150),
            "fpr": set(range(150)) - set(ranked.label_image),
            "tpr": set(objects),
            "recall": objects,
        }[metric]
        false, hits = (ranked.image[ranked.status == status] for status in (0, 1))
        events = {
            "fppi": false[: np.sum(ranked.status[:prefix] == 0)],
            "recall": hits[: np.sum(ranked.status[:prefix] == 1)],
        }.get(metric, set(images) & set(ranked.image[:prefix]))
        x, n = (np.bincount(group[list(own)], minlength=150) for own in (events, images))
        for name, expected in {"x": x, "n": n, "xx": x * x, "xn": x * n, "nn": n * n}.items():
            assert np.broadcast_to(getattr(share, name), kept.shape)[cls, place] == expected.sum()
        if metric == "fppi":
            seen = Counter(group[events])
            for image in false[len(events) :]:
                if len(seen) < (5 if group_by == "none" else 12):
                    seen[group[image]] += 1
            assert share.burst[cls, place] == 2 * max(seen.values(), default=1) - 1


def test_a_comparison_does_not_hang_on_how_its_classes_are_stacked(tmp_path, monkeypatch):
    labels, results = uneven_scenes(3)
    files = [
        write(tmp_path / f"{n}.json", each)
        for n, each in enumerate([labels, results, results[::2]])
    ]

    def rows():
        options = {"as_is": True, "classes": range(CLASSES), "floor": 0, "resamples": 100}
        found = inside(fpeval.compare(*files, **options)).rows
        return np.array([[r.baseline, r.value, *(r.interval or [None] * 2)] for r in found], float)

    together = rows()
    monkeypatch.setattr(measuring, "FIGURES_AT_ONCE", 400)
    np.testing.assert_allclose(rows(), together, atol=1e-12)
