"""The order in which images were taken, and the sources that they came from, as names suggest."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fpeval.core.tables import Bools, Ints, Labels, factorize

ROBOFLOW_COPY = re.compile(r"(_[a-zA-Z]{3,4})?\.rf\.\w{20,}(\.\w+)?$")
_LAST_NUMBER = re.compile(r"(?s)(.*\D|)(\d{1,18})(\D*?)(\.\w{3,4})?")
_CLIP_WORD = re.compile(
    r"(?i)(?<![a-z])(frames?|video|vid|clip|cam|camera|seq|mp4|avi|mov|mkv)(?![a-z])"
)


def series_and_number(name: str) -> tuple[str, int]:
    """`Video1_10_jpg.rf.<hash>.jpg` is number 10 of the series `Video1_`."""
    found = _LAST_NUMBER.fullmatch(ROBOFLOW_COPY.sub("", name) if ".rf." in name else name)
    return (found[1] + found[3], int(found[2])) if found else (name, 0)


def is_clip(series: str) -> bool:
    return bool(_CLIP_WORD.search(series))


class Layout(NamedTuple):
    """By image. Images of one `kind` have alike labels, so a set may be sorted by it."""

    place: Ints
    source: Ints
    series: Ints
    kind: Ints
    labels: Ints
    in_clip: Bools

    def take(self, rows: Ints) -> Layout:
        return Layout(*(column[rows] for column in self))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False, repr=False)
class Sequences:
    """Unless the user has `declared` each image's source, every series of names is one."""

    names: Sequence[str]
    labels: Labels
    added: Bools
    declared: Ints | None = None
    days: Sequence[str] | None = None

    @cached_property
    def _parsed(self) -> list[tuple[str, int]]:
        return list(map(series_and_number, self.names))

    @cached_property
    def nameless(self) -> bool:
        return not any(series for series, _ in self._parsed)

    @cached_property
    def layout(self) -> Layout:
        texts, numbers = zip(*self._parsed, strict=True)
        series, spelled = factorize(texts)
        in_clip = np.array(list(map(is_clip, spelled)))[series]
        series = _alphabetical(spelled)[series]
        keys = [np.array(numbers), series]
        if self.days is not None:
            day, days = factorize(self.days)
            keys.append(series := _alphabetical(days)[day])
        source = series if self.declared is None else self.declared
        place = np.empty(len(series), np.int64)
        place[np.lexsort([*keys, source])] = np.arange(len(place))
        labels = np.bincount(self.labels.image, minlength=len(place))
        first = np.zeros(len(place), np.int64)
        first[self.labels.image[::-1]] = self.labels.cls[::-1]
        kind = (first * 4 + np.minimum(labels, 3)) * 2 + self.added
        return Layout(place, source, series, kind, labels, in_clip)


def _alphabetical(texts: list[str]) -> Ints:
    """Each text's place, with `day2` before `day10`."""
    padded = [re.sub(r"\d+", lambda number: number[0].zfill(18), text) for text in texts]
    return np.argsort(sorted(range(len(texts)), key=padded.__getitem__))
