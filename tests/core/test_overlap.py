"""Overlaps and suppression, in bounded memory."""

import subprocess
import sys

import numpy as np
import pytest

from fpeval.core.overlap import suppressors
from fpeval.core.tables import Boxes

PILE = """
import re, sys, numpy as np, fpeval
rng, count = np.random.default_rng(0), int(sys.argv[1])
pile = np.c_[rng.random((count, 4)) + [10, 10, 60, 60], rng.random(count), np.zeros(count)]
options = {"filters": {"suppress": {"iou": 0.5}}}
if sys.argv[2:]:
    rows = "".join("0,0,{},{},{},{},real\\n".format(*box) for box in pile[:, :4])
    open(sys.argv[2], "w").write("image,class,x1,y1,x2,y2,mark\\n" + rows)
    options = {"review": sys.argv[2]}
found = fpeval.evaluate([[]], [pile], floor=0, **options).at(0).to_dict()["overall"]["boxes"]
print(found["fp"], found["ignored"], int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) // 1024)
"""


@pytest.mark.parametrize(("count", "marks"), [(50_000, False), (50_000, True)])
def test_a_pile_of_boxes_takes_little_memory(tmp_path, count, marks):
    arguments = [str(count), *[tmp_path / "r.csv"] * marks]
    printed = subprocess.check_output([sys.executable, "-c", PILE, *arguments])
    false, ignored, megabytes = map(int, printed.split())
    assert (false, ignored) == ((count - 1, 1) if marks else (1, 0))
    assert megabytes < 500


@pytest.mark.parametrize("pairs_per_block", [1, 40, 1 << 16])
@pytest.mark.parametrize("seed", range(3))
def test_suppression_equals_a_plain_loop(monkeypatch, seed, pairs_per_block):
    from pycocotools.mask import iou

    monkeypatch.setattr("fpeval.core.overlap.PAIRS_PER_BLOCK", pairs_per_block)
    rng = np.random.default_rng(seed)
    ltwh = np.c_[rng.integers(8, size=(200, 2)), rng.integers(2, 8, (200, 2))].astype(float)
    boxes = Boxes(image=rng.integers(2, size=200), cls=rng.integers(2, size=200), ltwh=ltwh)
    scores, limits = rng.integers(5, size=200), np.array([0.25, 0.5])[boxes.cls]
    ious, kept, expected = iou(ltwh, ltwh, [0] * 200), [], list(range(200))
    for row in np.argsort(-scores, kind="stable"):
        rivals = [
            k for k in kept if boxes.image[k] == boxes.image[row] and ious[k, row] > limits[row]
        ]
        if rivals:
            expected[row] = rivals[0]
        else:
            kept.append(row)
    assert 20 < len(kept) < 150
    assert suppressors(boxes, scores, limits, same_class=False).tolist() == expected
