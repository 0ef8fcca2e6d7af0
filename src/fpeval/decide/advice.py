"""What a conf that holds its budget can still get wrong."""

from __future__ import annotations

from msgspec import field

from fpeval.core.records import Record
from fpeval.count.evaluation import Evaluation

# Fewer objects or false boxes than these are not worth a line.
OBJECTS_LOST = 3
FALSE_BOXES_SAVED = 5


class Starved(Record, frozen=True):
    """A class that finds under half at the shared conf of what it would with its own budget."""

    name: str = field(name="class")
    found: int
    labels: int
    own_conf: float
    found_at_own_conf: int


class Quieter(Record, frozen=True):
    """A higher conf that finds the same objects with at most half the false positives."""

    conf: float
    found: int
    false_positives: int


def starved(result: Evaluation, name: str, shared: float, own: float) -> Starved | None:
    ranked = result.ranked(name)
    found, could = (int(ranked.count(ranked.hits, ranked.kept(conf))[0]) for conf in (shared, own))
    starves = 2 * found < could and could - found >= OBJECTS_LOST
    return Starved(name, found, ranked.labels, own, could) if starves else None


def highest_finding_as_much(result: Evaluation, name: str | None, conf: float) -> Quieter:
    ranked = result.ranked(name)
    found = ranked.count(ranked.hits, ranked.kept(conf))
    kept = ranked.fewest_with(found)
    highest = max(conf, result.conf_keeping(name, kept[0]))
    return Quieter(highest, int(found[0]), int(ranked.count(ranked.false_boxes, kept)[0]))


def quieter(result: Evaluation, name: str | None, conf: float) -> Quieter | None:
    ranked = result.ranked(name)
    higher = highest_finding_as_much(result, name, conf)
    saved = ranked.count(ranked.false_boxes, ranked.kept(conf))[0] - higher.false_positives
    return (
        higher if higher.found and saved >= max(FALSE_BOXES_SAVED, higher.false_positives) else None
    )
