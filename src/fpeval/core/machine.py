"""What this process may use of the machine, within the limits of its cgroup."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from fpeval.core.errors import InputError

CGROUP = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
# More threads than this wait for the GIL.
MOST_THREADS = 8


def all_cores() -> int:
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    for group in _own_groups("cpu"):
        quota = _numbers(group, "cpu.max") or _numbers(
            group, "cpu.cfs_quota_us", "cpu.cfs_period_us"
        )
        if len(quota) == 2:
            usable = min(usable, math.ceil(quota[0] / quota[1]))
    return usable


def cores() -> int:
    return min(all_cores(), MOST_THREADS)


def free_memory() -> int:
    import psutil

    free = int(psutil.virtual_memory().available)
    # A group's own figure for its use counts cached files, which it can drop.
    used = int(psutil.Process().memory_info().rss)
    for group in _own_groups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            for limit in _numbers(group, name):
                free = min(free, limit - used)
    return free


def _own_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of all above it, as any of them may set a limit."""
    try:
        lines = OWN_CGROUPS.read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, place = line.split(":", 2)
        # Version 2 names no controller, and version 1 has a tree for each.
        if not controllers or controller in controllers.split(","):
            root = CGROUP / controller if controllers else CGROUP
            own = PurePosixPath(place.lstrip("/"))
            yield from (root / each for each in (own, *own.parents))


def _numbers(group: Path, *files: str) -> list[int]:
    """Without a limit, a file is missing, or holds "max" or -1."""
    try:
        words = [word for file in files for word in (group / file).read_text().split()]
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
