"""Keep Ultralytics from sending analytics, installing, running a checkpoint's code or printing."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Iterator, MutableMapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from fpeval.core.errors import InputError
from fpeval.read.documents import collector_paused

INSTALL = 'pip install "fpeval[yolo]" (in a clone: pip install ".[yolo]")'
_ENVIRONMENT = {
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "ULTRALYTICS_SAFE_LOAD": "1",
}
# The same switches, for a program that imported Ultralytics before it called us.
_SWITCHES = {
    "ultralytics.utils.events.events": {"enabled": False},
    "ultralytics.utils.checks": {"AUTOINSTALL": False},
    "ultralytics.nn.tasks": {"SAFE_LOAD": True},
}


class _Log(logging.Handler):
    """Takes the place of Ultralytics' handler, which writes to stdout."""

    timeouts = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.timeouts += "NMS time limit" in record.getMessage()


LOG = _Log()


@contextmanager
def contained() -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))
        stack.enter_context(_overridden(os.environ, _ENVIRONMENT))
        try:
            with collector_paused():
                logger = import_module("ultralytics.utils").LOGGER
                owners = {name: resolve_name(name) for name in _SWITCHES}
        except ImportError as error:
            raise InputError(f"Ultralytics cannot be imported ({error}). Try: {INSTALL}") from None
        for name, switches in _SWITCHES.items():
            stack.enter_context(_overridden(vars(owners[name]), switches))
        stack.enter_context(_overridden(vars(logger), {"handlers": [LOG]}))
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.WARNING)
        yield


@contextmanager
def _overridden(settings: MutableMapping[str, Any], values: dict[str, Any]) -> Iterator[None]:
    before = {key: settings[key] for key in values if key in settings}
    settings.update(values)
    try:
        yield
    finally:
        settings.update(before)
        for key in values.keys() - before.keys():
            del settings[key]


@contextmanager
def explained(what: str) -> Iterator[None]:
    """Torch, the runtimes and Ultralytics raise every kind of error for a bad file or setting."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:400]
        raise InputError(f"{what}: {type(error).__name__}: {cause}") from error
