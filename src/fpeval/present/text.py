"""What is said of each kind of outcome."""

from __future__ import annotations

from fpeval.present.blocks import Destination, Line, Text
from fpeval.present.comparison_text import comparison_header, describe_comparison
from fpeval.present.reading_text import describe_reading, reading_header
from fpeval.present.video_text import describe_video, video_header
from fpeval.results.comparison import ComparisonOutcome
from fpeval.results.reading import ImageOutcome
from fpeval.results.video import VideoOutcome

Presentable = ImageOutcome | ComparisonOutcome | VideoOutcome


def header_of(outcome: Presentable) -> list[Line]:
    if isinstance(outcome, ComparisonOutcome):
        return comparison_header(outcome)
    return video_header(outcome) if isinstance(outcome, VideoOutcome) else reading_header(outcome)


def describe(outcome: Presentable, destination: Destination, command: str | None = None) -> Text:
    """`command` is what was typed, less its confs."""
    if isinstance(outcome, ComparisonOutcome):
        return describe_comparison(outcome, destination, command)
    if isinstance(outcome, VideoOutcome):
        return describe_video(outcome, destination)
    return describe_reading(outcome, destination)
