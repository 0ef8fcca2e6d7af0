"""CSV, TSV, JSON Lines and Parquet as one kind of table, whose columns are found by their roles."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpeval.core.errors import InputError
from fpeval.core.parallel import process_map
from fpeval.core.tables import Array, Floats, Ints, factorize
from fpeval.read.arrow import dictionary, open_parquet, to_numpy
from fpeval.read.documents import parse_json, read_text
from fpeval.read.validate import Where, refuse

MISSING = ["", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "#N/A"]
# How far down an export's header is looked for, and how many lines are parsed together.
LINES_ABOVE_HEADER = 30
LINES_AT_ONCE = 5000
_DELIMITERS = "\t;|,"
_VALUE = re.compile(r"\s*-?\d[\d.,]*\s*")
_RECORD = dict[str, Any]


def header_key(header: str) -> str:
    """A header without its case, spaces, punctuation or unit: " X_Min (px)" is "xmin"."""
    return re.sub(r"\((px|pixels?|s|sec|seconds)\)|[\W_]", "", header.casefold())


@dataclass(frozen=True)
class Table:
    source: str
    columns: dict[str, Any]
    headers: dict[str, str]
    where: Where
    # The header that the user named for each role.
    chosen: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, arrow: Any, source: object, where: Where) -> Table:
        arrow = arrow.flatten() if "box" in arrow.column_names else arrow
        columns: dict[str, Any] = {}
        headers = {}
        for header, column in zip(arrow.column_names, arrow.columns, strict=True):
            if key := header_key(header.removeprefix("box.")):
                if key in columns and not column.equals(columns[key]):
                    raise InputError(f"{source}: two columns are named {header.strip()!r}.")
                columns[key] = column
                headers[key] = header.strip()
        return cls(str(source), columns, headers, where)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def find(self, keys: Sequence[str]) -> str | None:
        return next((key for key in keys if key in self.columns), None)

    def need(self, role: str, keys: Sequence[str]) -> str:
        if key := self.find(keys):
            return key
        raise InputError(
            f"{self.source}: no {role} column (such as `{keys[0]}`) among: "
            f"{', '.join(self.headers.values())[:200]}. Name it with `column='{keys[0]}=HEADER'`, "
            "or where there is no header, with its number."
        )

    def codes(self, key: str) -> tuple[Ints, list[str]]:
        """A number for each row's text, and the distinct texts, stripped. Blank is ""."""
        try:
            codes, texts = dictionary(self.columns[key].cast(pa.string()))
        except pa.ArrowException:
            raise InputError(f"{self.source}: column {self.headers[key]!r} is not text.") from None
        merged, texts = factorize([(text or "").replace("\xa0", " ").strip() for text in texts])
        return merged[codes], texts

    def texts(self, key: str) -> list[str]:
        codes, texts = self.codes(key)
        return [texts[code] for code in codes.tolist()]

    def numbers(self, key: str) -> Floats:
        """The column as float64, NaN where blank."""
        return self.parse(self.columns[key], self.headers[key])

    def parse(self, cells: Any, header: str) -> Floats:
        try:
            return to_numpy(cells.cast(pa.float64(), safe=False))
        except pa.ArrowException:
            if not pa.types.is_string(cells.type) and not pa.types.is_large_string(cells.type):
                raise InputError(f"{self.source}: column {header!r} is not numbers.") from None
        typed = pc.utf8_trim_whitespace(cells)
        percent = _flags(pc.ends_with(typed, "%"))
        text = pc.utf8_trim(typed, "% ")
        if _flags(pc.starts_with(text, "tensor")).any():
            text = pc.replace_substring_regex(text, r"^tensor\(\[?([^,\])]*).*", r"\1")
        if self._decimal_commas:
            text = pc.replace_substring(text, ",", ".")
        else:
            text = pc.replace_substring_regex(text, r"^(-?\d{1,3}),(\d{3}\.\d*)$", r"\1\2")
        blank = pc.is_in(text, pa.array(MISSING))
        text = pc.if_else(blank, "nan", text)
        try:
            values = to_numpy(text.cast(pa.float64()))
        except pa.ArrowInvalid:
            number = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$"
            row = int(np.argmax(_flags(pc.invert(pc.match_substring_regex(text, number)))))
            cell = typed[row].as_py() or ""
            problem = (
                "could have a decimal or a thousands comma" if "," in cell else "is not a number"
            )
            raise InputError(f"{self.where(row)}: {header} {cell[:40]!r} {problem}.") from None
        return np.where(percent, values / 100, values)

    def in_each_row(self, key: str, test: Callable[[str], bool]) -> Array:
        codes, texts = self.codes(key)
        return np.array([test(text) for text in texts], bool)[codes]

    def without(self, dropped: Array) -> Table:
        if not dropped.any():
            return self
        rows = np.flatnonzero(~dropped)
        columns = {key: column.take(rows) for key, column in self.columns.items()}
        return replace(self, columns=columns, where=lambda row: self.where(int(rows[row])))

    def filled(self, key: str) -> Table:
        """Without blank rows and repeats of the header. Any other row must have `key`."""
        header = self.headers[key]
        blank = self.in_each_row(key, lambda text: not text)
        if blank.any():
            rest = self.without(~blank)
            for other in rest.columns:
                if not pa.types.is_nested(rest.columns[other].type):
                    refuse(rest.in_each_row(other, bool), rest.where, f"the row has no {header}.")
        return self.without(blank | self.in_each_row(key, header.__eq__))

    @cached_property
    def _decimal_commas(self) -> bool:
        """Whether some cell has a comma that cannot be a thousands separator."""
        pattern = r"^\s*-?(0,\d+|\d+,(\d\d?|\d{4,}))([eE][-+]?\d+)?[\s%]*$"
        return any(
            pc.any(pc.match_substring_regex(column, pattern)).as_py()
            for column in self.columns.values()
            if pa.types.is_string(column.type)
        )


