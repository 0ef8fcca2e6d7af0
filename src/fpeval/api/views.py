"""What the public functions return: views that show the documented part of an outcome."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from fpeval.core.errors import require
from fpeval.core.options import Class
from fpeval.core.records import Json
from fpeval.core.tables import Columns
from fpeval.deploy.thresholds import Thresholds

if TYPE_CHECKING:
    from fpeval.analysis.changes import Changes as RunChanges
    from fpeval.present.text import Presentable
    from fpeval.results.comparison import ComparisonOutcome
    from fpeval.results.reading import ImageOutcome, Point
    from fpeval.results.video import VideoOutcome, VideoPoint

P = TypeVar("P", bound="Presentable")
U = TypeVar("U", bound="ImageOutcome | VideoOutcome")


@dataclass(frozen=True, eq=False, repr=False)
class Displayed(ABC):
    """How a result shows itself at a prompt and in a notebook."""

    @abstractmethod
    def _shown(self) -> Presentable: ...

    def __repr__(self) -> str:
        return str(_notebook().as_text(self._shown()))

    def _repr_html_(self) -> str:
        return str(_notebook().as_html(self._shown()))

    def plot(self, kind: str | None = None, *, ax: Any = None) -> Any:
        """A Matplotlib figure, drawn on `ax` if that is given.

        `kind` is "precision_recall", "recall_fppi", "roc", or "fpr", "fppi" or "recall" against
        conf. By default it is the curve that the budget limits. Video has only "per_hour".
        """
        return _notebook().plot(self._shown(), kind, ax)

    def show(self, most: int = 12) -> Any:
        """A Matplotlib figure of the highest-scoring false positives, which a notebook displays."""
        return _notebook().show(self._shown(), most)

    def to_pandas(self, rows: str | None = None) -> Any:
        """A DataFrame of "classes" (the default), "false_positives", "missed" or "images".

        A comparison has "differences" and "changes", and video "events" and "true_intervals".
        """
        return _notebook().as_table(self._shown(), rows).to_pandas()

    def to_polars(self, rows: str | None = None) -> Any:
        """As `to_pandas`."""
        return resolve_name("polars:from_arrow")(_notebook().as_table(self._shown(), rows))


def outcome_of(result: Displayed) -> Presentable:
    """For the command line and `save`, which present all of it."""
    require(isinstance(result, Displayed), "result", "a result of fpeval", type(result).__name__)
    return result._shown()


@dataclass(frozen=True, eq=False, repr=False)
class _View(Displayed, Generic[P]):
    _outcome: P

    def _shown(self) -> P:
        return self._outcome

    @property
    def passed(self) -> bool:
        """Whether the limits hold; for a comparison, whether no run is worse or unjudged."""
        return self._outcome.passed

    @property
    def notes(self) -> list[str]:
        """What was assumed, dropped or merged, and what weakens the figures."""
        return [str(note) for note in self._outcome.all_notes]

    def to_dict(self) -> Json:
        """The JSON document. Each call builds a new one."""
        return self._outcome.to_dict()


@dataclass(frozen=True, eq=False, repr=False)
class _UnderThresholds(_View[U]):
    @property
    def confs(self) -> dict[str, float]:
        """Each class's conf."""
        return self._outcome.confs

    @property
    def conf(self) -> float | None:
        """The conf that all classes share; None if they have different ones."""
        return self._outcome.conf

    @property
    def thresholds(self) -> Thresholds:
        """What ships. A class for which no conf could be chosen has none in it."""
        return self._outcome.thresholds


class Reading(_UnderThresholds["ImageOutcome"]):
    """A result read at some confs: its figures, and the rows behind its counts."""

    @property
    def points(self) -> dict[str | None, Point]:
        """Each class's figures, and under None their joint effect."""
        return self._outcome.points

    def point(self, name: Class | None = None) -> Json:
        """One class's part of the document, or with None the overall part."""
        return self._outcome.point(name)

    def causes(self) -> Json:
        """The document's `causes`: where the false positives come from."""
        return self._outcome.causes()

    def false_positives(self) -> Columns:
        """The kept false positives by falling score: image, class, box, type and nearest label."""
        return self._outcome.false_positives()

    def missed(self) -> Columns:
        """The labels that no kept detection found."""
        return self._outcome.missed()

    def images(self) -> Columns:
        """Each image's counts and outcome, over the target classes."""
        return self._outcome.images()


@dataclass(frozen=True, eq=False, repr=False)
class Changes:
    """What changed between two runs."""

    _changes: RunChanges

    def columns(self) -> Columns:
        """A row for each new, fixed or shared false positive, and each object lost or gained."""
        return self._changes.columns()


class Comparison(_View["ComparisonOutcome"]):
    """Versions side by side. The first is the baseline."""

    _outcome: ComparisonOutcome

    @property
    def names(self) -> list[str]:
        """The runs."""
        return list(self._outcome.names)

    @property
    def failures(self) -> list[str]:
        """Why the gate fails, if it does."""
        return self._outcome.failures

    def differences(self) -> list[Json]:
        """Each run against the first: a row per class and metric, as in the document."""
        return self._outcome.differences()

    def changes(self, run: int = 1) -> Changes:
        """What changed from the baseline to another run."""
        require(1 <= run < len(self.names), "run", f"from 1 to {len(self.names) - 1}", run)
        return Changes(self._outcome.changes(run))


class VideoResult(_UnderThresholds["VideoOutcome"]):
    """Video under thresholds. Every event belongs to one class."""

    @property
    def points(self) -> dict[str | None, VideoPoint]:
        """Each class's figures, and under None those of all together."""
        return self._outcome.points

    def events(self, name: Class | None = None) -> Columns:
        """Each event: its class and clip, its times there, whether it is false, and its peak."""
        return self._outcome.events(name)

    def true_intervals(self, name: Class | None = None) -> Columns:
        """Each true interval, with the delay to its first alarm: NaN if it was missed."""
        return self._outcome.true_intervals(name)


def _notebook() -> Any:
    """It loads late, as most programs only count."""
    from fpeval.present import notebook

    return notebook
