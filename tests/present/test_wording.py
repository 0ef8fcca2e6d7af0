"""Every note has words, which fit its facts and are spelled for their reader."""

import ast
import re
from string import Formatter
from typing import get_args

import pytest
from scenes import ROOT

from fpeval.core.notes import Code, Note
from fpeval.present.spelling import as_command_line, as_flags
from fpeval.present.wording import TEMPLATES


def fields_of(template):
    parsed = [(name, spec) for _, name, spec, _ in Formatter().parse(template) if name]
    return {name for name, _ in parsed}.union(*(fields_of(spec) for _, spec in parsed))


def notes_in_the_source():
    """Each code that is written out in a call, with the names of its facts."""
    for path in sorted((ROOT / "src").rglob("*.py")):
        for call in ast.walk(ast.parse(path.read_text())):
            if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "Note":
                constants = (n for n in ast.walk(call.args[0]) if isinstance(n, ast.Constant))
                for code in constants:
                    if isinstance(code.value, str):
                        yield code.value, {keyword.arg for keyword in call.keywords}


def test_each_code_has_words_and_is_used():
    assert set(TEMPLATES) == set(get_args(Code))
    others = (
        path for path in (ROOT / "src").rglob("*.py") if path.stem not in ("notes", "wording")
    )
    source = "".join(path.read_text() for path in others)
    assert [code for code in TEMPLATES if f'"{code}"' not in source] == []


def test_each_note_is_given_the_facts_that_its_words_need():
    calls = list(notes_in_the_source())
    assert len(calls) > 100
    assert [code for code, facts in calls if fields_of(TEMPLATES[code]) != facts] == []


@pytest.mark.parametrize("code", TEMPLATES)
def test_no_words_suit_only_one_reader(code):
    assert not re.search(r"--[a-z]", TEMPLATES[code])
    assert not re.search(r"`\w+=", as_flags(TEMPLATES[code]))


def test_options_are_spelled_for_their_reader_and_a_users_names_are_left_alone():
    note = Note("review_absent", file="`split='a'`.csv")
    assert "chosen with `review='`split='a'`.csv'`," in str(note)
    with as_command_line():
        assert "chosen with --review `split='a'`.csv," in str(note)
