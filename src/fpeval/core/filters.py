"""Rules that drop detections whatever the conf: size limits, masked zones and suppression."""

from __future__ import annotations

from msgspec import field

from fpeval.core.errors import InputError
from fpeval.core.records import Record

# One number, or one for each class.
PerClass = float | dict[str, float]


class Zone(Record, frozen=True):
    """Its points are fractions of the image."""

    polygon: tuple[tuple[float, float], ...]
    camera: str | None = None
    name: str | None = field(name="class", default=None)

    def __post_init__(self) -> None:
        if len(self.polygon) < 3 or not all(0 <= v <= 1 for point in self.polygon for v in point):
            raise InputError("a `polygon` needs three points or more, as fractions from 0 to 1")


class Suppress(Record, frozen=True):
    """`among` names the only classes that take part, where the model has more than were judged."""

    iou: PerClass
    across_classes: bool = False
    among: tuple[str, ...] = ()


class Filters(Record, frozen=True):
    """`suggested_on` identifies the images on which a report suggested them."""

    min_size: PerClass | None = None
    max_size: PerClass | None = None
    zones: tuple[Zone, ...] = ()
    suppress: Suppress | None = None
    suggested_on: str | None = None

    def __post_init__(self) -> None:
        for key, limit in self._limits().items():
            most = 1 if key == "iou" else 1e9
            if not all(
                0 <= v <= most for v in (limit.values() if isinstance(limit, dict) else [limit])
            ):
                raise InputError(f"`{key}` must be from 0 to {most:,.0f}")

    @property
    def classes(self) -> set[str]:
        """Those that it names."""
        named = {
            name for limit in self._limits().values() if isinstance(limit, dict) for name in limit
        }
        return named | {zone.name for zone in self.zones if zone.name}

    @property
    def cameras(self) -> set[str]:
        return {zone.camera for zone in self.zones if zone.camera}

    def _limits(self) -> dict[str, PerClass]:
        limits = {"min_size": self.min_size, "max_size": self.max_size}
        limits["iou"] = self.suppress.iou if self.suppress else None
        return {key: limit for key, limit in limits.items() if limit is not None}
