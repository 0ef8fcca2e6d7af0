"""The objects that a review implies to be unlabelled, but could not see."""

from __future__ import annotations

import numpy as np

from fpeval.core.tables import Ints
from fpeval.count.ranked import RankedDetections

# However few of its objects a model alarms on, some negatives are taken to be true ones.
_MOST_UNSEEN = 0.9


def unseen_objects(target: RankedDetections, marked_images: Ints, depth: int) -> float:
    """How many negatives hold an object that never alarmed, or not above the review's depth.

    Only a real mark keeps `marked_images` from being negatives. `depth` is the first index at which
    an unreviewed box raises a false alarm.

    The review found its images among the alarms down to some score. At that score the model alarms
    on a share of the labelled positives, and presumably on the same share of the unlabelled ones.
    """
    own = np.flatnonzero(np.isin(target.image, marked_images))
    firsts = np.sort(own[np.unique(target.image[own], return_index=True)[1]])
    if not len(firsts) or not target.positives:
        return 0.0
    # Marks from another model's review lie below this one's depth, so both depths are tried.
    depths = np.array([min(depth, firsts[-1] + 1), firsts[-1] + 1])
    caught = (target.count(target.true_alarms, depths) + 1) / (target.positives + 1)
    implied = float((target.count(firsts, depths) / caught).max())
    return float(np.clip(implied - len(marked_images), 0, _MOST_UNSEEN * target.negatives))
