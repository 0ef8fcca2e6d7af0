"""`--config FILE`: YAML whose keys are the flags. Flags on the command line win."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import click

from fpeval.core.errors import InputError

# These name inputs. A relative one is looked for beside the config file first.
_INPUTS = {
    "data", "pred", "preds", "clips", "model", "names", "pred_names", "images", "negatives",
    "negatives_pred", "metadata", "thresholds", "test_data", "test_pred", "truth", "review",
    "filters",
}  # fmt: skip


def apply_config(context: click.Context, _: click.Parameter, path: str | None) -> None:
    if path is None:
        return
    from fpeval.read.documents import read_yaml

    group = context.find_root().command
    commands = group.commands.values() if isinstance(group, click.Group) else [group]
    anywhere = {key for command in commands for key in _parameters(command)}
    own, defaults = _parameters(context.command), {}
    for written, value in read_yaml(path).items():
        key = written.lower().lstrip("-").replace("-", "_")
        if key not in anywhere:
            raise InputError(f"{path}: {written!r} is not an option.")
        # One file may serve several commands, so another command's option is passed over.
        if not (parameter := own.get(key)) or value in ("", "null", "~"):
            continue
        if parameter.name in _INPUTS:
            value = _beside(Path(path).parent, value)
        if parameter.multiple or parameter.nargs == -1:
            value = value if isinstance(value, list) else [value]
        elif not isinstance(value, str) and not isinstance(
            parameter.type, click.types.FuncParamType
        ):
            raise InputError(f"{path}: {written!r} takes a single value.")
        if isinstance(value, list) and not all(isinstance(item, str) for item in value):
            raise InputError(f"{path}: {written!r} takes plain values.")
        defaults[parameter.name or key] = value
    context.default_map = defaults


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
