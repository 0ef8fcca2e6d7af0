"""Walk down the confs and stop at the first that fails, which keeps each test's confidence."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fpeval.core.tables import Bools, Ints

PROBES = 48


def passing_run(holds: Callable[[Ints], Bools], candidates: int) -> int:
    """How many candidates, from the first, hold before one fails.

    It probes a few rising positions at a time, then narrows in on the first that failed.
    """
    passed, failed = 0, candidates
    while passed < failed:
        probes = np.linspace(passed, failed - 1, min(PROBES, failed - passed)).round().astype(int)
        held = holds(probes)
        if held.all():
            return failed
        first = int(np.argmin(held))
        passed, failed = int(probes[first - 1]) + 1 if first else passed, int(probes[first])
    return passed
