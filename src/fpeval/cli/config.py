"""`--config FILE`: YAML whose keys are the flags. Flags on the command line win."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import click

from fpeval.core.errors import InputError
from fpeval.core.options import Option
from fpeval.core.values import SWITCH


def apply_config(context: click.Context, _: click.Parameter, path: str | None) -> None:
    if path is None:
        return
    from fpeval.read.documents import read_own_yaml

    group = context.find_root().command
    commands = group.commands.values() if isinstance(group, click.Group) else [group]
    anywhere = {key for command in commands for key in _parameters(command)}
    own = _parameters(context.command)
    defaults = {}
    for written, value in read_own_yaml(path).items():
        key = written.lower().lstrip("-").replace("-", "_")
        if key not in anywhere:
            keys = ", ".join(dict.fromkeys(_key_of(parameter) for parameter in own.values()))
            raise InputError(f"{path}: {written!r} is not an option. The keys are {keys}.")
        # One file may serve several commands, so another command's option is passed over.
        if key not in own or value is None:
            continue
        name = own[key].name or key
        if name in defaults:
            raise InputError(f"{path}: the key `{_key_of(own[key])}` is given twice.")
        defaults[name] = _value_for(own[key], value, path)
    context.default_map = defaults


def _key_of(parameter: click.Parameter) -> str:
    return parameter.opts[0].lstrip("-")


def _value_for(parameter: click.Parameter, value: Any, path: str) -> Any:
    option: Option | None = getattr(parameter, "option", None)
    if option is None or option.kind.is_input:
        value = _beside(Path(path).parent, value)
    if parameter.multiple or parameter.nargs == -1:
        value = value if isinstance(value, list) else [value]
    if option is None or option.kind is SWITCH:
        texts = value if parameter.nargs == -1 else [value]
        if not all(isinstance(text, str) for text in texts):
            raise InputError(f"{path}: {parameter.name!r} takes plain values.")
        return value
    try:
        return option.checked(parameter.name or "", value)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parameters(command: click.Command) -> dict[str, click.Parameter]:
    keys = {
        key.lstrip("-").replace("-", "_"): parameter
        for parameter in command.params
        for key in (*parameter.opts, parameter.name or "")
    }
    return keys | ({"pred": keys["preds"]} if "preds" in keys else {})


def _beside(folder: Path, value: Any) -> Any:
    if isinstance(value, list):
        return [_beside(folder, item) for item in value]
    if isinstance(value, str) and os.path.exists(folder / value):
        return os.path.normpath(folder / value)
    return value
