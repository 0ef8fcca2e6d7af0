"""A matched run, read at confs and under thresholds."""

import pytest
from scenes import (
    DIGITS,
    V2,
    refused,
)

import fpeval


@pytest.mark.parametrize("own", [None, {"max_size": 15}])
def test_at_takes_thresholds_with_other_filters(tmp_path, own):
    chosen = fpeval.evaluate(DIGITS, V2, classes="9", filters={"min_size": 20}).choose(max_fpr=0.05)
    fpeval.save(chosen, tmp_path)
    stored = fpeval.Thresholds.load(tmp_path / "thresholds.yaml")
    reading = fpeval.evaluate(DIGITS, V2, classes="9", filters=own).at(stored, max_fpr=0.05)
    assert (reading.passed, reading.points["9"].boxes) == (True, chosen.points["9"].boxes)


def test_a_conf_for_each_class_is_a_dict():
    result = fpeval.evaluate(DIGITS, V2, classes="9")
    assert result.at({"9": 0.5}).point("9") == result.at(0.5).point("9")


def test_a_class_has_one_conf():
    with refused("for each class once"):
        fpeval.evaluate(DIGITS, V2, classes=9).at({"9": 0.4, 9: 0.9})
