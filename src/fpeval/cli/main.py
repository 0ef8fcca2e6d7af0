"""The entry point, which tunes its own process and turns every outcome into an exit status."""

from __future__ import annotations

import ctypes
import gc
import io
import os
import sys
import traceback
import warnings
from collections.abc import Sequence

import click

from fpeval.cli.commands import cli
from fpeval.cli.emit import tell
from fpeval.core.errors import InputError
from fpeval.core.machine import cores
from fpeval.core.parallel import processes
from fpeval.present.spelling import as_command_line, as_flags

BAD_INPUT = 2
OUR_FAULT = 70
INTERRUPTED = 130
BROKEN_PIPE = 141
# Ultralytics looks up no host, and FFmpeg's complaints do not bury our report of a damaged clip.
_ENVIRONMENT = {"YOLO_OFFLINE": "true", "OPENCV_FFMPEG_LOGLEVEL": "-8", "OPENCV_LOG_LEVEL": "OFF"}
# We multiply no large matrices, and OpenBLAS's idle threads spin on the cores that we need.
_ENVIRONMENT["OPENBLAS_NUM_THREADS"] = "1"
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def run() -> None:
    """The `fpeval` command. Only here may the process be changed, since here it is ours."""
    os.environ.update(_ENVIRONMENT | dict(os.environ))
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Parsing and importing make many objects and little garbage.
    gc.set_threshold(200_000, 50, 100)
    _keep_freed_memory()
    status = main(sys.argv[1:])
    # Otherwise Python ends by collecting every object, which with torch takes half a second.
    gc.freeze()
    sys.exit(status)


def _keep_freed_memory() -> None:
    """Otherwise glibc gives back each large array's pages, and the next array faults them in again.

    That is a fifth of a model's time on a CPU.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        mallopt(_M_TOP_PAD, 64 << 20)
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)


def main(arguments: Sequence[str]) -> int:
    """Only a budget or a gate gives 1, so that CI can tell it from a run that broke."""
    # Where forking is unsafe, starting interpreters costs more than it saves on most inputs.
    by_default = processes(cores(), "fork") if sys.platform == "linux" else processes(None)
    try:
        with by_default, as_command_line():
            return int(cli.main(arguments, "fpeval", standalone_mode=False, obj=arguments) or 0)
    except click.ClickException as error:
        error.show()
    except InputError as error:
        tell(f"Error: {as_flags(str(error))}")
    except OSError as error:
        tell(
            f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}."
        )
    except (click.Abort, KeyboardInterrupt):
        tell("Stopped. A run of weights resumes where it was.")
        return INTERRUPTED
    except SystemExit:
        # Click exits with 1 when its help meets a closed pipe.
        return BROKEN_PIPE
    except Exception:
        traceback.print_exc()
        return OUR_FAULT
    return BAD_INPUT
