"""Results go to stdout and to `--out`; notes go to stderr."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from fpeval.core.errors import InputError

if TYPE_CHECKING:
    from fpeval.api.mine import Mined
    from fpeval.api.predict import Predicted
    from fpeval.present.text import Presentable


@dataclass(frozen=True)
class Output:
    out: str | None
    as_json: bool
    markdown: bool
    # Every value that was given, since any may name a file in `out`.
    inputs: list[str]

    @classmethod
    def take(cls, given: dict[str, Any]) -> Output:
        """Take the options about output out of `given`."""
        out, as_json, markdown = (given.pop(key, None) for key in ("out", "as_json", "markdown"))
        if as_json and markdown:
            raise InputError("Give --json or --markdown, not both. --out also writes the JSON.")
        values = (
            v for value in given.values() for v in (value if isinstance(value, tuple) else [value])
        )
        return cls(out, bool(as_json), bool(markdown), [v for v in values if isinstance(v, str)])

    def result(self, result: Presentable, command: str | None) -> None:
        """JSON needs none of the words but the header."""
        from fpeval.present.blocks import Destination
        from fpeval.present.json_text import to_json
        from fpeval.present.text import describe, header_of

        notes = result.all_notes
        done = []
        if self.out:
            from fpeval.present.output import picture_notes, write_result

            written = write_result(result, Path(self.out), self.inputs)
            done = [written.note] if written.moved else []
            done += [f"note: {note}" for note in picture_notes(result)]
            done.append(f"Wrote report.html, results.json and more to {self.out}")
        if self.as_json:
            tell(*(line.text for line in header_of(result)))
            _write(to_json(result.to_dict()), sys.stdout)
        elif self.markdown:
            from fpeval.present.markdown import to_markdown

            _write(
                to_markdown(describe(result, Destination(self.out), command).blocks, notes),
                sys.stdout,
            )
        else:
            from fpeval.present.terminal import to_terminal

            _write(to_terminal(describe(result, Destination(self.out), command).blocks), sys.stdout)
        tell(*(f"note: {note}" for note in notes), *done)

    def summary(self, done: Mined | Predicted, *lines: str) -> None:
        from fpeval.core.records import to_json_values
        from fpeval.present.blocks import printable
        from fpeval.present.json_text import to_json

        tell(*(f"note: {note}" for note in done.notes))
        document = {"schema": 1} | to_json_values(done)
        _write(to_json(document) if self.as_json else "\n".join(map(printable, lines)), sys.stdout)


def tell(*lines: str) -> None:
    from fpeval.present.blocks import printable

    for line in lines:
        _write(printable(line), sys.stderr)


def _write(text: str, stream: TextIO) -> None:
    """A reader that has had enough, as `head` has, changes neither our work nor the exit status."""
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
