"""Runs saved with different floors can be compared only where all of them have data."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fpeval.core.notes import Note
from fpeval.core.tables import Floor, Run
from fpeval.count.confs import conf_keeping

# Files with one floor still differ a little in their lowest scores.
# So an inferred floor is lower only by this ratio, with more than so many detections under it.
SAME_FLOOR_RATIO = 1.1
SAME_FLOOR_DETECTIONS = 10


def cut_to_common_floor(
    runs: list[Run], names: list[str], same_conf: bool
) -> tuple[list[Run], list[int], list[Note]]:
    """The runs, cut at the highest floor; those whose floor it is, if any was cut; and notes.

    A lower floor with no more detections is only another scale of scores. So unless they share a
    conf, a run is never cut to fewer detections than the one with the highest floor has.
    """
    floors = [run.floor.conf if len(run.detections) or run.floor.known else 0 for run in runs]
    shortest = int(np.argmax(floors))
    floor = floors[shortest]
    depth = 0 if same_conf else len(runs[shortest].detections)
    common = []
    notes = []
    for run, name in zip(runs, names, strict=True):
        certain = run.floor.known and runs[shortest].floor.known
        if run.floor.conf * (1 if certain else SAME_FLOOR_RATIO) < floor:
            cut = min(floor, _conf_keeping_at_least(run, depth))
            keep = run.detections.score > np.float32(cut)
            if np.count_nonzero(~keep) > (0 if certain else SAME_FLOOR_DETECTIONS):
                run = replace(run, detections=run.detections.take(keep), floor=Floor(cut, False))
                notes.append(
                    Note("cut_to_floor", run=name, cut=cut, other=names[shortest], floor=floor)
                )
        common.append(run)
    return common, [n for n, own in enumerate(floors) if notes and own == floor], notes


def _conf_keeping_at_least(run: Run, detections: int) -> float:
    scores = np.sort(run.detections.score)[::-1]
    if detections == 0:
        return 1.0
    if detections >= len(scores):
        return run.floor.conf
    kept = np.array([np.count_nonzero(scores >= scores[detections - 1])])
    return float(conf_keeping(scores, kept, run.floor.conf, near_high=True)[0])