def _flags(column: Any) -> Array:
    return np.asarray(column.fill_null(False))


def read_table(path: Path, known: Collection[str], *, numbered: bool = False) -> Table:
    """Read any kind of table. In delimited text, the header is the line richest in `known` keys.

    If no line has one, and the columns may be `numbered`, their headers are 1, 2 and so on.
    """
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        with open_parquet(path) as file:
            arrow = file.read()
            arrow.validate(full=True)
        return Table.of(arrow, path, lambda row: f"{path}, row {row + 1}")
    if suffix in (".jsonl", ".ndjson"):
        return Table.of(_json_lines(path), path, lambda row: f"{path}, record {row + 1}")
    arrow, above = from_delimited(read_text(path), known, path, numbered=numbered)
    return Table.of(arrow, path, lambda row: f"{path}, line {above + row + 1}")


def _json_lines(path: Path) -> Any:
    lines = read_text(path).split("\n")
    pieces = [(n + 1, lines[n : n + LINES_AT_ONCE]) for n in range(0, len(lines), LINES_AT_ONCE)]
    return stack(list(process_map(partial(_records, path), pieces, f"Reading {path.name}")), path)


def _records(path: Path, piece: tuple[int, list[str]]) -> Any:
    first, lines = piece
    numbered = ((n, line) for n, line in enumerate(lines, first) if line.strip())
    return from_records([parse_json(line, _RECORD, f"{path}, line {n}") for n, line in numbered])


def from_delimited(
    text: str, known: Collection[str], source: object, *, numbered: bool = False
) -> tuple[Any, int]:
    """The cells as text, and how many lines stand above the first row."""
    from pyarrow import csv as arrow_csv

    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n", LINES_ABOVE_HEADER)
    top = [line[: 1 << 14].replace("\0", "") for line in lines[:LINES_ABOVE_HEADER]]

    def richness(line: int) -> tuple[int, bool, bool]:
        keys = [header_key(cell) for cell in re.split(f"[{_DELIMITERS}]", top[line])]
        return len(set(keys).intersection(known)), len(keys) > 1, any(keys)

    line = max(range(len(top)), key=richness)
    if not top[line]:
        raise InputError(f"{source}, line 1: expected a header row, but the file is empty.")
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    # Quotes mislead the sniffer, and the comma serves a table of one column.
    delimiter = sniffer.sniff(re.sub('"[^"]*"|["\']', "", top[line]) + ",", _DELIMITERS).delimiter
    header = next(csv.reader([top[line]], delimiter=delimiter, skipinitialspace=True))
    # A class may be called `sample` or `box`, but a header holds no numbers.
    if numbered and (not richness(line)[0] or any(map(_VALUE.fullmatch, header[1:] or header))):
        line = -1
        header = [str(number + 1) for number in range(max(t.count(delimiter) for t in top) + 1)]
    body = "\n".join(lines[line + 1 :]).rstrip("\n") + "\n"
    if not _is_square(body, delimiter, len(header)):
        body = _squared(body, delimiter, len(header), source, line + 1)

    # Arrow's threads may free this after Python has begun to exit, so it must be Arrow's own.
    copy = pa.BufferOutputStream()
    slots = [str(slot) for slot in range(len(header))]
    copy.write(body.encode(errors="replace"))
    table = arrow_csv.read_csv(
        pa.BufferReader(copy.getvalue()),
        arrow_csv.ReadOptions(column_names=slots),
        arrow_csv.ParseOptions(
            delimiter=delimiter, ignore_empty_lines=False, newlines_in_values=True
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(slots, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return table.rename_columns(header), line + 1


def _is_square(body: str, delimiter: str, width: int) -> bool:
    """Whether every line has all its cells, and quotes stand only around whole cells."""
    if '"' in body:
        inside = f"[^{delimiter}\n]"
        body = re.sub(f'"(?<!{inside}")[^"]*"(?!{inside})', "q", body)
    counts = {line.count(delimiter) for line in body.split("\n") if line}
    return counts <= {width - 1} and '"' not in body


def _squared(body: str, delimiter: str, width: int, source: object, above: int) -> str:
    """Typed rows often lack their last empty cells, or have spare ones."""
    squared = io.StringIO()
    writer = csv.writer(squared, delimiter=delimiter, lineterminator="\n")
    reader = csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if "".join(row[width:]).strip():
                raise csv.Error(f"{len(row)} cells, but the header has {width}")
            writer.writerow((row + [""] * width)[:width])
    except csv.Error as error:
        raise InputError(f"{source}, line {above + reader.line_num}: {error}.") from None
    return squared.getvalue()


def from_records(records: list[dict[str, Any]]) -> Any:
    columns = {}
    for key in sorted(set().union(*records)):
        values = [record.get(key) for record in records]
        try:
            columns[key] = pa.array(values)
        except (pa.ArrowException, OverflowError, TypeError):
            columns[key] = pa.array([None if value is None else str(value) for value in values])
    return pa.table(columns) if columns else pa.table({"": pa.nulls(len(records))})


def stack(tables: list[Any], source: object) -> Any:
    """One table from several, where a column that is text in any is text in all."""
    textual = {f.name for table in tables for f in table.schema if pa.types.is_string(f.type)}
    try:
        for number, table in enumerate(tables):
            schema = [f.with_type(pa.string()) if f.name in textual else f for f in table.schema]
            tables[number] = table.cast(pa.schema(schema))
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"{source}: a column changes its type between rows: {error}.") from None
