"""Each reader is shown options as they type them."""

import re

from scenes import (
    DIGITS,
    ROOT,
    V2,
    noise,
    refused,
    text_run,
)

import fpeval


def test_python_is_shown_no_flag():
    result = fpeval.evaluate(DIGITS, V2, device="0")
    for shown in (result.sweep(), result.choose(max_fpr=0.001), result.choose(max_fppi=0.1)):
        assert not re.findall(r"--[a-z]+", repr(shown) + str(shown.to_dict()))


def test_the_command_line_is_shown_no_keyword(tmp_path, run):
    for n in range(200):
        noise(tmp_path / f"quiet/q{n}.jpg", n)
    added = "--negatives", tmp_path / "quiet", "--negatives-pred", text_run(tmp_path / "none", {})
    outcome = run("evaluate", DIGITS, V2, *added)
    assert "--negatives-pred has no prediction" in outcome.err


def test_errors_name_keywords_in_python_and_flags_on_the_command_line(run):
    other = V2.with_name("predict-test")
    with refused("Pass `split='test'`, or `split='val'`"):
        fpeval.evaluate(DIGITS, other)
    assert "Pass --split test, or --split val" in run("evaluate", DIGITS, other).err
    assert "add --all-negative." in run("evaluate", ROOT / "docs", V2).err


def test_no_error_of_the_library_is_written_with_a_flag():
    import ast

    for path in (ROOT / "src/fpeval").rglob("*.py"):
        calls = [
            node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)
        ]
        raised = [
            ast.unparse(call)
            for call in calls
            if getattr(call.func, "id", "") in ("InputError", "refuse")
        ]
        assert path.parent.name == "cli" or not re.findall(r"--[a-z]+", " ".join(raised)), path
