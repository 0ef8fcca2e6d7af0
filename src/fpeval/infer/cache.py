"""Cut a run into shards, and keep each finished one, so that a rerun does only what is missing."""

from __future__ import annotations

import hashlib
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from fpeval.core.errors import InputError, cannot_apply, unreadable
from fpeval.core.files import atomic
from fpeval.core.notes import Note
from fpeval.core.parallel import progress
from fpeval.core.tables import Images
from fpeval.infer.eviction import drop_least_used, leased, size_limit
from fpeval.infer.shard import Shard
from fpeval.infer.spec import Spec
from fpeval.infer.workers import run_shards
from fpeval.read.arrow import open_parquet
from fpeval.read.predictions.saved import FORMAT_VERSION, read_header, schema_for

# A shard is a second or two of work on a CPU, which is what a stopped run loses.
SHARD_IMAGES = 32
_BATCHES_A_SHARD = 8


@contextmanager
def cached_run(spec: Spec, images: Images, notes: list[Note]) -> Iterator[list[Path]]:
    """The shard files that together hold the model's predictions on images or clips, in order.

    No command evicts them until the block ends.
    """
    settings = spec.asked
    video = images.timings is not None
    if not images.paths or not any(map(os.path.exists, images.paths)):
        raise InputError(
            "Running weights needs the images, which were not found. Give `images=DIR`."
        )
    root = Path(
        settings["cache_dir"] or os.environ.get("FPEVAL_CACHE") or user_cache_path("fpeval")
    )
    limit = size_limit()
    folder = root / _digest([FORMAT_VERSION, *spec.key()])
    typical = 1 if video else max(SHARD_IMAGES, _BATCHES_A_SHARD * (settings["batch"] or 1))
    shards = _cut(images.names, images.paths, typical, video)
    files = [folder / f"{_digest([s.names, *map(_identity, s.paths)])}.parquet" for s in shards]
    with leased(root, files):
        files, ran = _completed(spec, shards, files)
        if ran:
            drop_least_used(root, limit)
        name = os.path.basename(spec.weights)
        header = read_header(files[0])
        assert header is not None
        notes += spec.check(header.settings)
        if settings["floor"] is not None and (header.floor or 0) > settings["floor"]:
            why = Note("exported_conf", weights=name, floor=header.floor)
            notes.append(cannot_apply("floor", why, settings["optional"]))
        cached = len(images) - ran
        notes.append(
            Note("ran_weights", weights=name, ran=ran, noun=images.noun, cached=cached, cache=root)
        )
        yield files


def _completed(spec: Spec, shards: list[Shard], files: list[Path]) -> tuple[list[Path], int]:
    """Run the shards that are not there. Gives every shard's file, and how many images ran."""
    skip = spec.asked["skip_unreadable"]
    files = [_with_holes(own) if skip and _with_holes(own).exists() else own for own in files]
    todo = [number for number, file in enumerate(files) if not _whole(file)]
    label = f"Running {os.path.basename(spec.weights)}"
    with closing(run_shards(spec, [shards[number] for number in todo])) as finished:
        for place, (file, broken) in progress(finished, label, len(todo)):
            number = todo[place]
            if broken and not skip:
                raise unreadable(broken[0])
            if broken:
                files[number] = _with_holes(files[number])
            with atomic(files[number]) as partial, partial.open("wb") as stream:
                shutil.copyfileobj(file, stream)
    for used in files:
        with suppress(OSError):
            os.utime(used)
    return files, sum(len(shards[number].paths) for number in todo)


def _cut(names: list[str], paths: list[str], typical: int, video: bool) -> list[Shard]:
    """Names decide where shards end, so adding an image changes one shard and not all after it."""
    shards = []
    start = 0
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
