"""Write one command's files into a folder: atomically, apart from another's, and losing nothing."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from fpeval.core.errors import InputError
from fpeval.core.files import atomic, sha256
from fpeval.core.records import Record
from fpeval.core.text import some
from fpeval.read.documents import read_json

MANIFEST, THRESHOLDS, EARLIER = ".fpeval.json", "thresholds.yaml", "earlier"
Writer = Callable[[Path], object]


class Written(Record, frozen=True):
    """`moved` are the new places of an earlier command's files."""

    files: list[Path]
    moved: list[Path]

    @property
    def note(self) -> str:
        names = some((path.name for path in self.moved), 12)
        return f"Moved an earlier command's {names} to {self.moved[0].parent}"


def write_folder(
    folder: Path, writers: Mapping[str, Writer], inputs: Collection[str] = ()
) -> Written:
    """No file is replaced until all have been written. The manifest lists our files' hashes."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"`out=` must be a folder, but {folder} is a file.")
    manifest = folder / MANIFEST
    ours = read_json(manifest, dict[str, list[str]]) if manifest.exists() else {}
    names = [name for name in {**ours, THRESHOLDS: [], **writers} if name == Path(name).name]
    present = {name: _hash(folder / name) for name in names if os.path.lexists(folder / name)}
    edited = [name for name, digest in present.items() if digest not in ours.get(name, ())]
    if foreign := [name for name in edited if name in writers]:
        raise InputError(
            f"{folder} has files that fpeval did not write, or that were edited since: "
            f"{some(foreign, 8)}. Nothing was written. Move them, or give another `out=`."
        )
    read = {
        name for name in present if os.path.realpath(folder / name) in map(os.path.realpath, inputs)
    }
    with ExitStack() as stack:
        fresh = {}
        for name, write in writers.items():
            write(partial := stack.enter_context(atomic(folder / name)))
            fresh[name] = sha256(partial)
        # An input stays where it is unless it would be replaced; other files go unless they are.
        replaced = [n for n in present if n in fresh and fresh[n] != present[n]]
        aside = [n for n in present if n not in fresh and n not in read and present[n]]
        aside += [n for n in replaced if n == THRESHOLDS or n in read]
        moved = _move_aside(folder, aside)
        # The old hashes stay too, in case we are stopped before the files are replaced.
        listed = {name: ours[name] for name in read if name in ours}
        listed |= {name: [fresh[name], *filter(None, [present.get(name)])] for name in fresh}
        with atomic(manifest) as partial:
            partial.write_text(json.dumps(listed, indent=1))
    return Written([folder / name for name in writers], moved)


def write_text(path: Path, text: str) -> None:
    path.write_text(text, "utf-8", errors="backslashreplace")


def _move_aside(folder: Path, names: list[str]) -> list[Path]:
    if not names:
        return []
    places = (folder / f"{EARLIER}-{number}" for number in count(1))
    (place := next(place for place in places if not os.path.lexists(place))).mkdir()
    return [(folder / name).rename(place / name) for name in names]


def _hash(path: Path) -> str:
    return sha256(path) if path.is_file() and not path.is_symlink() else ""
