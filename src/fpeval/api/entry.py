"""What every public function does first."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import ParamSpec, TypeVar

from fpeval.core.errors import cannot_apply
from fpeval.core.parallel import processes
from fpeval.core.settings import Options

P = ParamSpec("P")


R = TypeVar("R")


def entry_point(why_not: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Let a public function use its `workers`, and give the reason for other functions' options."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        others = {field.name for field in fields(Options)} - {
            *inspect.signature(function).parameters
        }

        @wraps(function)
        def call(*arguments: P.args, **keywords: P.kwargs) -> R:
            for keyword in sorted(others & keywords.keys()):
                cannot_apply(keyword, why_not, ())
            with processes(keywords.get("workers")):  # type: ignore[arg-type]
                return function(*arguments, **keywords)

        return call

    return decorate
