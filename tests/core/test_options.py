"""One table gives the keywords, the flags, the config keys, the help and the checks."""

import inspect
import pydoc
import shutil

import numpy as np
import pytest
from mypy import api as mypy
from scenes import (
    DIGITS,
    V2,
    overall,
    refused,
    write,
)

import fpeval
from fpeval.cli.commands import cli

FUNCTIONS = {
    "evaluate": [fpeval.evaluate, fpeval.Result.at],
    "compare": [fpeval.compare],
    "video": [fpeval.video],
    "predict": [fpeval.predict],
    "mine": [fpeval.mine],
}


def keywords_of(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name for each in parameters if each.kind == each.KEYWORD_ONLY}


@pytest.mark.parametrize("command", FUNCTIONS)
def test_each_keyword_is_a_flag_and_is_in_help(command):
    flags = {parameter.name for parameter in cli.commands[command].params}
    for function in FUNCTIONS[command]:
        # The command line sets `optional` itself, to the keys of a config file.
        assert keywords_of(function) - flags <= {"optional"}
        assert "scope" in keywords_of(function) or "imgsz" in keywords_of(function)
        shown = pydoc.render_doc(function)
        assert all(f"{keyword} : " in shown for keyword in keywords_of(function))


def test_a_type_checker_knows_each_functions_keywords(tmp_path):
    program = """
import fpeval
fpeval.evaluate("d", "p", match_iou=0.5, classes="9").choose(max_fpr=0.1)
fpeval.evaluate("d", "p", match_iou="high")
fpeval.video("d", "p", group_by="folder")
fpeval.compare("d", "a", "b", resamplez=100)
"""
    printed, _, _ = mypy.run(
        ["--config-file=", "--cache-dir", str(tmp_path), "--follow-imports=silent", "-c", program]
    )
    assert [line.split(":")[1] for line in printed.splitlines() if "error:" in line] == [*"456"]


@pytest.mark.parametrize(
    "option",
    [{"match_iou": "high"}, {"match_iou": [0.5]}, {"image_size": 640}, {"image_size": "640"}, {"imgsz": 0}, {"half": "no"}, {"workers": 1.5}, {"classes": [1.5]}, {"column": "class"}, {"review": 3}, {"match": "polygon"}, {"floor": float("nan")}, {"split": ["val"]}],
    ids=str,
)  # fmt: skip
def test_a_value_of_the_wrong_kind_names_its_keyword(option):
    with refused(f"`{next(iter(option))}=` must be"):
        fpeval.evaluate(DIGITS, V2, **option)


def test_values_may_be_text_numpy_or_none(tmp_path, run):
    expected = overall(DIGITS, V2, classes="9", match_iou=0.75)
    assert overall(DIGITS, V2, classes=np.int8(9), match_iou="0.75", split=None) == expected
    config = write(tmp_path / "c.yaml", "class: 9\nmatch-iou: .75\njson: yes")
    assert (
        run("evaluate", DIGITS, V2, "--config", config).json["overall"]
        == expected
        != overall(DIGITS, V2)
    )


def test_a_size_may_be_written_as_on_the_command_line(tmp_path):
    shutil.copytree(DIGITS.parent / "labels/val", tmp_path / "labels")
    first, second = (
        fpeval.evaluate(tmp_path, V2, image_size=size, drop_unknown=True).at().causes()
        for size in ("640x480", (640, 480))
    )
    assert first == second
