"""Write one command's files into a folder: atomically, apart from another's, and losing nothing."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from fpeval.core.errors import InputError
from fpeval.core.files import atomic, flush, sha256
from fpeval.core.records import Record
from fpeval.core.text import some
from fpeval.read.documents import read_json

MANIFEST = ".fpeval.json"
THRESHOLDS = "thresholds.yaml"
EARLIER = "earlier"
_LOCK = ".fpeval.lock"
_STAGING = ".partial"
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
    from filelock import FileLock

    if folder.exists() and not folder.is_dir():
        raise InputError(f"`out=` must be a folder, but {folder} is a file.")
    _refuse_foreign_files(folder, writers)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(_STAGING, ".", folder) as staging:
        fresh = {name: Path(staging, name) for name in writers}
        for name, write in writers.items():
            write(fresh[name])
            flush(fresh[name])
        # Commands write side by side, and take turns to change the folder.
        with FileLock(folder / _LOCK):
            moved = _put_in_place(folder, fresh, inputs)
    return Written([folder / name for name in writers], moved)


def _refuse_foreign_files(folder: Path, names: Iterable[str]) -> None:
    # Another command lists a file before it puts it there, so the list is read last.
    present = {name: _hash(folder / name) for name in names if os.path.lexists(folder / name)}
    ours = _read_manifest(folder)
    if foreign := [name for name, digest in present.items() if digest not in ours.get(name, ())]:
        raise InputError(
            f"{folder} has files that fpeval did not write, or that were edited since: "
            f"{some(foreign, 8)}. Nothing was written. Move them, or give another `out=`."
        )


def _put_in_place(folder: Path, fresh: Mapping[str, Path], inputs: Collection[str]) -> list[Path]:
    """Whatever could not be made again is moved aside first. Gives its new places."""
    ours = _read_manifest(folder)
    read = set(map(os.path.realpath, inputs))
    hashes = {name: sha256(path) for name, path in fresh.items()}
    earlier = next(
        place for n in count(1) if not os.path.lexists(place := folder / f"{EARLIER}-{n}")
    )
    moved = []

    def move_aside(name: str) -> None:
        earlier.mkdir(exist_ok=True)
        moved.append((folder / name).rename(earlier / name))

    # An input stays where it is unless it is replaced; an earlier command's other files go.
    listed = {}
    for name in {**ours, THRESHOLDS: []}:
        if name in fresh or name != Path(name).name or not _hash(folder / name):
            continue
        if os.path.realpath(folder / name) not in read:
            move_aside(name)
        elif name in ours:
            listed[name] = ours[name]

    # The last hash stays too, in case we are stopped before its file is replaced.
    for name in fresh:
        listed[name] = [hashes[name], *({_hash(folder / name)} & {*ours.get(name, ())})]
    with atomic(folder / MANIFEST) as partial:
        partial.write_text(json.dumps(listed, indent=1))

    for name, path in fresh.items():
        place = folder / name
        if os.path.lexists(place) and (now := _hash(place)) != hashes[name]:
            edited = now not in ours.get(name, ())
            if edited or name == THRESHOLDS or os.path.realpath(place) in read:
                move_aside(name)
        path.replace(place)
    return moved


def _read_manifest(folder: Path) -> dict[str, list[str]]:
    path = folder / MANIFEST
    return dict(read_json(path, dict[str, list[str]])) if path.exists() else {}


def check_empty(folder: Path) -> None:
    """What a command that was killed left of its staging does not count."""
    if not folder.exists():
        return
    if not folder.is_dir() or any(path.suffix != _STAGING for path in folder.iterdir()):
        raise InputError(f"{folder} exists and is not empty. Give a new folder.")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A folder whose contents become those of `out` only if the block ends well.

    A folder that exists is filled, not replaced: it may be the working one, or a mount.
    """
    existed = out.is_dir()
    beside = out if existed else out.absolute().parent
    beside.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(_STAGING, ".", beside) as staging:
        root = Path(staging, "dataset")
        root.mkdir()
        yield root
        check_empty(out)
        if existed:
            for path in list(root.iterdir()):
                path.rename(out / path.name)
        else:
            root.replace(out)


def write_text(path: Path, text: str) -> None:
    path.write_text(text, "utf-8", errors="backslashreplace")


def _hash(path: Path) -> str:
    return sha256(path) if path.is_file() and not path.is_symlink() else ""
