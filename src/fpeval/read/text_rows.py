"""Parse many YOLO text files, whose rows may differ in length, into flat arrays."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.parallel import in_pieces, process_map
from fpeval.core.tables import Array, Bools, Floats, Ints, objects, to_ltwh
from fpeval.read.documents import read_text
from fpeval.read.validate import refuse

# Where something else parts the cells, a comma is a decimal one.
_SEPARATED = re.compile(r"\d[ \t;]+\d")
_WORDS = re.compile(r"(?m)^[ \t]*[^\W\d]\S*( [^\W\d]\S*)+")
# Rows look like poses if, in a sample, the leading box is inside the image, and nearly always has
# the points inside it, and mostly has them spread over it. These were set by hand, between the pose
# and the polygon rows of the tests.
_POSE_SAMPLE = 500
_HALF_THE_IMAGE = 0.51
_BOX_WITH_MARGIN = 1.1
_WIDE_SPREAD = 0.7
_NEARLY_ALWAYS = 0.9
_MOSTLY = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class TextRows:
    """Row `i` is `values[start[i] : start[i] + width[i]]`, on line `line[i]` of `file[i]`."""

    paths: Sequence[str]
    file: Ints
    line: Ints
    width: Ints
    start: Ints
    values: Floats

    def where(self, row: int) -> str:
        return f"{self.paths[self.file[row]]}, line {self.line[row]}"

    def column(self, index: int | Ints) -> Floats:
        return self.values.take(self.start + index)

    def four(self, first: int) -> Floats:
        """The four values from column `first` on."""
        if not len(self.start):
            return np.zeros((0, 4))
        windows = np.lib.stride_tricks.sliding_window_view(self.values, 4)
        return windows[self.start + first]

    def extents(self, end: Ints) -> tuple[Floats, Floats]:
        """The least and greatest of each row's values, from column 1 up to column `end`."""
        edges = np.c_[self.start + 1, self.start + end].ravel()
        padded = np.append(self.values, 0)
        return np.minimum.reduceat(padded, edges)[::2], np.maximum.reduceat(padded, edges)[::2]

    def enclose(self, ltwh: Floats, polygon: Bools, end: Ints, shapes: bool) -> Array | None:
        """Put the boxes of the `polygon` rows into `ltwh`; give their points too if `shapes`."""
        if not polygon.any():
            return None
        first = self.start[polygon] + 1
        points = (end[polygon] - 1) // 2
        offsets = np.cumsum(points) - points
        xs = (first - 2 * offsets).repeat(points) + 2 * np.arange(points.sum())
        xy = np.c_[self.values[xs], self.values[xs + 1]]
        corners = np.hstack([np.minimum.reduceat(xy, offsets), np.maximum.reduceat(xy, offsets)])
        ltwh[polygon] = to_ltwh(corners, "xyxy")
        if not shapes:
            return None
        outlines = np.full(len(polygon), None)
        outlines[polygon] = objects([[outline] for outline in np.split(xy, offsets[1:])])
        return outlines

    def refuse_unannounced_keypoints(self) -> None:
        """Pose rows read as polygons give wrong boxes. Their keypoints lie in the leading box."""
        if len(self.width) < 3 or np.ptp(self.width) or (width := self.width[0]) < 11:
            return
        sample = self.values[: width * _POSE_SAMPLE].reshape(-1, width)
        centre = sample[:, None, 1:3]
        half = sample[:, None, 3:5] / 2
        if (np.abs(centre - 0.5) + half > _HALF_THE_IMAGE).any():
            return
        for dims in (3, 2):
            count = (width - 5) // dims
            points = sample[:, 5 : 5 + count * dims].reshape(len(sample), count, dims)[..., :2]
            inside = (np.abs(points - centre) <= _BOX_WITH_MARGIN * half) | (points == 0)
            spread = np.ptp(points, axis=1) > _WIDE_SPREAD * half[:, 0]
            if inside.all(axis=2).mean() > _NEARLY_ALWAYS and spread.all(axis=1).mean() > _MOSTLY:
                raise InputError(
                    f"{self.where(0)}: these rows look like a box with keypoints. "
                    f"Give their shape, such as `kpt_shape=({count}, {dims})`."
                )


