"""Thresholds with how they were measured; and stored ones against how a run was made."""

from __future__ import annotations

from collections.abc import Collection

from msgspec.structs import asdict

from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.options import Scope, ScoringOptions
from fpeval.core.tables import ReviewFile, Run
from fpeval.core.text import some
from fpeval.core.version import __version__
from fpeval.deploy.cameras import cameras_of
from fpeval.deploy.filters import Filters
from fpeval.deploy.thresholds import Entry, Origin, Thresholds
from fpeval.infer.spec import differing


def thresholds_for(
    run: Run,
    scope: Scope,
    classes: dict[str, Entry],
    filters: Filters | None,
    review: ReviewFile | None,
    matching: ScoringOptions | None = None,
) -> Thresholds:
    model = run.provenance
    cameras = cameras_of(run, filters.cameras) if filters and filters.cameras else None
    origin = Origin(
        fpeval=__version__,
        data=run.dataset.source,
        pred=run.source,
        split=run.dataset.split,
        match=matching["match"] if matching else None,
        match_iou=matching["match_iou"] if matching else None,
        floor=run.floor.conf,
        group_by=run.group_by,
        review=review.source if review else None,
        review_sha256=review.sha256 if review else None,
        weights=model.weights if model else None,
        weights_sha256=model.weights_sha256 if model else None,
        ultralytics=model.ultralytics if model else None,
    )
    inference = model.settings if model else None
    return Thresholds(
        scope=scope,
        classes=classes,
        model_names=run.model_classes.names,
        renamed=run.model_classes.renamed,
        filters=filters,
        cameras=tuple(sorted(set(cameras or ()) - {""})),
        inference=inference,
        provenance=origin,
    )


def stored_entries(stored: Thresholds, run: Run) -> dict[str, Entry]:
    """The conf and the rule of each of the run's classes."""
    listed = stored.listed_as(run.names)
    if None in listed:
        raise InputError(
            f"{stored.source} has no class {run.names[listed.index(None)]!r}, only "
            f"{some(stored.classes, 8)}. Name those to evaluate with `classes=`."
        )
    return {
        name: Entry(run.floor.check(stored.of(name), run.source), stored.entry(name).rule)
        for name in run.names
    }


def departures(
    stored: Thresholds,
    run: Run,
    review: ReviewFile | None,
    settled: Collection[str],
    *,
    gated: bool,
) -> list[Note]:
    """Where a run is not what the thresholds were measured on.

    A gate refuses other inference settings, unless they are `settled`: asked for knowingly.
    """
    notes = []
    evidence = {name: stored.entry(name).evidence for name in run.names}
    if unmet := [name for name, own in evidence.items() if own and not own.feasible]:
        notes.append(Note("shared_conf_used", names=unmet))
    if stored.provenance.review and not review:
        notes.append(Note("review_absent", file=stored.provenance.review))
    if run.provenance is None:
        return notes
    used = run.provenance.settings
    for keyword in differing(asdict(stored.inference), used) if stored.inference else ():
        ours = getattr(used, keyword)
        theirs = getattr(stored.inference, keyword)
        note = Note(
            "other_setting", source=stored.source, keyword=keyword, theirs=theirs, ours=ours
        )
        if gated and keyword not in (*settled, "half") and ours is not None:
            raise InputError(
                f"{note} To gate what will be deployed, give `thresholds=` with the weights; "
                f"to gate this run, give `{keyword}={ours!r}`."
            )
        notes.append(note)
    return notes
