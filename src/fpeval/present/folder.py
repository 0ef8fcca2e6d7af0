"""Write result files atomically, and never over a file that we did not write."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from fpeval.core.errors import InputError, some
from fpeval.core.files import atomic, sha256
from fpeval.read.documents import read_json

MANIFEST = ".fpeval.json"
Writer = Callable[[Path], object]


def write_folder(folder: Path, writers: Mapping[str, Writer]) -> list[Path]:
    """No file is replaced until all have been written. The manifest lists our files' hashes."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out {folder} is a file. Give a folder.")
    manifest = folder / MANIFEST
    ours: dict[str, list[str]] = (
        read_json(manifest, dict[str, list[str]]) if manifest.exists() else {}
    )
    present = {name: _hash(folder / name) for name in writers if os.path.lexists(folder / name)}
    if foreign := [name for name, digest in present.items() if digest not in ours.get(name, ())]:
        raise InputError(
            f"{folder} has files that fpeval did not write, or that were edited since: "
            f"{some(foreign, 8)}. Nothing was written. Move them, or give another --out."
        )
    with ExitStack() as stack:
        for name, write in writers.items():
            partial = stack.enter_context(atomic(folder / name))
            write(partial)
            # The old hash stays too, in case we are stopped before the file is replaced.
            ours[name] = [sha256(partial), *filter(None, [present.get(name)])]
        with atomic(manifest) as partial:
            partial.write_text(json.dumps(ours, indent=1))
    return [folder / name for name in writers]


def _hash(path: Path) -> str:
    return sha256(path) if path.is_file() and not path.is_symlink() else ""
