"""Commands to paste."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable


def command_line(words: Iterable[object]) -> str:
    """Quoted so that POSIX shells, PowerShell and cmd all read it alike, where any quoting can."""
    return " ".join(_quoted(str(word)) for word in words)


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w=./:+-]+", word):
        return word
    # These stay special between double quotes, the only ones that cmd knows.
    return shlex.quote(word) if re.search(r'[$`"!]|\\\\|\\$', word) else f'"{word}"'
