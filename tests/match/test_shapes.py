"""Masks and oriented boxes."""

import numpy as np
import pytest
from scenes import (
    assert_same_verdicts,
    boxes,
    evaluate_json,
    random_scenes,
    write,
)

import fpeval


def test_masks_equal_pycocotools(tmp_path):
    from pycocotools import mask

    labels, results = random_scenes(seed=4, classes=1)
    rng = np.random.default_rng(0)
    for row in labels["annotations"] + results:
        x, y, w, h = np.array(row.pop("bbox")) + np.array([0, 0, 2, 2])
        row["segmentation"] = [np.array([x, y, x + w, y, x + w * rng.random(), y + h]).tolist()]
    for row in results:
        runs = mask.frPyObjects(row["segmentation"], 12, 12)[0]
        row["segmentation"] = runs | {"counts": runs["counts"].decode()}
    result = evaluate_json(tmp_path, labels, results, match="mask")
    assert_same_verdicts(result, labels, results, 0.5, "segm")


@pytest.mark.parametrize(
    ("match", "expected"), [("box", (1, 0, 0)), ("obb", (0, 1, 1)), ("mask", (0, 1, 1))]
)
def test_crossed_bars_match_only_as_boxes(tmp_path, match, expected):
    write(tmp_path / "labels/a.txt", "0 0.1 0.2 0.2 0.1 0.9 0.8 0.8 0.9")
    write(tmp_path / "pred/a.txt", "0 0.8 0.1 0.9 0.2 0.2 0.9 0.1 0.8 0.9")
    result = fpeval.evaluate(
        tmp_path / "labels", tmp_path / "pred", match=match, image_size=(100, 100)
    )
    assert boxes(result.at().point()) == expected


@pytest.mark.parametrize(("iou", "tp"), [(0.70, 1), (0.71, 0)])
def test_a_square_turned_45_degrees_overlaps_by_one_over_root_two(tmp_path, iou, tp):
    far, near = 0.5 + 0.2 * 2**0.5, 0.5 - 0.2 * 2**0.5
    write(tmp_path / "labels/a.txt", "0 0.3 0.3 0.7 0.3 0.7 0.7 0.3 0.7")
    write(tmp_path / "pred/a.txt", f"0 0.5 {near} {far} 0.5 0.5 {far} {near} 0.5 0.9")
    options = {"match": "obb", "match_iou": iou, "image_size": (200, 100)}
    assert (
        fpeval.evaluate(tmp_path / "labels", tmp_path / "pred", **options)
        .at()
        .point()["boxes"]["tp"]
        == tp
    )
