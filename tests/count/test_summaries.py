"""One-number summaries of the curves."""

import re

import numpy as np
import pytest
from scenes import (
    DIGITS,
    V2,
    F,
    G,
    evaluate_json,
    in_memory,
    pycocotools_evaluation,
    random_scenes,
    write,
)

import fpeval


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


def test_olrp_by_hand():
    """At 0.8 a hit of IoU 0.75 leaves (0.5 + 0 + 1) / 2. The perfect hit at 0.5 brings two ties."""
    labels = [[(0, G)], [(0, G)], []]
    found = [[(0, (10, 10, 30, 25), 0.8)], [(0, G, 0.5)], [(0, F, 0.5), (0, G, 0.5), (1, F, 0.9)]]
    reading = in_memory(labels, found).at()
    assert [point.summary.olrp for point in reading.points.values()] == [0.625, None, 0.625]


@pytest.mark.parametrize(("seed", "iou"), [(0, 0.5), (1, 0.3), (2, 0.75)])
def test_olrp_equals_the_definition_on_pycocotools_matches(tmp_path, seed, iou):
    labels, results = random_scenes(seed)
    result = evaluate_json(tmp_path, labels, results, match_iou=iou, as_is=True)
    evaluation = pycocotools_evaluation(labels, results, [iou])
    expected = []
    for category in (1, 2, 3):
        objects, rows = 0, []
        for scene in (s for s in evaluation.evalImgs if s and s["category_id"] == category):
            objects += int((scene["gtIgnore"] == 0).sum())
            ious = evaluation.ious[scene["image_id"], category]
            ids = [label["id"] for label in evaluation._gts[scene["image_id"], category]]
            for n, (score, label) in enumerate(
                zip(scene["dtScores"], scene["dtMatches"][0], strict=True)
            ):
                if not scene["dtIgnore"][0][n]:
                    rows.append((score, ious[n, ids.index(label)] if label else None))
        errors = [1]
        for conf in {score for score, _ in rows}:
            kept = [overlap for score, overlap in rows if score >= conf]
            hits = [overlap for overlap in kept if overlap is not None]
            wrong = len(kept) - len(hits) + objects - len(hits)
            errors.append((sum((1 - o) / (1 - iou) for o in hits) + wrong) / (len(hits) + wrong))
        expected.append(min(errors))
    ours = [result.summary(name)["olrp"] for name in (*result.names, None)]
    assert min(expected) < 1
    assert ours == pytest.approx([*expected, np.mean(expected)])


def test_olrp_is_on_the_page_and_is_null_without_boxes(tmp_path):
    reading = fpeval.evaluate(DIGITS, V2, classes="9").at()
    fpeval.save(reading, tmp_path)
    cell = re.search(r'data-label="oLRP"[^>]*>([^<]*)', (tmp_path / "report.html").read_text())
    assert cell[1] == f"{reading.points['9'].summary.olrp:.3f}"
    truth = write(tmp_path / "truth.csv", "image,class\na.jpg,crack\nb.jpg,")
    scores = write(tmp_path / "scores.csv", "image,class,score\na.jpg,crack,0.9\nb.jpg,crack,0.4")
    assert fpeval.evaluate(truth, scores).at(0.5).point()["summary"]["olrp"] is None
