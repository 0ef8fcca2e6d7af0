"""Our own YAML files, as users type them."""

import re

import pytest
from scenes import (
    DIGITS,
    V2,
    refused,
    write,
)

import fpeval

ZONE = "{polygon: [[0, 0], [1, 0], [1, 1], [0, 1]], camera: %s}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("min_size: 3\nmin_size: 30", "line 2: .*min_size.* twice"),
        ("zones: [%s]" % (ZONE % '"null"'), "camera 'null'"),
        ("min-size: 3", "unknown key `min-size`.*min_size, max_size"),
    ],
)
def test_a_filters_file_is_not_misread(tmp_path, text, message):
    with refused(message):
        fpeval.evaluate(DIGITS, V2, filters=write(tmp_path / "f.yaml", text))


def test_numbers_and_booleans_are_read_as_yaml_spells_them(tmp_path):
    typed = write(tmp_path / "f.yaml", "suppress: {iou: .3, across_classes: yes}")
    meant = {"suppress": {"iou": 0.3, "across_classes": True}}
    first, second = (fpeval.evaluate(DIGITS, V2, filters=f).at().to_dict() for f in (typed, meant))
    assert first == second


@pytest.mark.parametrize(
    ("text", "message"),
    [("conf: 0.3\nconf: 0.4", "`conf` is given twice"), ("max-fpr: 0.1\nmax_fpr: 0.2", "`max-fpr` is given twice"), ("confs_: 1", "The keys are .*match-iou"), ('class: "null"', "no class 'null'")],
)  # fmt: skip
def test_a_config_file_is_not_misread(tmp_path, run, text, message):
    outcome = run("evaluate", DIGITS, V2, "--config", write(tmp_path / "c.yaml", text))
    assert outcome.status == 2
    assert re.search(message, outcome.err)


def test_names_that_yaml_would_take_for_other_things_stay_names(tmp_path):
    text = "format_version: 2\nclasses: {no: {conf: .5}, 010: {conf: 5e-1}}\nfilters: {zones: [%s]}"
    thresholds = fpeval.Thresholds.load(write(tmp_path / "t.yaml", text % (ZONE % "off")))
    assert (thresholds.confs, thresholds.filters.cameras) == ({"no": 0.5, "010": 0.5}, {"off"})
    zone = fpeval.Zone(((0, 0), (1, 0), (1, 1)), camera="null")
    built = fpeval.Thresholds(classes={"~": 0.5}, filters=fpeval.Filters(zones=(zone,)))
    again = fpeval.Thresholds.load(write(tmp_path / "t.yaml", built.to_yaml()))
    assert (again.classes, again.filters) == (built.classes, built.filters)
