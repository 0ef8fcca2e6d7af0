"""Blocks as Markdown, for a pull-request comment."""

from __future__ import annotations

import re
from collections.abc import Iterable

from fpeval.core.notes import Note
from fpeval.present.blocks import Block, Line, Sheet, printable

# The classes that a terminal shows, and overall.
ROWS_BEFORE_FOLDING = 16


def to_markdown(blocks: Iterable[Block], notes: Iterable[Note]) -> str:
    parts = [
        _table(block) if isinstance(block, Sheet) else "\n\n".join(map(_line, block))
        for block in blocks
    ]
    parts.append("\n".join(f"- {escape(str(note))}" for note in notes))
    return "\n\n".join(filter(None, parts))


def escape(text: str) -> str:
    """Users' names must not become markup, links or mentions."""
    text = printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    text = re.sub(r"([\\`*_\[\]|~#$!])", r"\\\1", text)
    return re.sub(r"(@|:(?=//)|www(?=\.))", "\\1&#8203;", text)


def _line(line: Line) -> str:
    if line.tone == "command":
        return f"    {printable(line.text)}"
    return (
        f"**{escape(line.text)}**" if line.tone in ("answer", "good", "bad") else escape(line.text)
    )


def _table(sheet: Sheet) -> str:
    rule = [":--" if place < sheet.text_columns else "--:" for place in range(len(sheet.headers))]
    rows = [map(escape, sheet.headers), rule, *(map(escape, row) for row in sheet.rows)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    if len(sheet.rows) > ROWS_BEFORE_FOLDING:
        return f"<details><summary>\n\n{escape(sheet.title)}\n</summary>\n\n{table}\n\n</details>"
    return f"**{escape(sheet.title)}**\n\n{table}"
