"""Pieces of messages: lists, counts and commands to paste."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Sequence


def command_line(words: Iterable[object]) -> str:
    """Quoted so that POSIX shells, PowerShell and cmd all read it alike, where any quoting can."""
    return " ".join(_quoted(str(word)) for word in words)


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w=./:+-]+", word):
        return word
    # These stay special between double quotes, the only ones that cmd knows.
    return shlex.quote(word) if re.search(r'[$`"!]|\\\\|\\$', word) else f'"{word}"'


def some(items: Iterable[object], shown: int = 3) -> str:
    """The first few items, for a message."""
    listed: Sequence[object] = list(items)
    rest = f" and {len(listed) - shown:,} more" if len(listed) > shown else ""
    return ", ".join(str(item) for item in listed[:shown]) + rest


def counted(count: int, noun: str) -> str:
    """`count` with its noun in the right number: "1 image", "2 boxes"."""
    ending = "" if count == 1 else "es" if noun.endswith(("x", "s")) else "s"
    return f"{count:,} {noun}{ending}"
