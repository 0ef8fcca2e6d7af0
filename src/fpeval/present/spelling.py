"""Options as their reader types them: flags on the command line, and keywords in Python."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from fpeval.core.options import EVERY_OPTION, flag_of

_on_command_line = ContextVar("on_command_line", default=False)
_KEYWORD = re.compile(r"`(\w+)=([^`]*)`")
# What the command line does, as Python does it.
_IN_PYTHON = {"`fpeval sweep`": "`Result.choose`"}


@contextmanager
def as_command_line() -> Iterator[None]:
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def spelled(text: str) -> str:
    """`text` has options such as `split='test'`. It must hold no name of the user's."""
    if _on_command_line.get():
        return as_flags(text)
    for command, call in _IN_PYTHON.items():
        text = text.replace(command, call)
    return text


def option(keyword: str) -> str:
    return spelled(f"`{keyword}=`")


def either(*, command_line: str, python: str) -> str:
    """For what the two do in different ways."""
    return command_line if _on_command_line.get() else python


def as_flags(text: str) -> str:
    """`split='test'` as --split test, and `all_negative=True` as --all-negative."""
    return _KEYWORD.sub(_as_flag, text)


def _as_flag(found: re.Match[str]) -> str:
    name, value = found.groups()
    if name not in EVERY_OPTION:
        return found[0]
    if value.startswith("'"):
        value = value[1:-1].replace("\\\\", "\\")
    elif value == "True":
        value = ""
    else:
        value = value.strip("()").replace(", ", "x")
    return f"{flag_of(name, EVERY_OPTION[name])} {value}".strip()
