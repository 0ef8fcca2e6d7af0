"""What a run was, and what became of its budget: the same sentences for images and for video."""

from __future__ import annotations

from fpeval.analysis.review import ReviewCounts
from fpeval.core.text import counted, some
from fpeval.present.blocks import (
    UNDEFINED,
    Block,
    Destination,
    Line,
    Sheet,
    budget_text,
    limit_text,
    metric_text,
)
from fpeval.present.spelling import either, spelled
from fpeval.results.outcome import Outcome, Target

OVERALL = "overall"
MOST_FAILURES = 5
_SHOWN = {
    "average": "the conf that holds the budget on average, with no 95% guarantee",
    "empirical": "the empirical point, which carries no guarantee",
    "refused": "the conf that would otherwise be chosen, which carries no guarantee",
    "closest": "the closest point, which carries no guarantee",
}


def target_text(name: Target) -> str:
    return "any target class" if name is None else f"'{name}'"


def model_lines(outcome: Outcome) -> list[Line]:
    """The settings that were in force, and whether `max_det` hides boxes."""
    video = outcome.run.dataset.images.noun == "clip"
    lines = []
    if model := outcome.run.provenance:
        used = model.settings
        settings = {
            "imgsz": used.imgsz,
            "stride": used.stride if video else None,
            "head": used.head,
            "NMS IoU": used.nms_iou,
            "max_det": used.max_det,
            "device": used.device,
        }
        parts = [f"{name} {value}" for name, value in settings.items() if value is not None]
        if used.half:
            parts.append("half")
        lines.append(Line(", ".join([model.weights, *parts]), "quiet"))
    if filters := outcome.applied.filters:
        lines.append(Line(f"With filters: {', '.join(filters.in_use)}", "quiet"))
    if cut := outcome.cut_by_max_det:
        where = counted(cut, "frame" if video else "image")
        lines.append(
            Line(f"max_det cut boxes above the conf in {where}, and they are not counted.")
        )
    return lines


def outcome_lines(outcome: Outcome) -> list[Line]:
    """A failure leads, if there is one. A pass by other weights is never read without saying so."""
    other_weights = [Line(str(outcome.other_weights), "bad")] if outcome.other_weights else []
    if not outcome.decisions:
        return other_weights
    if not outcome.passed:
        return [*_failure_lines(outcome), *other_weights, *_caveats(outcome)]
    if outcome.other_weights:
        return [Line(f"{_success(outcome)} {outcome.other_weights}", "answer"), *_caveats(outcome)]
    return [Line(_success(outcome), "good"), *_caveats(outcome)]


def _failure_lines(outcome: Outcome) -> list[Line]:
    failed = [name for name in outcome.deciding if not outcome.decisions[name].feasible]
    several = len(outcome.deciding) > 1
    budget = budget_text(outcome.budget)
    if several:
        budget += " for each class"
    lines = []
    for name in failed[:MOST_FAILURES]:
        who = f"{_all_of(outcome)} together" if name is None else f"'{name}'"
        opening = f"No conf to ship for {who}" if outcome.chosen else f"FAIL for {who}"
        lines.append(Line(f"{opening} ({budget}). {outcome.decisions[name].reason}", "bad"))
    if rest := failed[MOST_FAILURES:]:
        lines.append(Line(f"So it is for {some(rest, 8)}.", "bad"))
    if outcome.chosen:
        shown = dict.fromkeys(_SHOWN[outcome.decisions[name].basis] for name in failed)
        lines.append(Line(f"Shown instead: {'; or '.join(shown)}."))
    tightest = [
        f"{limit_text(*limit)} for {target_text(name)}" if several else limit_text(*limit)
        for name in failed
        for limit in outcome.decisions[name].tightest.items()
    ]
    if tightest:
        lines.append(
            Line(f"The tightest budget that these data can guarantee is {some(tightest, 5)}.")
        )
    return lines


def marks_text(counts: ReviewCounts) -> str:
    return f"{counts.real:,} real, {counts.false:,} false, {counts.unsure:,} unsure"


def review_lines(counts: ReviewCounts, noun: str, destination: Destination) -> list[Line]:
    if not counts.pending:
        return []
    if destination.is_page:
        page = "Press Review below"
    elif destination.folder:
        page = f"Open {destination.file('report.html')}"
    else:
        save = either(
            command_line="Add --out DIR", python="Write it to a folder with `fpeval.save`"
        )
        page = f"{save}, open its report.html"
    again = spelled("run again with `review='review.csv'`")
    text = (
        f"Not reviewed: {counted(counts.pending, noun)} behind this result, with the score of a "
        f"real object. Such boxes may be unlabelled objects. {page}, mark them, and {again}."
    )
    return [Line(text, "caveat")]


