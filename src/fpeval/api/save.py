"""Write a result into a folder."""

from __future__ import annotations

import logging
from pathlib import Path

from fpeval.api.result import Result
from fpeval.api.views import Comparison, Reading, VideoResult, outcome_of
from fpeval.core.options import PathLike
from fpeval.present.folder import Written
from fpeval.present.output import write_result


def save(result: Result | Reading | Comparison | VideoResult, out: PathLike) -> Written:
    """Write the report, the JSON, the tables and the plots into a folder.

    What an earlier call left there and this one does not replace is moved to a subfolder, as is an
    older `thresholds.yaml`. That is logged, and listed in the returned `moved`.

    Parameters
    ----------
    result : what `evaluate`, `at`, `sweep`, `choose`, `compare` or `video` returned
        A `Result` is read at its default conf.
    out : the folder

    Examples
    --------
    >>> result = fpeval.evaluate("fixtures/digits", "fixtures/runs/v2/predict-val", classes="9")
    >>> fpeval.save(result.choose(max_fpr=0.05), "ship").files[-1].name
    'thresholds.yaml'
    """
    written = write_result(outcome_of(result), Path(out))
    if written.moved:
        logging.getLogger("fpeval").warning(written.note)
    return written
