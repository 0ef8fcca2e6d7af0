"""Blocks on a terminal, in at most 100 columns."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from dataclasses import replace

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fpeval.present.blocks import MOST_CLASSES, Block, Sheet, printable
from fpeval.present.spelling import either

WIDTH = 100
_STYLES = {
    "answer": "bold",
    "quiet": "dim",
    "good": "bold green",
    "bad": "bold red",
    "caveat": "yellow",
    "command": "cyan",
}


def to_terminal(blocks: Iterable[Block], *, plain: bool = False) -> str:
    console = Console(
        file=sys.stdout,
        color_system=None if plain else "auto",
        force_jupyter=False,
        width=WIDTH,
        highlight=False,
        markup=False,
        emoji=False,
    )
    with console.capture() as captured:
        for number, block in enumerate(filter(None, blocks)):
            if number:
                console.line()
            if isinstance(block, Sheet):
                console.print(
                    Text(printable(block.title), "bold"), _table(shown := _shortened(block))
                )
                if rest := len(block.rows) - len(shown.rows):
                    see = either(
                        command_line="one with --class NAME, or all with --out DIR or --json",
                        python="one with `classes=`, or all with `to_dict()`",
                    )
                    console.print(Text(f"{rest:,} more rows. See {see}.", "dim"))
                continue
            for line in block:
                text = Text(printable(line.text), _STYLES.get(line.tone, ""))
                console.print(text, soft_wrap=line.tone == "command")
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _shortened(sheet: Sheet) -> Sheet:
    """The last row stays, as it is often for all classes together."""
    if not sheet.by_class or len(sheet.rows) <= MOST_CLASSES + 1:
        return sheet
    return replace(sheet, rows=[*sheet.rows[:MOST_CLASSES], sheet.rows[-1]])


def _table(sheet: Sheet) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        header_style="dim",
    )
    for place, header in enumerate(sheet.headers):
        text = place < sheet.text_columns
        table.add_column(
            Text(header),
            justify="left" if text else "right",
            overflow="fold",
            max_width=max(24, WIDTH - 14 * len(sheet.headers)) if text else None,
        )
    for row in sheet.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table
