"""How results show themselves at a prompt and in a notebook."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import Any


def _presenter(name: str) -> Any:
    """Presenters take results, so results can know them only by name."""
    return resolve_name(f"fpeval.present.notebook:{name}")


class Displayed:
    def __repr__(self) -> str:
        return str(_presenter("as_text")(self))

    def _repr_html_(self) -> str:
        return str(_presenter("as_html")(self))

    def plot(self, kind: str | None = None, *, ax: Any = None) -> Any:
        """A Matplotlib figure, drawn on `ax` if that is given.

        `kind` is "precision_recall", "recall_fppi", "roc", or "fpr", "fppi" or "recall" against
        conf. By default it is the curve that the budget limits. Video has only "per_hour".
        """
        return _presenter("plot")(self, kind, ax)

    def show(self, most: int = 12) -> Any:
        """A Matplotlib figure of the highest-scoring false positives, which a notebook displays."""
        return _presenter("show")(self, most)

    def to_pandas(self, rows: str | None = None) -> Any:
        """A DataFrame of "classes" (the default), "false_positives", "missed" or "images".

        A comparison has "differences" and "changes", and video "events" and "true_intervals".
        """
        return _presenter("as_table")(self, rows).to_pandas()

    def to_polars(self, rows: str | None = None) -> Any:
        """As `to_pandas`."""
        return resolve_name("polars:from_arrow")(_presenter("as_table")(self, rows))
