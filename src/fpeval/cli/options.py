"""Flags and `--help`, from the table of options."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from fpeval.cli.config import apply_config
from fpeval.core.options import Option, flag_of, in_sections
from fpeval.core.values import SWITCH
from fpeval.present.spelling import as_flags

F = TypeVar("F", bound=Callable[..., Any])


class Flag(click.Option):
    def __init__(self, declarations: Sequence[str], *, option: Option, **settings: Any) -> None:
        super().__init__(declarations, **settings)
        self.option = option


def flags(*groups: Any, required: Collection[str] = ()) -> Callable[[F], F]:
    """Give a command the options of some groups. Their values stay text until they are checked."""

    def decorate(command: F) -> F:
        for name, option in reversed(in_sections(*groups)):
            if option.section is not None:
                settings = _settings(name, option) | {"required": name in required}
                click.option(flag_of(name, option), name, cls=Flag, option=option, **settings)(
                    command
                )
        return command

    return decorate


def _settings(name: str, option: Option) -> dict[str, Any]:
    kind = option.kind
    text = as_flags(option.described)
    if kind.repeatable:
        text += " Repeatable."
    if kind is SWITCH:
        return {"help": text, "is_flag": True}
    settings = {"help": text, "metavar": kind.metavar, "type": click.UNPROCESSED}
    if name == "config":
        return settings | {"is_eager": True, "expose_value": False, "callback": apply_config}
    return settings | {"multiple": kind.repeatable}


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = (p for p in self.get_params(ctx) if isinstance(p, click.Option))
        for title, members in groupby(options, _section):
            with formatter.section(title):
                records = (option.get_help_record(ctx) for option in members)
                formatter.write_dl([record for record in records if record], 26)

    def invoke(self, ctx: click.Context) -> Any:
        """Every value is checked before any long work. What was not given is not passed on."""
        given = {}
        for parameter in self.params:
            name = parameter.name or ""
            value = ctx.params.get(name)
            if value is None or value is False or value == ():
                continue
            if isinstance(parameter, Flag):
                value = parameter.option.checked(name, value)
            given[name] = value
        # A config file may serve several jobs, so its options need not apply to this one.
        given["optional"] = [
            name for name in given if ctx.get_parameter_source(name) == ParameterSource.DEFAULT_MAP
        ]
        assert self.callback
        return ctx.invoke(self.callback, **given)


def _section(option: click.Option) -> str:
    return (option.option.section or "") if isinstance(option, Flag) else "Help"
