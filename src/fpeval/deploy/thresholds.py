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
from fpeval.core.options import DEFAULT_CONF, Names, PathLike, Scope, Size
from fpeval.core.records import Inference, Record, to_json_values
from fpeval.core.tables import Bools, objects
from fpeval.core.text import some
from fpeval.core.timeline import AlarmRule
from fpeval.deploy.cameras import KnownCameras
from fpeval.deploy.filters import Filters, as_filters
from fpeval.deploy.pictures import Picture, as_picture, is_one_picture, rows_of
from fpeval.deploy.predicting import measured_arguments, resets
from fpeval.deploy.steps import ModelOutput, Step, kept_under
from fpeval.read.documents import read_own_yaml
from fpeval.read.records import as_record

# Files of every released format version must stay readable.
FORMAT_VERSION = 3
Detected = TypeVar("Detected")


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
    # At what ships; in video, the share of true intervals that is caught.
    recall: float | None = None


class Entry(Record, frozen=True):
    """One class. It has no conf if its budget was not met, and a rule only for video."""

    conf: float | None
    rule: str | None = None
    evidence: Evidence | None = None
    recall: float | None = None


class Origin(Record, frozen=True):
    """Where the thresholds came from. Only version 1 has `settings`, and only 2 has `cameras`."""

    fpeval: str | None = None
    data: str | None = None
    pred: str | None = None
    split: str | None = None
    match: str | None = None
    match_iou: float | None = None
    floor: float | None = None
    group_by: str | None = None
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
    # The model's own names in its own order, and those of them that go by another name here.
    model_names: tuple[str, ...] = ()
    renamed: dict[str, str] = msgspec.field(default_factory=dict)
    filters: Filters | None = None
    # Where zones name cameras: every one that was evaluated, and whether others may be used.
    cameras: tuple[str, ...] = ()
    new_cameras: bool = False
    cooldown: float | None = None
    inference: Inference | None = None
    budget: Budget | None = None
    # For a budget whose scope is `total`; with `each`, every class has its own.
    evidence: Evidence | None = None
    provenance: Origin = Origin()
    source: str = "This Thresholds object"

    def __post_init__(self) -> None:
        require(isinstance(self.classes, Mapping), "classes", "a dict of confs", self.classes)
        by_name = all(isinstance(name, str) for name in self.classes)
        require(by_name, "classes", "keyed by the classes' names", list(self.classes))
        entries = {name: _as_entry(name, entry) for name, entry in self.classes.items()}
        force_setattr(self, "classes", entries)
        if self.filters is not None:
            force_setattr(self, "filters", as_filters(self.filters))
        if isinstance(self.inference, Mapping):
            force_setattr(self, "inference", as_record(self.inference, Inference, "`inference=`"))
        require(
            isinstance(self.others, Real) and 0 <= self.others <= 1,
            "others",
            "a conf from 0 to 1",
            self.others,
        )
        if not self.classes or not all(0 <= (conf or 0) <= 1 for conf in self.confs.values()):
            raise InputError("`classes` must give each class a conf from 0 to 1.")
        require(0 <= (self.cooldown or 0) < np.inf, "cooldown", "0 or more", self.cooldown)
        for rule in {entry.rule for entry in self.classes.values() if entry.rule}:
            AlarmRule.parse(rule)

    @classmethod
    def load(cls, path: PathLike) -> Thresholds:
        """Read a file of any format version."""
        written = read_own_yaml(path)
        version = written.pop("format_version", None)
        if version not in ("1", "2", "3"):
            problem = "no `format_version`" if version is None else f"format version {version}"
            raise InputError(f"{path} has {problem}; this fpeval reads versions 1 to 3.")
        if version == "1":
            read = _from_version_1(as_record(written, _Version1, path))
        else:
            read = as_record(written, cls, path, hidden=["source"])
        zoned = read.filters.cameras if read.filters else set()
        if version == "3" and zoned and read.cameras and zoned.isdisjoint(read.cameras):
            raise InputError(
                f"{path} has zones for {some(sorted(zoned))}, but its `cameras` are "
                f"{some(read.cameras, 8)}."
            )
        return replace(_from_version_2(read) if version == "2" else read, source=str(path))

    def to_yaml(self) -> str:
        import yaml

        document = {"format_version": FORMAT_VERSION} | without_blanks(to_json_values(self))
        del document["source"]
        if not self.new_cameras:
            del document["new_cameras"]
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
    def detectable(self) -> tuple[str, ...]:
        """The listed classes, less any that the model was known to lack when they were chosen."""
        if not self.model_names:
            return tuple(self.classes)
        had = self.listed_as([self.renamed.get(name, name) for name in self.model_names])
        return tuple(name for name in self.classes if name in had) or tuple(self.classes)

    @property
    def lowest(self) -> float:
        """The conf to give `predict` before `apply`. It is never above `others`."""
        return min(self.others, *map(self.of, self.classes))

    @property
    def predict_arguments(self) -> dict[str, object]:
        """The keywords that make the installed Ultralytics' `predict` give what was measured.

        They also undo what a model object may have kept from an earlier call.
        """
        arguments = {"conf": self.lowest, **measured_arguments(self.inference)}
        if self.inference is None:
            return arguments
        return resets(video=self.cooldown is not None) | arguments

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
        self,
        results: Detected,
        *,
        others: float | None = None,
        camera: str | int | None = None,
        names: Names | None = None,
        image_size: Size | None = None,
    ) -> Detected:
        """Keep what ships, and give it back as the same kind of thing.

        Parameters
        ----------
        results : one picture's boxes, or a list or a stream of pictures
            Ultralytics' `Results`, supervision's `Detections`, or an array with rows of x1, y1, x2,
            y2 in pixels, score and class.
        others : replaces the conf of unlisted classes; predict at a conf that is no higher
        camera : whose zones apply, where the results' paths do not say
        names : the model's class names in order, where neither the results nor the file have them
        image_size : the width and height, where a zone needs them and the results do not have them
        """
        thresholds = self if others is None else replace(self, others=others)

        def kept_of(given: Any) -> Any:
            if not is_one_picture(given):
                stream = map(kept_of, given)
                return list(stream) if isinstance(given, list | tuple) else stream
            picture = as_picture(given, names, image_size)
            return rows_of(
                given, kept_under(thresholds.steps, thresholds.output_of(picture, camera))
            )

        kept: Detected = kept_of(results)
        return kept

    def output_of(self, picture: Picture, camera: str | int | None) -> ModelOutput:
        """A picture's boxes, with its classes and its camera named as they are here."""
        camera = self.camera_for(camera, picture.path)
        zones = self.filters.zones if self.filters else ()
        has_zones = any(zone.camera in (None, camera) for zone in zones)
        if has_zones and picture.size is None:
            raise InputError(f"{self.source} has zones, so give the picture's `image_size=(W, H)`.")
        if has_zones or (self.filters and self.filters.limits):
            picture.check_pixels()
        sizes = np.array([picture.size or (1, 1)], float)
        return ModelOutput(picture.boxes, self._names_here(picture), sizes, objects([camera]))

    def camera_for(self, camera: str | int | None, path: str | None = None) -> str | None:
        """How a camera is spelled here. Without one, the camera that `path` names."""
        if not (self.filters and self.filters.cameras):
            return None
        known = KnownCameras(self.source, self.filters.cameras, self.cameras, self.new_cameras)
        return known.at(path) if camera is None else known.named(str(camera))

    def _names_here(self, picture: Picture) -> list[str]:
        own = picture.names or self.model_names
        if not own:
            raise InputError(
                f"{self.source} does not list the model's classes, so give its `names=`."
            )
        picture.check_classes(own)
        names = [self.renamed.get(name, name) for name in own]
        listed = self.listed_as(names)
        if lacking := [name for name in self.detectable if name not in listed]:
            raise InputError(
                f"{self.source} is for {some(map(repr, lacking))}, but the model's classes are "
                f"{some(own, 8)}. If it only calls them otherwise, give `names=` in its order."
            )
        if self.filters:
            self.filters.check_classes(list(dict.fromkeys([*names, *self.classes])))
        return names


