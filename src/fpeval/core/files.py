"""Hashing and atomic writing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fpeval.core.options import PathLike


def sha256(path: PathLike) -> str:
    """The hash of a file, or of the files in a folder, as some exported models are."""
    import hashlib

    digest = hashlib.sha256()
    path = Path(path)
    for file in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
        with file.open("rb") as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a temporary path, which becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        yield partial
        flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """So that a file which takes another's place is whole after a power cut."""
    with path.open("r+b") as stream:
        os.fsync(stream.fileno())