def _same_sources(outcome: Outcome) -> bool:
    return any(outcome.decisions[name].holds_for == "same sources" for name in outcome.deciding)


def _caveats(outcome: Outcome) -> list[Line]:
    """What the guarantee does not cover."""
    leakage = outcome.leakage
    lines = []
    if _same_sources(outcome) and outcome.run.sources:
        lines.append(spelled("For new sources, leave out `same_sources=True`."))
    elif _same_sources(outcome) and outcome.run.dataset.images.noun == "image":
        lines.append(
            spelled(
                "These images come in sequences, as frames do. To ask about new cameras or "
                "clips, name them with `group_by=`."
            )
        )
    if leakage.images and not leakage.everything:
        lines.append(
            f"Left out {counted(leakage.images, 'image')} with the bytes of a training image."
        )
    in_both = {"clip": leakage.clips, "source photo": leakage.photos}
    if shared := [counted(count, noun) for noun, count in in_both.items() if count]:
        lines.append(
            f"The training split also has images of {' and '.join(shared)} here, so unseen ones "
            "may do worse."
        )
    return [Line(text, "caveat") for text in lines]


def _all_of(outcome: Outcome) -> str:
    names = outcome.run.names
    every = len(names) == len(outcome.run.dataset.names)
    return "all classes" if every else some(map(repr, names), 4)


def _success(outcome: Outcome) -> str:
    budget = outcome.budget
    holds = f"{budget_text(budget)} {'holds' if len(budget.limits) == 1 else 'hold'}"
    settings = {
        name: f"{entry.conf} with rule {entry.rule}" if entry.rule else f"{entry.conf}"
        for name, entry in outcome.applied.classes.items()
    }
    shared_setting = next(iter(settings.values()))
    if len(outcome.deciding) > 1:
        who = "each class"
        listed = some((f"'{name}' {setting}" for name, setting in settings.items()), 4)
        ships = f"a conf for each class ({listed}): {holds} for each class"
    elif outcome.deciding == [None]:
        who = f"{_all_of(outcome)} together"
        ships = f"conf {shared_setting} for {_all_of(outcome)}: {holds} for them together"
    else:
        who = f"'{outcome.deciding[0]}'"
        ships = f"conf {shared_setting} for {who}: {holds}"
    if not outcome.chosen:
        return f"PASS for {who}: {holds} {_how_sure(outcome)}."
    return f"{'With' if budget.empirical else 'Ship'} {ships} {_how_sure(outcome)}."


def _how_sure(outcome: Outcome) -> str:
    data = "images" if outcome.run.dataset.images.noun == "image" else "footage"
    if outcome.budget.empirical:
        return f"on the {data} seen, with no guarantee"
    if _same_sources(outcome):
        covered = f"more {data} from these same sources"
    elif outcome.run.named_groups:
        covered = f"new {data} from new groups"
    else:
        covered = f"new {data}"
    return f"on {covered} with {100 * outcome.budget.confidence:g}% confidence"


def limits_sheets(outcome: Outcome) -> list[Block]:
    def figure(metric: str, value: float | None) -> str:
        return UNDEFINED if value is None else metric_text(metric, value)

    if not outcome.decisions:
        return []
    rows = [
        [
            name or OVERALL,
            limit_text(check.metric, check.limit),
            figure(check.metric, check.observed),
            f"{figure(check.metric, check.bound)} at {100 * check.confidence:.3g}%",
            "yes" if check.holds else "no",
        ]
        for name in sorted(outcome.deciding, key=lambda name: outcome.decisions[name].feasible)
        for check in outcome.decisions[name].limits
    ]
    title = "Limits"
    if outcome.budget.empirical:
        title += ", held on the observed figures with no guarantee"
    return [
        Sheet(
            title,
            ["class", "limit", "observed", "one-sided bound", "holds"],
            rows,
            2,
            by_class=True,
        )
    ]


def row_title(outcome: Outcome, name: Target) -> str:
    unmet = outcome.chosen and not outcome.decisions[name].feasible
    return f"{name or OVERALL} *" if unmet else name or OVERALL
