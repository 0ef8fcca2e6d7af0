"""A short text that tells whether some images are, even in part, those that a filter was tuned on.

Each image sets one bit of a bitmap, as in a Bloom filter. Other images hit set bits only by chance.
Images go by their bytes where those are to be had, since splits often repeat each other's names.
"""

from __future__ import annotations

import base64
import hashlib
import os
from collections.abc import Iterable

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.tables import Images, Ints, Run

# A fifth of the bits are then set, so seven known images in a row are enough to tell.
_BITS_AN_IMAGE = 4
_FEWEST_BITS = 256
# A larger set is sampled, so that the text stays under 3 kB for each bitmap.
_MOST_IMAGES = 4096
# Of taking other images for these.
_RISK = 1e-4
# With the file's size, its end tells images apart, and is quick to read.
_LAST_BYTES = 4096
# A few pictures that stand in for many images say less than their names.
_FEWEST_DISTINCT = 5


def fingerprint(images: Images) -> str:
    return " ".join(f"{kind}:{_bitmap(keys)}" for kind, keys in _keys(images).items())


def has_any_of(text: str, run: Run) -> bool:
    """Whether more of a run's images are in a fingerprint than chance would put there."""
    given = {kind: rest for kind, _, rest in (part.partition(":") for part in text.split())}
    if "sha256" in given:
        return given["sha256"] == _hash_of_names(run)
    keys = _keys(run.dataset.images)
    kind = "files" if "files" in given and "files" in keys else "names"
    try:
        return _beyond_chance(given[kind], keys[kind])
    except (KeyError, ValueError):
        raise InputError("The filters' `suggested_on` is damaged. Copy it again, whole.") from None


def _keys(images: Images) -> dict[str, Ints]:
    keys = {"names": _hashed(os.fsencode(name.rpartition("/")[2]) for name in images.names)}
    files = _hashed(map(_end_of, filter(os.path.isfile, images.paths or ())))
    if len(files) >= _FEWEST_DISTINCT:
        keys["files"] = files
    return keys


def _end_of(path: str) -> bytes:
    size = os.path.getsize(path)
    with open(path, "rb") as stream:
        stream.seek(max(size - _LAST_BYTES, 0))
        return b"%d" % size + stream.read()


def _hashed(values: Iterable[bytes]) -> Ints:
    digests = (hashlib.blake2s(value, digest_size=7).digest() for value in values)
    return np.unique(np.array([int.from_bytes(digest, "big") for digest in digests], np.int64))


def _bitmap(keys: Ints) -> str:
    """As `step:length:bits`. Only the keys that `step` divides are in it."""
    step = len(keys) // _MOST_IMAGES + 1
    sample = keys[keys % step == 0] // step
    bits = np.zeros(max(_BITS_AN_IMAGE * len(sample), _FEWEST_BITS), bool)
    bits[sample % len(bits)] = True
    return f"{step}:{len(bits)}:{base64.b64encode(np.packbits(bits).tobytes()).decode()}"


def _beyond_chance(bitmap: str, keys: Ints) -> bool:
    from scipy.special import bdtrc

    step, length, text = bitmap.split(":")
    bits = np.unpackbits(np.frombuffer(base64.b64decode(text), np.uint8))
    if not 0 < int(length) <= len(bits) or int(step) < 1:
        raise ValueError
    bits = bits[: int(length)]
    sample = keys[keys % int(step) == 0] // int(step)
    hits = int(bits[sample % len(bits)].sum())
    return bool(bdtrc(hits - 1, len(sample), bits.mean()) < _RISK)


def _hash_of_names(run: Run) -> str:
    """The form that version 0.2 wrote, which knows only the very same set."""
    names = np.compress(~run.added, run.dataset.images.names)
    bases = sorted(str(name).rpartition("/")[2] for name in names)
    return hashlib.sha256(ascii(bases).encode()).hexdigest()[:16]
