"""Filters have no guarantee on the images that suggested them."""

import re

from scenes import (
    distinct_dataset,
    specks,
    write,
)


def suggested(tmp_path, run, data, pred, *flags):
    """The filters that the report suggests, saved as it says."""
    import html

    run("evaluate", data, pred, "--out", tmp_path / "first", *flags)
    page = (tmp_path / "first/report.html").read_text()
    lines = re.search(r'<pre class="command">(.*?)</pre>', page, re.DOTALL)[1]
    return write(tmp_path / "filters.yaml", html.unescape(lines))


def test_a_suggested_filter_has_no_guarantee_though_an_image_is_also_in_train(tmp_path, run):
    _, pred = specks(tmp_path, [f"im{n}" for n in range(160)])
    data = distinct_dataset(tmp_path, {"copy": []}, split="train")
    filters = suggested(tmp_path, run, data, pred, "--max-fpr", 0.1)
    assert run("sweep", data, pred, "--max-fpr", 0.1, "--filters", filters).status == 1


def test_a_suggested_filter_has_no_guarantee_on_a_subset(tmp_path, run):
    stems = [f"im{n}" for n in range(160)]
    filters = suggested(tmp_path, run, *specks(tmp_path / "all", stems))
    part = specks(tmp_path / "part", stems[:100])
    assert run("sweep", *part, "--max-fpr", 0.1, "--filters", filters).status == 1
