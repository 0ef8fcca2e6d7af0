"""Sentences and tables, as plain text that the terminal, Markdown and the report each escape."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from msgspec import UNSET, UnsetType

from fpeval.core.budget import Budget
from fpeval.core.records import Interval
from fpeval.count.figures import Metrics
from fpeval.count.metrics import METRICS
from fpeval.results.outcome import Status

UNDEFINED = "n/a"
# What fits on a screen.
MOST_CLASSES = 15


@dataclass(frozen=True)
class Line:
    text: str
    tone: Literal["plain", "answer", "quiet", "good", "bad", "caveat", "command"] = "plain"


@dataclass(frozen=True)
class Sheet:
    """The first `text_columns` are text, and the rest numbers."""

    title: str
    headers: list[str]
    rows: list[list[str]]
    text_columns: int = 1
    # A row for each class, worst first, of which the terminal shows only the top.
    by_class: bool = False
    sortable: bool = False


# Lines that belong together, or a table.
Block = list[Line] | Sheet
Figure = float | UnsetType | None


# A table, as the cells under each header.
Cells = dict[str, list[str]]


def sheet_of(title: str, cells: Cells, text_columns: int = 1) -> Sheet:
    rows = [list(row) for row in zip(*cells.values(), strict=True)]
    return Sheet(title, list(cells), rows, text_columns)


@dataclass(frozen=True)
class Destination:
    """The folder that the report is written to, if any; and whether the words are on that page."""

    folder: str | None = None
    is_page: bool = False

    def file(self, name: str) -> str:
        return PurePosixPath(Path(self.folder or "DIR").as_posix(), name).as_posix()


PAGE = Destination(".", is_page=True)


@dataclass(frozen=True)
class Text:
    """All that a command says: what it was run on, the outcome, and the tables behind it."""

    header: list[Line]
    lead: list[Line]
    body: list[Block]
    status: Status = "figures"
    # Only the page shows these.
    details: Sequence[Block] = ()
    # In words, where the outcomes do not have it.
    budget: str = ""

    @property
    def blocks(self) -> list[Block]:
        return [self.header, self.lead, *self.body]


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
    return f"{value:,.{_decimals(value, digits)}f}" if value else "0"


def score(value: Figure) -> str:
    return UNDEFINED if value is None or value is UNSET else f"{value:.3f}"


def conf_text(conf: float | None) -> str:
    """Every digit, since a conf is there to be typed back."""
    return "per class" if conf is None else repr(conf)


def flagged_conf(point: Metrics) -> str:
    return f"{conf_text(point.conf)} ?" if point.below_floor else conf_text(point.conf)


def out_of(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,}"


def share(value: float | None, interval: Interval | UnsetType | None) -> str:
    """A percentage with its interval: "9.4% (4.6-17)"."""
    return " ".join(share_parts(value, interval))


def share_parts(value: float | None, interval: Interval | UnsetType | None) -> list[str]:
    if value is None or not isinstance(interval, tuple):
        return [percent(value)]
    low, high = (100 * end for end in interval)
    ends = (f"{end:.{0 if 10 <= end < 99 else max(1, _decimals(high))}f}" for end in (low, high))
    return [percent(value), f"({'-'.join(ends).replace('100.0', '100')})"]


def rate(value: Figure, interval: Interval | UnsetType | None) -> str:
    """A rate with its interval, all to the same decimal place: "1.10 (0.73-1.71)"."""
    return " ".join(rate_parts(value, interval))


def rate_parts(value: Figure, interval: Interval | UnsetType | None) -> list[str]:
    if value is None or value is UNSET or not isinstance(interval, tuple):
        return [UNDEFINED]
    decimals = _decimals(interval[1]) + (0.1 <= interval[1] < 100)
    middle, low, high = (f"{v:,.{decimals}f}" if v else "0" for v in (value, *interval))
    return [middle, f"({low}-{high})"]


def figure_parts(point: Metrics, metric: str) -> list[str]:
    """A metric's figure, and its interval if it has one."""
    parts = rate_parts if METRICS[metric].is_rate else share_parts
    return parts(point.figure(metric), point.interval(metric))


def figure_text(point: Metrics, metric: str) -> str:
    return " ".join(figure_parts(point, metric))


def metric_text(metric: str, value: float) -> str:
    """A limit, or a figure beside one."""
    if not METRICS[metric].is_rate:
        return f"{100 * value:.3g}%"
    return f"{value:.4g} an hour" if METRICS[metric].out_of == "hours" else f"{value:.4g}"


def limit_text(metric: str, limit: float) -> str:
    sign = ">=" if METRICS[metric].higher_is_better else "<="
    return f"{METRICS[metric].title} {sign} {metric_text(metric, limit)}"


def budget_text(budget: Budget) -> str:
    return " and ".join(limit_text(*limit) for limit in budget.limits.items())


def _decimals(value: float, digits: int = 2) -> int:
    """The decimal places that show `digits` significant digits."""
    return max(digits - 1 - int(f"{value:.{digits - 1}e}".partition("e")[2]), 0)


def printable(text: str) -> str:
    """Control characters in a user's names must not steer a terminal or break a line."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )
