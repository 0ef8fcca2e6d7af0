"""An evaluation that keeps its raw run, so that it can be put under other filters."""

from __future__ import annotations

from dataclasses import dataclass, replace

from fpeval.core.options import ScoringOptions
from fpeval.core.tables import Bools, Run
from fpeval.count.evaluation import Evaluation
from fpeval.deploy.filters import Filters
from fpeval.deploy.runs import under_filters
from fpeval.join.marks import unreviewed


@dataclass(frozen=True, eq=False, repr=False)
class FilteredEvaluation(Evaluation):
    """`run` is what the `filters` leave of `raw`."""

    raw: Run
    filters: Filters | None

    @classmethod
    def of(cls, raw: Run, settings: ScoringOptions, filters: Filters | None) -> FilteredEvaluation:
        return cls(under_filters(raw, filters), settings, raw, filters)

    def under(self, filters: Filters | None) -> FilteredEvaluation:
        return self if filters == self.filters else self.of(self.raw, self.settings, filters)

    def on_images(self, keep: Bools) -> FilteredEvaluation:
        if keep.all():
            return self
        return replace(self, run=self.run.on_images(keep), raw=self.raw.on_images(keep))

    def unreviewed(self) -> FilteredEvaluation:
        return replace(self, run=unreviewed(self.run), raw=unreviewed(self.raw))
