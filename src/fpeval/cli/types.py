"""Kinds of option value. Each also takes the lists that a config file can hold."""

from __future__ import annotations

import re
from decimal import Decimal, InvalidOperation
from typing import Any

import click

MOST_CONFS = 1001


def _text(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def pair(value: Any) -> tuple[int, int]:
    if not (found := re.fullmatch(r"\s*([0-9]{1,9})\s*[xX,]\s*([0-9]{1,9})\s*", _text(value))):
        raise click.BadParameter(f"{value!r} is not two whole numbers, such as 640x480.")
    return int(found[1]), int(found[2])


def size_or_pair(value: Any) -> int | tuple[int, int]:
    return int(text) if (text := _text(value)).isdecimal() else pair(value)


def confs(value: Any) -> list[float]:
    """A list with commas, or start:stop:step with both ends included."""
    try:
        if ":" not in (text := _text(value)):
            return [float(conf) for conf in text.replace(",", " ").split()] or [float(text)]
        start, stop, step = map(Decimal, text.split(":"))
        if step > 0 and 0 <= (stop - start) / step < MOST_CONFS:
            return [float(start + n * step) for n in range(int((stop - start) / step) + 1)]
    except (ValueError, InvalidOperation):
        pass
    raise click.BadParameter(
        f"{value!r} is neither a list such as 0.25,0.5 nor start:stop:step with up to "
        f"{MOST_CONFS - 1:,} steps."
    )


def as_given(value: Any) -> Any:
    return value
