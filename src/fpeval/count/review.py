"""Which false positives may be objects that nobody labelled, and how many a review cannot see."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fpeval.core.records import Record
from fpeval.core.tables import MARKS, Bools, Floats, Ints
from fpeval.count.ranked import count
from fpeval.count.tallies import Counted
from fpeval.count.tally import Tally

# A box above this quantile of its class's hits scores like a real object.
LIKE_REAL = 0.25


class ReviewCounts(Record, frozen=True):
    """`pending` false positives decide the result, score like real objects, and have no mark."""

    real: int = 0
    false: int = 0
    unsure: int = 0
    pending: int = 0
    unmatched: int = 0

    @classmethod
    def of(cls, marks: Ints, pending: int, unmatched: int) -> ReviewCounts:
        real, false, unsure = np.bincount(marks, minlength=len(MARKS)).tolist()
        return cls(real, false, unsure, pending, unmatched)


@dataclass(frozen=True, eq=False, repr=False)
class Queue:
    """The top of each class's false positives, by falling score, as rows of the detections."""

    rows: Ints
    # The mark on each, or -1.
    mark: Ints
    # Those that have no mark and could be real, as a duplicate cannot.
    open: Bools
    deciding: Bools
    like_real: Bools

    @property
    def pending(self) -> Bools:
        return self.open & self.deciding & self.like_real


class Marked(NamedTuple):
    """For one target: the images that only a real mark keeps from being negatives, and the first
    rank at which an unreviewed box raises a false alarm.
    """

    images: Ints
    depth: int


def like_real_above(tally: Counted) -> Floats:
    """That quantile of each target's hits' scores, which are already in order."""
    scores, hits = np.append(tally.score.take(tally.hits), 0), tally.total(tally.hits)
    place = tally.earlier(tally.hits) + (1 - LIKE_REAL) * (hits - 1)
    quantile = np.interp(place, np.arange(len(scores)), scores).astype(np.float32)
    return np.where(hits > 0, quantile, np.float32(np.inf))


def unseen_objects(tally: Tally, marked: Marked) -> float:
    """How many negatives hold an object that never alarmed, or not above the review's depth.

    The review found its images among the alarms down to some score. At that score the model alarms
    on a share of the labelled positives, and presumably on the same share of the unlabelled ones.
    """
    own = np.flatnonzero(np.isin(tally.image, marked.images))
    firsts = np.sort(own[np.unique(tally.image[own], return_index=True)[1]])
    if not len(firsts) or not tally.positives:
        return 0.0
    # Marks from another model's review lie below this one's depth, so both depths are tried.
    depths = np.array([min(marked.depth, firsts[-1] + 1), firsts[-1] + 1])
    caught = (count(tally.true_alarms, depths) + 1) / (tally.positives + 1)
    implied = float((count(firsts, depths) / caught).max())
    return float(np.clip(implied - len(marked.images), 0, 0.9 * tally.negatives))
