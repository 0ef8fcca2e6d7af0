"""The truth for video: a table of clip, class, start and end."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fpeval.core.classes import name_key
from fpeval.core.errors import InputError
from fpeval.core.tables import Floats, Images, Ints
from fpeval.core.text import some
from fpeval.read import columns, roles
from fpeval.read.names import NEGATIVE_WORDS
from fpeval.read.table import Table
from fpeval.read.validate import Where, refuse

_CLOCK = re.compile(r"(?:([0-9]+):)?([0-9]+):([0-9]+(?:[.,][0-9]*)?)")


@dataclass(frozen=True)
class Intervals:
    source: str
    clips: Images
    clip: Ints
    names: list[str]
    start: Floats
    end: Floats
    where: Where


def read_intervals(path: Path, named: roles.Named) -> Intervals:
    table = roles.read_with_roles(path, named, truth=True)
    clip = table.need("clip", roles.ROLES["clip"])
    start, end = (
        roles.sole(table, role, roles.ROLES[role]) or table.need(role, roles.ROLES[role])
        for role in ("start", "end")
    )
    cls = roles.class_column(table, None, truth=True) or table.need("class", roles.CLASS)
    if idle := [role for role, _ in named if roles.role_of(role) not in table.chosen]:
        raise InputError(f"`column=` cannot apply: {path} has no such column for {some(idle)}.")
    table = table.filled(clip)
    # A row with only its clip says that nothing happens there.
    nothing = table.in_each_row(cls, lambda text: name_key(text) in NEGATIVE_WORDS)
    table = table.without(nothing & table.in_each_row(start, lambda text: not text))
    starts = seconds(table, start)
    ends = seconds(table, end)
    refuse(~np.isfinite(starts + ends), table.where, "the start or the end is missing.")
    refuse((starts < 0) | (ends < starts), table.where, "times must be 0 <= start <= end.")
    rows, clips = columns.read_images(table, clip)
    return Intervals(str(path), clips, rows, table.texts(cls), starts, ends, table.where)


def seconds(table: Table, key: str) -> Floats:
    """Seconds, or clock times such as 1:02:03.5 and 02:03."""
    clocks = [_CLOCK.fullmatch(text) for text in table.texts(key)]
    timed = np.array([clock is not None for clock in clocks], bool)
    values = np.empty(len(table))
    values[~timed] = table.without(timed).numbers(key)
    values[timed] = [
        3600 * float(clock[1] or 0) + 60 * float(clock[2]) + float(clock[3].replace(",", "."))
        for clock in clocks
        if clock
    ]
    return values
