"""The sentence that users act on."""

from scenes import (
    DIGITS,
    V2,
)


def test_no_groups_is_no_claim_on_new_groups(run):
    said = run("sweep", DIGITS, V2, "--class", 9, "--max-fpr", 0.05, "--group-by", "none").out
    assert "holds on new images with" in said


def test_the_terminal_is_not_the_page(tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Open report.html" in " ".join(run("evaluate", DIGITS, V2, "--out", ".").out.split())
