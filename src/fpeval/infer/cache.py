"""Cut a run into shards, and keep each finished one, so that a rerun does only what is missing."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import time
import zlib
from contextlib import closing, suppress
from pathlib import Path

from platformdirs import user_cache_path

from fpeval.core.errors import InputError, cannot_apply, unreadable
from fpeval.core.files import atomic
from fpeval.core.notes import Note
from fpeval.core.options import InferenceOptions
from fpeval.core.parallel import progress
from fpeval.core.tables import Images
from fpeval.infer.shard import Shard
from fpeval.infer.spec import Spec
from fpeval.infer.workers import run_shards
from fpeval.read.arrow import open_parquet
from fpeval.read.predictions.saved import FORMAT_VERSION, read_header, schema_for

SHARD_IMAGES = 32
DEFAULT_GIGABYTES = 10
# What was used this lately may be in use still, by this command or another.
_IN_USE_SECONDS = 3600
_SHARD = re.compile(r"[0-9a-f]{32}/[0-9a-f]{32}(\.skipped)?\.parquet")


def cached_run(
    weights: Path, images: Images, settings: InferenceOptions, notes: list[Note]
) -> list[Path]:
    """The shard files that together hold the model's predictions on images or clips, in order."""
    spec, video = Spec.of(weights, settings), images.timings is not None
    if not images.paths or not any(map(os.path.exists, images.paths)):
        raise InputError(
            "Running weights needs the images, which were not found. Give `images=DIR`."
        )
    root = Path(
        settings["cache_dir"] or os.environ.get("FPEVAL_CACHE") or user_cache_path("fpeval")
    )
    limit, folder = _limit(), root / _digest([FORMAT_VERSION, *spec.key()])
    typical = 1 if video else max(SHARD_IMAGES, 8 * (settings["batch"] or 1))
    shards = _cut(images.names, images.paths, typical, video)
    files = [folder / f"{_digest([s.names, *map(_identity, s.paths)])}.parquet" for s in shards]
    if settings["skip_unreadable"]:
        files = [holed if (holed := _with_holes(file)).exists() else file for file in files]

    todo = [number for number, file in enumerate(files) if not _whole(file)]
    with closing(run_shards(spec, [shards[number] for number in todo])) as finished:
        for place, (file, broken) in progress(finished, f"Running {weights.name}", len(todo)):
            if broken and not settings["skip_unreadable"]:
                raise unreadable(broken[0])
            number = todo[place]
            files[number] = _with_holes(files[number]) if broken else files[number]
            with atomic(files[number]) as partial, partial.open("wb") as stream:
                shutil.copyfileobj(file, stream)
    for used in files:
        with suppress(OSError):
            os.utime(used)
    if todo:
        _drop_least_used(root, limit)
    header, ran = read_header(files[0]), sum(len(shards[number].paths) for number in todo)
    assert header is not None
    notes += spec.check(header.settings)
    if settings["floor"] is not None and (header.floor or 0) > settings["floor"]:
        why = Note("exported_conf", weights=weights.name, floor=header.floor)
        notes.append(cannot_apply("floor", why, settings["optional"]))
    notes.append(
        Note(
            "ran_weights",
            weights=weights.name,
            ran=ran,
            noun=images.noun,
            cached=len(images) - ran,
            cache=root,
        )
    )
    return files


def _limit() -> float:
    given = os.environ.get("FPEVAL_CACHE_GB") or str(DEFAULT_GIGABYTES)
    if not re.fullmatch(r"\d*\.?\d+", given):
        raise InputError(f"FPEVAL_CACHE_GB must be a number of gigabytes, not {given!r}.")
    return 1e9 * float(given)


def _drop_least_used(root: Path, limit: float) -> None:
    """Only shards are touched, since the folder may be one that the user keeps other files in."""
    shards = []
    for path in root.glob("*/*.parquet"):
        if _SHARD.fullmatch(path.relative_to(root).as_posix()):
            with suppress(OSError):
                shards.append((path.stat(), path))
    excess = sum(stat.st_size for stat, _ in shards) - limit
    for stat, path in sorted(shards, key=lambda shard: shard[0].st_mtime):
        if excess <= 0 or stat.st_mtime > time.time() - _IN_USE_SECONDS:
            return
        excess -= stat.st_size
        with suppress(OSError):
            path.unlink()
            path.parent.rmdir()


def _cut(names: list[str], paths: list[str], typical: int, video: bool) -> list[Shard]:
    """Names decide where shards end, so adding an image changes one shard and not all after it."""
    shards, start = [], 0
    for end, name in enumerate(names, start=1):
        chosen = zlib.crc32(os.fsencode(name)) % typical == 0 and end - start >= typical // 4
        if chosen or end - start == 2 * typical or end == len(names):
            shards.append(Shard(names[start:end], paths[start:end], video))
            start = end
    return shards


def _identity(path: str) -> tuple[object, ...]:
    """Programs can set a file's modification time back, but not its change time."""
    try:
        stat = os.stat(path)
    except OSError:
        return (path,)
    return path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino


def _with_holes(file: Path) -> Path:
    """A shard with unreadable images serves only runs that asked to skip them."""
    return file.with_name(file.name.partition(".")[0] + ".skipped.parquet")


def _whole(file: Path) -> bool:
    """Reading it all checks each page's checksum."""
    if not file.exists():
        return False
    try:
        with open_parquet(file) as shard:
            for group in range(shard.num_row_groups):
                shard.read_row_group(group, use_threads=False).validate(full=True)
            header = read_header(file)
            return bool(header and shard.schema_arrow.equals(schema_for(header)))
    except InputError:
        return False


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
