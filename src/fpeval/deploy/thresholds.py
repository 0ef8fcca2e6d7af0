"""What ships: a conf for each class, the alarm rule, and the settings they were measured under."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec.structs import force_setattr, replace

from fpeval.core.budget import Basis, Budget, Check, HoldsFor
from fpeval.core.classes import name_key
from fpeval.core.errors import InputError, require
from fpeval.core.options import DEFAULT_CONF, PathLike, Scope
from fpeval.core.records import Inference, Record, to_json_values
from fpeval.core.tables import Bools, Detections, objects, to_ltwh
from fpeval.core.text import some
from fpeval.core.timeline import AlarmRule
from fpeval.deploy.cameras import camera_at
from fpeval.deploy.filters import Filters, as_filters
from fpeval.deploy.steps import ModelOutput, Step, kept_under
from fpeval.read.documents import read_own_yaml
from fpeval.read.records import as_record

# Files of every released format version must stay readable.
FORMAT_VERSION = 2
Results = TypeVar("Results")


class Evidence(Record, frozen=True):
    feasible: bool
    guaranteed: bool
    basis: Basis
    reason: str | None = None
    limits: tuple[Check, ...] = ()
    holds_for: HoldsFor | None = None
    tightest: dict[str, float] = msgspec.field(default_factory=dict)
    images: int | None = None
    negatives: int | None = None
    labels: int | None = None
    hours: float | None = None


class Entry(Record, frozen=True):
    """One class. It has no conf if its budget was not met, and a rule only for video."""

    conf: float | None
    rule: str | None = None
    evidence: Evidence | None = None


class Origin(Record, frozen=True):
    """Where the thresholds came from. Only version 1 has `settings`, and they are not applied."""

    fpeval: str | None = None
    data: str | None = None
    pred: str | None = None
    split: str | None = None
    match: str | None = None
    match_iou: float | None = None
    floor: float | None = None
    group_by: str | None = None
    # Every camera that was seen, where a zone is for one of them.
    cameras: tuple[str, ...] = ()
    review: str | None = None
    review_sha256: str | None = None
    weights: str | None = None
    weights_sha256: str | None = None
    ultralytics: str | None = None
    settings: Inference | None = None


class Thresholds(Record, frozen=True, kw_only=True):
    """The contents of `thresholds.yaml`. Classes that are not listed are kept above `others`.

    >>> thresholds = fpeval.Thresholds(classes={"smoke": 0.5}, filters=fpeval.Filters(min_size=8))
    >>> thresholds.of("smoke"), thresholds.lowest
    (0.5, 0.25)
    """

    scope: Scope | None = None
    classes: dict[str, Entry]
    others: float = DEFAULT_CONF
    filters: Filters | None = None
    cooldown: float | None = None
    inference: Inference | None = None
    budget: Budget | None = None
    # For a budget whose scope is `total`; with `each`, every class has its own.
    evidence: Evidence | None = None
    provenance: Origin = Origin()
    source: str = "The thresholds"

    def __post_init__(self) -> None:
        require(isinstance(self.classes, Mapping), "classes", "a dict of confs", self.classes)
        entries = {str(name): _as_entry(name, entry) for name, entry in self.classes.items()}
        force_setattr(self, "classes", entries)
        if self.filters is not None:
            force_setattr(self, "filters", as_filters(self.filters))
        confs = [*self.confs.values(), self.others]
        if not self.classes or not all(0 <= (conf or 0) <= 1 for conf in confs):
            raise InputError("`classes` must give each class a conf from 0 to 1.")
        require(0 <= (self.cooldown or 0) < np.inf, "cooldown", "0 or more", self.cooldown)
        for rule in {entry.rule for entry in self.classes.values() if entry.rule}:
            AlarmRule.parse(rule)

    @classmethod
    def load(cls, path: PathLike) -> Thresholds:
        """Read a file of any format version."""
        written = read_own_yaml(path)
        version = written.pop("format_version", None)
        if version not in ("1", "2"):
            problem = "no `format_version`" if version is None else f"format version {version}"
            raise InputError(f"{path} has {problem}; this fpeval reads versions 1 and 2.")
        if version == "1":
            return replace(as_record(written, _Version1, path).migrated(), source=str(path))
        return replace(as_record(written, cls, path, hidden=["source"]), source=str(path))

    def to_yaml(self) -> str:
        import yaml

        document = {"format_version": FORMAT_VERSION} | without_blanks(to_json_values(self))
        del document["source"]
        return yaml.safe_dump(document, sort_keys=False, allow_unicode=True)

    @property
    def confs(self) -> dict[str, float | None]:
        return {name: entry.conf for name, entry in self.classes.items()}

    def entry(self, name: str) -> Entry:
        (listed,) = self.listed_as([name])
        if listed is None:
            raise InputError(f"{self.source} has no class {name!r}, only {some(self.classes, 8)}.")
        return self.classes[listed]

    def of(self, name: str) -> float:
        """A listed class's conf."""
        conf = self.entry(name).conf
        if conf is None:
            raise InputError(f"{self.source} has no conf for {name!r}: its budget was not met.")
        return conf

    def listed_as(self, names: Sequence[str]) -> list[str | None]:
        """How each of a model's classes is spelled here; None if it is not listed."""
        if all(name in self.classes for name in names):
            return list(names)
        by_key = {name_key(name): name for name in self.classes}
        return [name if name in self.classes else by_key.get(name_key(name)) for name in names]

    @property
    def lowest(self) -> float:
        """The conf to give `predict` before `apply`. It is never above `others`."""
        return min(self.others, *map(self.of, self.classes))

    @property
    def predict_arguments(self) -> dict[str, object]:
        """The keywords for Ultralytics' `predict` that these thresholds were measured under."""
        used = self.inference or Inference()
        arguments = {"conf": self.lowest, "imgsz": used.imgsz, "iou": used.nms_iou}
        arguments |= {"max_det": used.max_det, "half": used.half or None, **used.head_arguments}
        arguments["vid_stride"] = used.stride if used.stride > 1 else None
        return {key: value for key, value in arguments.items() if value is not None}

    @property
    def steps(self) -> list[Step]:
        """All that is done to a model's boxes: the filters, and then the confs."""
        return [*(self.filters.steps if self.filters else []), self.above_confs]

    def above_confs(self, output: ModelOutput) -> Bools:
        """The last step: a box is kept if its score is above its class's conf, as float32."""
        listed = self.listed_as(output.names)
        confs = np.array(
            [self.others if name is None else self.of(name) for name in listed], np.float32
        )
        return np.asarray(output.boxes.score, np.float32) > confs.take(output.boxes.cls)

    def apply(
        self, results: Results, *, others: float | None = None, camera: str | None = None
    ) -> Results:
        """Keep what ships of Ultralytics' `Results`: one, a list or a stream, given back alike.

        `others` replaces the conf of unlisted classes; predict at a conf that is no higher.
        `camera` says whose zones apply, where the results' paths do not.
        """
        given: Any = results
        if not hasattr(given, "orig_shape"):
            stream = (self.apply(one, others=others, camera=camera) for one in given)
            return list(stream) if isinstance(given, list | tuple) else stream  # type: ignore[return-value]
        names = [given.names[index] for index in range(len(given.names))]
        if not any(self.listed_as(names)):
            raise InputError(f"The model has none of the classes of {self.source}.")
        found = (given.boxes if given.obb is None else given.obb).cpu().numpy()
        thresholds = self if others is None else replace(self, others=others)
        boxes = Detections(
            image=np.zeros(len(found), int),
            cls=found.cls.astype(int),
            ltwh=to_ltwh(found.xyxy, "xyxy"),
            score=found.conf,
        )
        sizes = np.array([given.orig_shape[1::-1]], float)
        cameras = objects([camera or self._camera_at(str(given.path))])
        keep = kept_under(thresholds.steps, ModelOutput(boxes, names, sizes, cameras))
        kept: Results = given[np.flatnonzero(keep).tolist()]
        return kept

    def _camera_at(self, path: str) -> str | None:
        if not (self.filters and self.filters.cameras):
            return None
        zoned = self.filters.cameras
        camera = camera_at(path, zoned.union(self.provenance.cameras))
        if camera is None:
            raise InputError(
                f"{self.source} has zones for {some(sorted(zoned))}. Say which camera {path} is "
                "from with `camera=`."
            )
        return camera


def as_thresholds(given: Thresholds | PathLike | None) -> Thresholds | None:
    return given if given is None or isinstance(given, Thresholds) else Thresholds.load(given)


def _as_entry(name: object, given: Any) -> Entry:
    if isinstance(given, Entry):
        return given
    require(isinstance(given, Real), "classes", f"a conf for {name!r}", repr(given))
    return Entry(float(given))


class _Version1(Record, frozen=True):
    classes: dict[str, Entry]
    overall: Entry = Entry(None)
    budget: Budget | None = None
    provenance: Origin = Origin()

    def migrated(self) -> Thresholds:
        """It records no scope, and a class with no conf of its own takes the shared one."""
        classes = {
            name: replace(entry, conf=self.overall.conf) if entry.conf is None else entry
            for name, entry in self.classes.items()
        }
        evidence = self.overall.evidence
        origin = self.provenance
        return Thresholds(classes=classes, budget=self.budget, evidence=evidence, provenance=origin)


def without_blanks(value: Any) -> Any:
    if isinstance(value, list):
        return [without_blanks(item) for item in value]
    if not isinstance(value, dict):
        return value
    filled = (key for key, item in value.items() if key == "conf" or item not in (None, [], {}))
    return {key: without_blanks(value[key]) for key in filled}
