"""`thresholds.yaml`: a conf for each class, and a way to apply them to Ultralytics `Results`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec
import numpy as np

from fpeval.core.errors import InputError, some
from fpeval.core.options import DEFAULT_CONF, PathLike
from fpeval.core.tables import Document
from fpeval.read.documents import read_yaml
from fpeval.read.names import name_key

# Files of every released format version must stay readable.
FORMAT_VERSION = 1
Results = TypeVar("Results")


class _Entry(msgspec.Struct):
    conf: float | None


class _File(msgspec.Struct):
    classes: dict[str, _Entry]
    overall: _Entry | None = None
    provenance: dict[str, Any] = {}


class Thresholds:
    """A class whose own budget could not be met takes the shared conf, if there is one."""

    def __init__(self, document: Document, source: object = "The thresholds") -> None:
        self.document, self.source = document, source
        if str(version := document.get("format_version")) != str(FORMAT_VERSION):
            problem = "no `format_version`" if version is None else f"format version {version}"
            raise InputError(f"{source} has {problem}; this fpeval reads version {FORMAT_VERSION}.")
        try:
            file = msgspec.convert(document, _File, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"{source}: {error}.") from None
        shared = file.overall.conf if file.overall else None
        self.provenance = file.provenance
        self.confs = {n: shared if e.conf is None else e.conf for n, e in file.classes.items()}
        self.borrowed = [name for name, entry in file.classes.items() if entry.conf is None]
        if not self.confs or not all(0 <= (conf or 0) <= 1 for conf in self.confs.values()):
            raise InputError(f"{source}: `classes` must give each class a conf from 0 to 1.")
        self._by_key = {name_key(name): name for name in self.confs}

    @classmethod
    def load(cls, path: PathLike) -> Thresholds:
        return cls(read_yaml(path), path)

    def to_yaml(self) -> str:
        import yaml

        return yaml.safe_dump(self.document, sort_keys=False, allow_unicode=True)

    def of(self, name: str) -> float:
        listed = name if name in self.confs else self._by_key.get(name_key(name))
        if listed is None:
            raise InputError(f"{self.source} has no class {name!r}, only {some(self.confs, 8)}.")
        if (conf := self.confs[listed]) is None:
            raise InputError(f"{self.source} has no conf for {name!r}: its budget was not met.")
        return conf

    @property
    def lowest(self) -> float:
        """The conf to give `predict`, before `apply`."""
        return min(map(self.of, self.confs))

    def apply(self, results: Results, *, others: float = DEFAULT_CONF) -> Results:
        """Keep the detections with `score > conf` of their class; `others` serves unlisted classes.

        Takes one `Results`, a list of them or a stream, and gives back the same kind.
        """
        given: Any = results
        if not hasattr(given, "orig_shape"):
            stream: Iterable[Any] = (self.apply(one, others=others) for one in given)
            return list(stream) if isinstance(given, list | tuple) else stream  # type: ignore[return-value]
        names = [given.names[index] for index in range(len(given.names))]
        listed = [name_key(name) in self._by_key for name in names]
        if not any(listed):
            raise InputError(f"The model has none of the classes of {self.source}.")
        confs = [
            self.of(name) if known else others for name, known in zip(names, listed, strict=True)
        ]
        found = (given.boxes if given.obb is None else given.obb).cpu().numpy()
        keep = found.conf.astype(np.float32) > np.array(confs, np.float32)[found.cls.astype(int)]
        kept: Results = given[np.flatnonzero(keep).tolist()]
        return kept