def as_thresholds(given: Thresholds | PathLike | None) -> Thresholds | None:
    return given if given is None or isinstance(given, Thresholds) else Thresholds.load(given)


def _as_entry(name: object, given: Any) -> Entry:
    if isinstance(given, Entry):
        return given
    require(isinstance(given, Real), "classes", f"a conf for {name!r}", repr(given))
    return Entry(float(given))


def without_blanks(value: Any) -> Any:
    if isinstance(value, list):
        return [without_blanks(item) for item in value]
    if not isinstance(value, dict):
        return value
    filled = (key for key, item in value.items() if key == "conf" or item not in (None, [], {}))
    return {key: without_blanks(value[key]) for key in filled}


class _Version1(Record, frozen=True):
    classes: dict[str, Entry]
    overall: Entry = Entry(None)
    budget: Budget | None = None
    provenance: Origin = Origin()


def _from_version_1(old: _Version1) -> Thresholds:
    """It records no scope, and a class with no conf of its own takes the shared one."""
    classes = {
        name: replace(entry, conf=old.overall.conf) if entry.conf is None else entry
        for name, entry in old.classes.items()
    }
    return Thresholds(
        classes=classes, budget=old.budget, evidence=old.overall.evidence, provenance=old.provenance
    )


def _from_version_2(old: Thresholds) -> Thresholds:
    """It lists cameras only where they were folders or clips. With no list, any may be used."""
    cameras = old.cameras or old.provenance.cameras
    has_zones = bool(old.filters and old.filters.cameras)
    return replace(old, cameras=cameras, new_cameras=old.new_cameras or (has_zones and not cameras))
