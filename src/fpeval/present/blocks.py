"""Sentences and tables, as plain text that the terminal, Markdown and the report each escape."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from fpeval.core.tables import Document

UNDEFINED = "n/a"


@dataclass(frozen=True)
class Line:
    text: str
    tone: Literal["plain", "answer", "quiet", "good", "bad", "command"] = "plain"


@dataclass(frozen=True)
class Sheet:
    """The first `text_columns` are text, and the rest numbers."""

    title: str
    headers: list[str]
    rows: list[list[str]]
    text_columns: int = 1


# Lines that belong together, or a table.
Block = list[Line] | Sheet


def percent(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    if 0.9995 <= value < 1:
        return ">99.9%"
    if 0 < value < 0.001:
        return f"{number(100 * value, 2)}%"
    return f"{100 * value:.1f}%" if value < 1 else "100%"


def number(value: float | None, digits: int = 3) -> str:
    """About `digits` significant digits, never in scientific notation."""
    if value is None:
        return UNDEFINED
    exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])
    return f"{value:,.{max(digits - 1 - exponent, 0)}f}" if value else "0"


def score(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.3f}"


def conf_text(conf: float | None) -> str:
    """Every digit, since a conf is there to be typed back."""
    return "per class" if conf is None else repr(conf)


def out_of(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,}"


def share(figures: Document, key: str) -> str:
    """A percentage with its interval: "9.4% (4.6-17)"."""
    interval = figures.get(f"{key}_interval")
    if figures[key] is None or not interval:
        return percent(figures[key])
    low, high = (
        f"{100 * end:.1f}" if 0.99 < end < 0.9995 else "100" if end > 0.99 else number(100 * end, 2)
        for end in interval
    )
    return f"{percent(figures[key])} ({low}-{high})"


def rate(figures: Document, key: str) -> str:
    """A rate with its interval: "1.10 (0.85-1.4)"."""
    interval = figures.get(f"{key}_interval")
    if figures[key] is None or not interval:
        return number(figures[key])
    digits = 3 if interval[0] >= 1 else 2
    low, high = (number(end, digits) for end in interval)
    return f"{number(figures[key], 3 if figures[key] >= 0.1 else 2)} ({low}-{high})"


def printable(text: str) -> str:
    """Control characters in a user's names must not steer a terminal or break a line."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )
