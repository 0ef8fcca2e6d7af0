"""Our own YAML files, as users type them."""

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
