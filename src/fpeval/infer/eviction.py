"""Keep the cache within its size, and away from the shards that any command is using."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from fpeval.core.errors import InputError

DEFAULT_GIGABYTES = 10
# A run that was stopped this lately may be resumed, or used by the next command.
_RECENT_SECONDS = 3600
_SHARD = re.compile(r"([0-9a-f]{32}/[0-9a-f]{32})(\.skipped)?\.parquet")
_LEASES = ".leases"


def size_limit() -> float:
    given = os.environ.get("FPEVAL_CACHE_GB") or str(DEFAULT_GIGABYTES)
    if not re.fullmatch(r"\d*\.?\d+", given):
        raise InputError(f"FPEVAL_CACHE_GB must be a number of gigabytes, not {given!r}.")
    return 1e9 * float(given)


@contextmanager
def leased(root: Path, shards: list[Path]) -> Iterator[None]:
    """A lease is a list of shards, and a lock beside it that ends with its process."""
    listing = root / _LEASES / f"{os.urandom(8).hex()}.txt"
    with ExitStack() as stack:
        # A cache that cannot be written to can still be read.
        with suppress(OSError):
            listing.parent.mkdir(parents=True, exist_ok=True)
            with _guard(root):
                stack.callback(_remove_lease, listing)
                stack.enter_context(FileLock(listing.with_suffix(".lock")))
                listing.write_text("\n".join(f"{own.parent.name}/{own.stem}" for own in shards))
        yield


def drop_least_used(root: Path, limit: float) -> None:
    """Only shards are touched, since the folder may be one that the user keeps other files in."""
    shards = []
    for path in root.glob("*/*.parquet"):
        if named := _SHARD.fullmatch(path.relative_to(root).as_posix()):
            with suppress(OSError):
                shards.append((path.stat(), path, named[1]))
    excess = sum(stat.st_size for stat, _, _ in shards) - limit
    with _guard(root):
        in_use = _leased_shards(root)
        for stat, path, name in sorted(shards, key=lambda shard: shard[0].st_mtime):
            if excess <= 0 or stat.st_mtime > time.time() - _RECENT_SECONDS:
                return
            if name not in in_use:
                excess -= stat.st_size
                _remove_shard(path, in_use)


def _guard(root: Path) -> FileLock:
    """No lease is taken while shards are being dropped."""
    return FileLock(root / _LEASES / "guard")


def _leased_shards(root: Path) -> set[str]:
    names: set[str] = set()
    for listing in (root / _LEASES).glob("*.txt"):
        try:
            with FileLock(listing.with_suffix(".lock"), timeout=0):
                pass
        except Timeout:
            with suppress(FileNotFoundError):
                names.update(listing.read_text().split())
        else:
            _remove_lease(listing)
    return names


def _remove_lease(listing: Path) -> None:
    for path in (listing, listing.with_suffix(".lock")):
        with suppress(OSError):
            path.unlink()


def _remove_shard(path: Path, in_use: set[str]) -> None:
    with suppress(OSError):
        path.unlink()
        if not any(name.startswith(path.parent.name) for name in in_use):
            path.parent.rmdir()