def rows_of(rows: Sequence[Sequence[float]], source: str, lines: Ints) -> TextRows:
    """Rows that another kind of file holds as numbers."""
    width = np.array([len(row) for row in rows], np.int64)
    values = np.array([value for row in rows for value in row], float)
    return TextRows([source], np.zeros_like(width), lines, width, np.cumsum(width) - width, values)


def read_rows(paths: Sequence[str], names: dict[str, int] | None = None) -> TextRows:
    """If `names` is given, rows may start with a class name, which is added to it."""
    parts = list(process_map(_parse, in_pieces(paths, 64) or [[]], "Reading text files"))
    file, line, width, values = (np.concatenate([part[i] for part in parts]) for i in range(4))
    file = np.arange(len(paths), dtype=np.int32).repeat(file)
    rows = TextRows(paths, file, line, width, np.cumsum(width) - width, values)
    words = [word for part in parts for word in part[4]]
    if words:
        is_word = np.isnan(rows.column(0))
        if names is None or len(words) != len(width):
            refuse(is_word, rows.where, f"expected a class number, found {words[0]!r}.")
        assert names is not None
        values[rows.start] = [names.setdefault(word, len(names)) for word in words]
    refuse(
        ~np.isfinite(values),
        lambda value: rows.where(int(rows.start.searchsorted(value, "right")) - 1),
        "a value is not a finite number.",
    )
    return rows


def _parse(paths: Sequence[str]) -> tuple[Ints, Ints, Ints, Floats, list[str]]:
    """Rows per file; each row's line and width; the values; and first cells that are words."""
    texts = [_spaced(read_text(path)).encode(errors="replace") for path in paths]
    data = b"\n".join([b"", *texts, b""])
    characters = np.frombuffer(data, np.uint8)
    blank = (characters == 32) | (characters - np.uint8(9) <= 4)
    cell_starts = np.flatnonzero(blank[:-1] > blank[1:])
    line_starts = np.flatnonzero(characters == 10)
    widths = np.diff(cell_starts.searchsorted(line_starts))
    lines = np.flatnonzero(widths)
    first_lines = line_starts.searchsorted(np.cumsum([0, *(len(text) + 1 for text in texts)]))
    per_file = np.diff(lines.searchsorted(first_lines))
    numbers = lines - first_lines[:-1].repeat(per_file) + 1
    widths = widths[lines]

    cells = data.split()
    words = list[str]()
    try:
        return per_file, numbers, widths, np.array(cells, float), words
    except ValueError:
        values = np.full(len(cells), np.nan)
        starts = np.cumsum(widths) - widths
    firsts = set(starts.tolist())
    for place, cell in enumerate(cells):
        try:
            values[place] = float(cell)
        except ValueError:
            if place in firsts:
                words.append(cell.decode().replace("\xa0", " "))
                continue
            row = starts.searchsorted(place, "right") - 1
            path = paths[np.cumsum(per_file).searchsorted(row, "right")]
            raise InputError(
                f"{path}, line {numbers[row]}: {cell.decode()[:40]!r} is not a number."
            ) from None
    return per_file, numbers, widths, values, words


def _spaced(text: str) -> str:
    """The text with spaces between cells, decimal points, plain line ends and no comments."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "#" in text:
        text = re.sub(r"#.*", "", text)
    if "," in text:
        text = "\n".join(
            line.replace(",", "." if "." not in line and _SEPARATED.search(line) else " ")
            for line in text.split("\n")
        )
    text = text.replace(";", " ").replace("\xa0", " ").replace("\ufeff", "")
    # A class name of several words is one cell.
    if text.lstrip()[:1].isalpha():
        return _WORDS.sub(lambda words: "\xa0".join(words[0].split()), text)
    return text
