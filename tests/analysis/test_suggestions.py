"""Filters as the report suggests them."""

import numpy as np
from scenes import picture, write

import fpeval


def test_a_suggestion_saves_what_it_says_and_has_no_guarantee_on_its_own_data(tmp_path):
    import html
    import re

    rng, labels, found = np.random.default_rng(0), {}, {}
    for number in range(400):
        name, (x, y) = f"{number:03}.jpg", rng.uniform(0, 60, 2)
        picture(tmp_path / "images" / name)
        labels[name] = [[x, y, x + 30, y + 30, 0]] * (number % 2)
        found[name] = [[*row[:4], rng.uniform(0.5, 1), 0] for row in labels[name]]
        found[name] += [[y, x, y + 5, x + 5, rng.uniform(0.3, 0.9), 0]] * int(rng.random() < 0.2)
    common = {"names": ["smoke"], "floor": 0.1, "group_by": "none"}
    before = fpeval.evaluate(labels, found, **common).at()
    fpeval.save(before, tmp_path / "out")
    page = html.unescape((tmp_path / "out/report.html").read_text())
    (lines,) = re.findall(r"min_size: [^<]*suggested_on: [^<]*", page)
    rules = write(tmp_path / "rules.yaml", lines)
    after = fpeval.evaluate(labels, found, filters=rules, **common)
    assert before.points[None].boxes.fp > 50 and after.at().points[None].boxes.fp == 0
    assert not after.choose(max_fpr=0.05).feasible and not after.at(max_fpr=0.05).passed
    others = [{f"new-{name}": rows for name, rows in side.items()} for side in (labels, found)]
    assert fpeval.evaluate(*others, filters=rules, **common).choose(max_fpr=0.05).feasible
