"""The truth for video: a table of clip, class, start and end."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fpeval.core.classes import name_key
from fpeval.core.tables import Floats, Images, Ints
from fpeval.read import columns
from fpeval.read.names import NEGATIVE_WORDS
from fpeval.read.table import Table, read_table
from fpeval.read.validate import Where, refuse

CLIP = ["clip", "video", "filename", "file", "path", "clipname", "videoname"]
START = ["start", "starts", "starttime", "startsec", "startseconds", "begin", "from"]
END = ["end", "ends", "endtime", "endsec", "endseconds", "stop", "to"]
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


def read_intervals(path: Path) -> Intervals:
    table = read_table(path, {*CLIP, *START, *END, *columns.CLASS, *columns.CLASS_NAME})
    clip, start, end = table.need("clip", CLIP), table.need("start", START), table.need("end", END)
    cls = columns.class_column(table, None) or table.need("class", columns.CLASS)
    table = table.filled(clip)
    # A row with only its clip says that nothing happens there.
    nothing = table.in_each_row(cls, lambda text: name_key(text) in NEGATIVE_WORDS)
    table = table.without(nothing & table.in_each_row(start, lambda text: not text))
    starts, ends = _seconds(table, start), _seconds(table, end)
    refuse(~np.isfinite(starts + ends), table.where, "the start or the end is missing.")
    refuse((starts < 0) | (ends < starts), table.where, "times must be 0 <= start <= end.")
    rows, clips = columns.read_images(table, clip)
    return Intervals(str(path), clips, rows, table.texts(cls), starts, ends, table.where)


def _seconds(table: Table, key: str) -> Floats:
    """Seconds, or clock times such as 1:02:03.5 and 02:03."""
    clocks = [_CLOCK.fullmatch(text) for text in table.texts(key)]
    timed = np.array([clock is not None for clock in clocks], bool)
    seconds = np.empty(len(table))
    seconds[~timed] = table.without(timed).numbers(key)
    seconds[timed] = [
        3600 * float(clock[1] or 0) + 60 * float(clock[2]) + float(clock[3].replace(",", "."))
        for clock in clocks
        if clock
    ]
    return seconds
