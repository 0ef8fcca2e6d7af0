"""Overlaps and suppression, in bounded memory."""

import subprocess
import sys

import pytest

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
