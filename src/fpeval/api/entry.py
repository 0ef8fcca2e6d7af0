"""What every public function has from the table of options: its keywords, their help and checks."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, get_args

from fpeval.core.errors import InputError
from fpeval.core.options import Options, checked, in_sections, options_in
from fpeval.core.parallel import processes

P = ParamSpec("P")
R = TypeVar("R")


def entry_point(group: Any, why_not: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """For a function that ends with `**options: Unpack[group]`, which is what editors read.

    The function gets all of `group`, checked, and may use its `workers`. `why_not` is the reason
    for refusing an option of `evaluate` that it does not take.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature = _spelled_out(inspect.signature(function), group)

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> R:
            for name in keywords:
                if name in signature.parameters:
                    continue
                if name in options_in(Options):
                    raise InputError(f"`{name}=` cannot apply: {why_not}.")
                raise TypeError(
                    f"{function.__name__}() got an unexpected keyword argument {name!r}"
                )
            options = checked(keywords, group)
            with processes(options.get("workers")):
                return function(*arguments, **(keywords | options))

        vars(call)["__signature__"] = signature
        call.__doc__ = _documented(function.__doc__ or "", group)
        return call

    return decorate


def _spelled_out(signature: inspect.Signature, group: Any) -> inspect.Signature:
    *own, _ = signature.parameters.values()
    keywords = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=option.unset,
            annotation=get_args(group.__annotations__[name])[0],
        )
        for name, option in in_sections(group)
    ]
    return signature.replace(parameters=[*own, *keywords])


def _documented(doc: str, group: Any) -> str:
    """The options follow the function's own parameters, before its examples."""
    own, heading, examples = inspect.cleandoc(doc).partition("\n\nExamples\n")
    lines = [own]
    for name, option in in_sections(group):
        lines.append(textwrap.fill(f"{name} : {option.described}", 96, subsequent_indent="    "))
    return "\n".join(lines) + heading + examples
