"""Results go to stdout and to `--out`; notes go to stderr."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import fpeval
from fpeval.core.errors import InputError

if TYPE_CHECKING:
    from fpeval.core.tables import Document
    from fpeval.present.blocks import Block


@dataclass(frozen=True)
class Output:
    out: str | None
    as_json: bool
    markdown: bool

    @classmethod
    def take(cls, given: dict[str, Any]) -> Output:
        """Take the options about output out of `given`."""
        output = cls(
            given.pop("out", None), given.pop("as_json", False), given.pop("markdown", False)
        )
        if output.as_json and output.markdown:
            raise InputError("Give --json or --markdown, not both. --out also writes the JSON.")
        return output

    def reading(self, reading: fpeval.Reading) -> None:
        from fpeval.present.reading_text import coverage, describe_reading

        self._emit(reading, describe_reading, coverage)

    def comparison(self, comparison: fpeval.Comparison, *, gate: bool) -> None:
        from fpeval.present.comparison_text import describe_comparison
        from fpeval.present.reading_text import coverage

        self._emit(comparison, partial(describe_comparison, gate=gate), coverage)

    def video(self, result: fpeval.VideoResult) -> None:
        from fpeval.present.video_text import describe_video, footage_line

        self._emit(result, describe_video, footage_line)

    def summary(self, document: Document, *lines: str) -> None:
        from fpeval.present.blocks import printable
        from fpeval.present.json_text import to_json

        tell(*(f"note: {note}" for note in document["notes"]))
        print(
            to_json({"schema": 1} | document) if self.as_json else "\n".join(map(printable, lines))
        )

    def _emit(
        self,
        result: Any,
        describe: Callable[[Document], list[Block]],
        coverage: Callable[[Document], str],
    ) -> None:
        from fpeval.present.json_text import to_json

        document = result.to_dict()
        if self.out:
            fpeval.save(result, self.out, document)
        if self.as_json:
            tell(*map(coverage, document.get("runs", [document])))
            print(to_json(document))
        elif self.markdown:
            from fpeval.present.markdown import to_markdown

            print(to_markdown(describe(document), document["notes"]))
        else:
            from fpeval.present.terminal import show

            show(describe(document))
        sys.stdout.flush()
        tell(*(f"note: {note}" for note in document["notes"]))
        if self.out:
            tell(f"Wrote report.html, results.json and more to {self.out}")


def tell(*lines: str) -> None:
    from fpeval.present.blocks import printable

    for line in lines:
        print(printable(line), file=sys.stderr)
