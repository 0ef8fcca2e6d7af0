"""The one way to put detections under what ships: a list of steps, each of which drops some.

Evaluation, the held-out split, video, the report, `Thresholds.apply` and `Monitor` all come here.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fpeval.core.parallel import thread_map
from fpeval.core.tables import Array, Bools, Detections, Floats, Ints

# Pictures are settled in parts of about so many boxes, in the cache and on every core. On two
# cores that makes an evaluation with filters 1.3 times as fast.
_ROWS_AT_ONCE = 1 << 15


@dataclass(frozen=True, eq=False, repr=False)
class ModelOutput:
    """What a model gave on some images or clips. A box's class is its place in `names`."""

    boxes: Detections
    names: Sequence[str]
    # Each image's width and height, in the units of the boxes. Both are pixels where that matters.
    sizes: Floats
    # Each image's camera, where a step asks for it.
    cameras: Array | None = None


# Which of the boxes that are left it keeps.
Step = Callable[[ModelOutput], Bools]


def kept_under(steps: Sequence[Step], output: ModelOutput) -> Bools:
    """Each step sees only the boxes that those before it have kept, and whole pictures."""
    kept = np.zeros(len(output.boxes), bool)

    def settle(rows: Ints) -> None:
        for step in steps:
            rows = rows[step(replace(output, boxes=output.boxes.take(rows)))]
        kept[rows] = True

    thread_map(settle, _parts(picture_numbers(output.boxes)))
    return kept


def picture_numbers(boxes: Detections) -> Ints:
    """A number for each box's image, or frame."""
    if boxes.frame is None:
        return boxes.image
    return np.unique(boxes.image.astype(np.int64) << 32 | boxes.frame, return_inverse=True)[1]


def _parts(picture: Ints) -> list[Ints]:
    order = np.argsort(picture, kind="stable")
    firsts = picture[order[_ROWS_AT_ONCE::_ROWS_AT_ONCE]]
    return np.split(order, picture.searchsorted(firsts, sorter=order))
