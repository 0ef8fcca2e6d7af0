"""Spare the page faults that would otherwise take a quarter of the time on large inputs."""

import sys

import numpy as np


def prime_heap() -> None:
    """Allocate and free a few blocks that are never touched, and so cost no memory.

    After the first, glibc reuses freed blocks up to that size instead of returning each to the
    system. The others then come from its heap, where NumPy asks for huge pages, and later arrays
    inherit those. With other allocators this does nothing.
    """
    if (tracer := sys.modules.get("tracemalloc")) and tracer.is_tracing():
        # It would report the untouched blocks as the peak.
        return
    np.empty(30 << 20, np.uint8)
    [np.empty(28 << 20, np.uint8) for _ in range(2)]
