"""What this process may use of the machine, within any container's limits."""

from __future__ import annotations

import math
import os
import sys
from pathlib import Path

from fpeval.core.errors import InputError

CGROUP = Path("/sys/fs/cgroup")
# More threads than this wait for the GIL.
MOST_THREADS = 8


def all_cores() -> int:
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    quota = _numbers("cpu.max") or _numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min(usable, math.ceil(quota[0] / quota[1])) if len(quota) == 2 else usable


def cores() -> int:
    return min(all_cores(), MOST_THREADS)


def free_memory() -> int:
    import psutil

    free = int(psutil.virtual_memory().available)
    limit = _numbers("memory.max") or _numbers("memory/memory.limit_in_bytes")
    # A container's own figure for its use counts cached files, which it can drop.
    return min(free, limit[0] - int(psutil.Process().memory_info().rss)) if limit else free


def _numbers(*files: str) -> list[int]:
    """Without a limit, a file is missing, or holds "max" or -1."""
    try:
        words = [word for file in files for word in (CGROUP / file).read_text().split()]
    except OSError:
        return []
    return [int(word) for word in words if word.isdecimal()]


def require_opencv() -> None:
    try:
        import cv2  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"OpenCV cannot be loaded ({error}). On a server, run `apt install libgl1 "
            "libglib2.0-0`, or replace opencv-python with opencv-python-headless."
        ) from None
