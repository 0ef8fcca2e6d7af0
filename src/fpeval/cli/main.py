"""The entry point, which turns every outcome into an exit status."""

from __future__ import annotations

import atexit
import gc
import io
import sys
import traceback
from collections.abc import Sequence

import click

from fpeval.cli.commands import cli
from fpeval.cli.emit import tell
from fpeval.core.errors import InputError

BAD_INPUT, OUR_FAULT, INTERRUPTED = 2, 70, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Only a budget or a gate gives 1, so that CI can tell it from a run that broke."""
    # Otherwise Python ends by collecting every object, which with torch takes half a second.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(cli.main(arguments, prog_name="fpeval", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except InputError as error:
        tell(f"Error: {error}")
    except OSError as error:
        tell(
            f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}."
        )
    except (click.Abort, KeyboardInterrupt):
        tell("Stopped. A run of weights resumes where it was.")
        return INTERRUPTED
    except Exception:
        traceback.print_exc()
        return OUR_FAULT
    return BAD_INPUT
