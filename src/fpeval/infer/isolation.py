"""Run Ultralytics quietly and safely, and leave it as a plain `import ultralytics` would."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from unittest.mock import patch

from fpeval.core.errors import InputError
from fpeval.core.installed import INSTALL
from fpeval.core.machine import require_opencv

# One model cannot serve two threads, and what is switched below belongs to the whole process.
_ONE_AT_A_TIME = threading.RLock()


class Log(logging.Filter):
    """Swallows what Ultralytics logs in our threads, and counts how often NMS gave up in each."""

    def __init__(self) -> None:
        self.level = logging.NOTSET
        self._ours = threading.local()
        self.follow()

    def follow(self) -> None:
        self._ours.timeouts = 0

    @property
    def timeouts(self) -> int:
        return int(self._ours.timeouts)

    def filter(self, record: logging.LogRecord) -> bool:
        if not hasattr(self._ours, "timeouts"):
            return record.levelno >= self.level
        self._ours.timeouts += "NMS time limit" in record.getMessage()
        return False


@contextmanager
def isolated() -> Iterator[Log]:
    """Inside, Ultralytics prints and installs nothing. Afterwards torch has its threads back."""
    logger = logging.getLogger("ultralytics")
    log = Log()
    with _ONE_AT_A_TIME, ExitStack() as stack:
        logger.addFilter(log)
        stack.callback(logger.removeFilter, log)
        require_opencv()
        try:
            checks = import_module("ultralytics.utils.checks")
            torch = import_module("torch")
        except ImportError as error:
            raise InputError(f"Ultralytics cannot be imported ({error}). Try: {INSTALL}") from None
        stack.enter_context(patch.object(checks, "AUTOINSTALL", False))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        log.level = logger.level
        stack.callback(logger.setLevel, log.level)
        logger.setLevel(min(log.level, logging.WARNING))
        yield log


@contextmanager
def loading(what: str) -> Iterator[None]:
    """For Ultralytics' own calls on a user's file, and nothing of ours: a checkpoint runs no code,
    and any error is the file's or a setting's, since the runtimes raise every kind for those.
    """
    with patch("ultralytics.nn.tasks.SAFE_LOAD", True):
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            cause = " ".join(str(error).split())[:400]
            raise InputError(f"{what}: {type(error).__name__}: {cause}") from error
