"""The sentence that users act on."""

import re

import pytest
from scenes import (
    DIGITS,
    V2,
    notes_of,
    write,
)

import fpeval


def test_no_groups_is_no_claim_on_new_groups(run):
    said = run("sweep", DIGITS, V2, "--class", 9, "--max-fpr", 0.05, "--group-by", "none").out
    assert "holds on new images with" in said


def test_the_terminal_is_not_the_page(tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Open report.html" in " ".join(run("evaluate", DIGITS, V2, "--out", ".").out.split())


@pytest.mark.parametrize("scope", ["each", "total"])
def test_a_pass_by_other_weights_says_so_with_both_recalls(project, run, scope):
    import torch

    # The labels are the model's own top boxes, so that it has a recall to lose.
    boxes = fpeval.evaluate("empty-scenes", "best.pt", all_negative=True).at(0.25).false_positives()
    rows = zip(*(boxes[key] for key in ("image", "class", "x1", "y1", "x2", "y2")), strict=True)
    lines = [",".join(map(str, row)) for row in rows]
    truth = write("empty-scenes/truth.csv", "\n".join(["image,class,xmin,ymin,xmax,ymax", *lines]))
    budget = "--max-fppi", 500, "--scope", scope
    assert run("sweep", truth, "best.pt", *budget, "--out", "ship").status == 0

    checkpoint = torch.load("best.pt", weights_only=False)
    for branch in checkpoint["model"].model[-1].cv3:
        branch[-1].bias.data -= 10
    torch.save(checkpoint, "new.pt")
    gate = "--thresholds", "ship/thresholds.yaml", *budget
    assert "other weights" not in run("evaluate", truth, "best.pt", *gate).out
    other = run("evaluate", truth, "new.pt", *gate)
    headline = " ".join(other.out.split("\n\n")[1].split())
    now = fpeval.evaluate(truth, "new.pt", thresholds="ship/thresholds.yaml").at()
    facts = notes_of(now)["other_weights"]["recalls"].facts
    assert facts["now"] < facts["recorded"] == 1
    assert re.match(
        r"(PASS|FAIL).* other weights than these. The recall of .* recorded 100%", headline
    )
