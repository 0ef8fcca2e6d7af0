"""The kinds of value that options take. Each reads a flag's text and Python's own values alike."""

from __future__ import annotations

import math
import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from fpeval.core.errors import MAX_PIXELS

# A table of more rows than this is a slip in typing the step.
MOST_STEPS = 1000


@dataclass(frozen=True)
class Kind:
    """`convert` raises a built-in error for a value that breaks the `rule`.

    It gives back unchanged what it has converted before. A switch has no `metavar`.
    """

    metavar: str | None
    rule: str
    convert: Callable[[Any], Any]
    repeatable: bool = False
    # In a config file, a relative path to an input is looked for beside that file.
    is_input: bool = False


def _ensure(holds: bool) -> None:
    if not holds:
        raise ValueError


def _is_many(value: Any) -> bool:
    is_scalar = isinstance(value, str) or getattr(value, "ndim", None) == 0
    return isinstance(value, Iterable) and not is_scalar


def _items(value: Any) -> list[Any]:
    """One value, a list of them, or text with commas."""
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return list(value) if _is_many(value) else [value]


def number(rule: str, holds: Callable[[float], bool], metavar: str = "X") -> Kind:
    def convert(value: Any) -> float:
        _ensure(not isinstance(value, bool) and holds(float(value)))
        return float(value)

    return Kind(metavar, rule, convert)


def whole(least: int, most: float = math.inf) -> Kind:
    def convert(value: Any) -> int:
        count = int(value) if isinstance(value, str) else operator.index(value)
        _ensure(least <= count <= most)
        return count

    rule = f"a whole number from {least}" + (f" to {most:,}" if most < math.inf else "")
    return Kind("N", rule, convert)


def one_of(*choices: str | int) -> Kind:
    by_text = {str(choice): choice for choice in choices}
    return Kind("|".join(by_text), " or ".join(by_text), lambda value: by_text[str(value)])


def text(metavar: str) -> Kind:
    def convert(value: Any) -> str:
        return value if isinstance(value, str) else str(operator.index(value))

    return Kind(metavar, "one word or phrase", convert)


def path(metavar: str, *, is_input: bool = True) -> Kind:
    def convert(value: Any) -> Any:
        os.fspath(value)
        return value

    return Kind(metavar, "one path", convert, is_input=is_input)


def path_or_contents(metavar: str) -> Kind:
    """Whoever reads the contents checks them."""
    return Kind(metavar, "", lambda value: value, is_input=True)


def repeatable(kind: Kind) -> Kind:
    def convert(value: Any) -> tuple[Any, ...]:
        return tuple(map(kind.convert, value if _is_many(value) else [value]))

    return replace(kind, convert=convert, repeatable=True)


def _switch(value: Any) -> bool:
    _ensure(value in (True, False))
    return bool(value)


def _pair(value: Any) -> tuple[int, int]:
    sides = re.split(r"[xX,]", value) if isinstance(value, str) else value
    first, second = map(COUNT.convert, sides)
    _ensure(first * second <= MAX_PIXELS)
    return first, second


def _side_or_pair(value: Any) -> int | tuple[int, int]:
    sides = _items(value.lower().replace("x", ",") if isinstance(value, str) else value)
    return COUNT.convert(sides[0]) if len(sides) == 1 else _pair(sides)


def _class(value: Any) -> str | int:
    return value if isinstance(value, str) else operator.index(value)


def _confs(value: Any) -> tuple[float, ...]:
    if isinstance(value, str) and ":" in value:
        # As decimals, the steps land on the end.
        start, stop, step = map(Decimal, value.split(":"))
        _ensure(step > 0 and 0 <= (stop - start) / step <= MOST_STEPS)
        value = [start + count * step for count in range(int((stop - start) / step) + 1)]
    confs = tuple(map(CONF.convert, _items(value)))
    _ensure(len(confs) > 0)
    return confs


def _columns(value: Any) -> tuple[tuple[str, str], ...]:
    if isinstance(value, Mapping):
        value = value.items()
    pairs = []
    for item in value if _is_many(value) else [value]:
        role, header = item.split("=", 1) if isinstance(item, str) else item
        _ensure(bool(role and str(header)))
        pairs.append((role.strip(), str(header).strip()))
    return tuple(pairs)


def _devices(value: Any) -> str:
    return ",".join(map(str, _items(value)))


SWITCH = Kind(None, "True or False", _switch)
COUNT = whole(1)
CONF = number("from 0 to 1", lambda value: 0 <= value <= 1)
FRACTION = number("a fraction from 0 to 1 (1% is 0.01)", lambda value: 0 <= value <= 1)
AMOUNT = number("0 or more", lambda value: 0 <= value < math.inf)
CLASSES = repeatable(Kind("NAME", "a class's name or index, or a list of those", _class))
DEVICES = Kind("NAME", "a device, such as cpu or 0", _devices)
SIDE_OR_PAIR = Kind("N|HxW", "a whole number above 0, or two, such as 480x640", _side_or_pair)
SIZE = Kind("WxH", f"two whole numbers, such as 640x480, of 1 to {MAX_PIXELS:,} pixels", _pair)
KEYPOINTS = Kind("KxD", "two whole numbers, such as 17x3", _pair)
COLUMNS = Kind("ROLE=HEADER", "ROLE=HEADER, such as class=prediction", _columns, repeatable=True)
CONFS = Kind(
    "LIST",
    f"confs from 0 to 1, as 0.25,0.5 or as start:stop:step with up to {MOST_STEPS:,} steps",
    _confs,
)
