"""What a run was, and what became of its budget: the same sentences for images and for video."""

from __future__ import annotations

from pathlib import PurePosixPath

from fpeval.analysis.review import ReviewCounts
from fpeval.core.text import command_line, counted, some
from fpeval.decide.limits import in_words, limit_in_words, show
from fpeval.deploy.thresholds import Thresholds
from fpeval.present.blocks import UNDEFINED, Block, Line, Sheet, Status
from fpeval.present.folder import THRESHOLDS
from fpeval.results.outcome import Outcome, Target

OVERALL = "overall"
MOST_FAILURES = 5
_SHOWN = {
    "average": "the conf that holds the budget on average, with no 95% guarantee",
    "empirical": "the empirical point, which carries no guarantee",
    "closest": "the closest point, which carries no guarantee",
}


def target_text(name: Target) -> str:
    return "any target class" if name is None else f"'{name}'"


def model_lines(outcome: Outcome) -> list[Line]:
    """The settings that were in force, and whether `max_det` hides boxes."""
    model, lines = outcome.run.provenance, []
    video = outcome.run.dataset.images.noun == "clip"
    if model:
        used = model.settings
        parts: dict[str, object] = {
            "imgsz": used.imgsz,
            "stride": used.stride if video else None,
            "head": used.head,
        }
        parts |= {"NMS IoU": used.nms_iou, "max_det": used.max_det, "device": used.device}
        listed = [f"{name} {value}" for name, value in parts.items() if value is not None]
        lines.append(Line(", ".join([model.weights, *listed, *["half"] * used.half]), "quiet"))
    if filters := outcome.run.filters:
        used_filters = [
            key for key in ("min_size", "max_size", "zones", "suppress") if getattr(filters, key)
        ]
        lines.append(Line(f"With filters: {', '.join(used_filters)}", "quiet"))
    if cut := outcome.cut_by_max_det:
        where = counted(cut, "frame" if video else "image")
        lines.append(
            Line(f"max_det cut boxes above the conf in {where}, and they are not counted.")
        )
    return lines


def outcome_lines(outcome: Outcome) -> list[Line]:
    """A failure leads, if there is one."""
    if not outcome.decisions:
        return []
    failed = [name for name in outcome.deciding if not outcome.decisions[name].feasible]
    if not failed:
        return [Line(_success(outcome), "good"), *_caveats(outcome)]
    budget, lines = in_words(outcome.budget) + " for each class" * (len(outcome.deciding) > 1), []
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
        limit_in_words(*limit) + f" for {target_text(name)}" * (len(outcome.deciding) > 1)
        for name in failed
        for limit in outcome.decisions[name].tightest.items()
    ]
    if tightest:
        lines.append(
            Line(f"The tightest budget that these data can guarantee is {some(tightest, 5)}.")
        )
    return lines + _caveats(outcome)


def status_of(outcome: Outcome) -> Status:
    if not outcome.decisions:
        return "figures"
    if not outcome.passed:
        unproven = all(outcome.decisions[name].basis != "closest" for name in outcome.deciding)
        return "unsure" if outcome.chosen and unproven else "fail"
    return "unsure" if outcome.budget.empirical else "ship" if outcome.chosen else "pass"


def marks_text(counts: ReviewCounts) -> str:
    return f"{counts.real:,} real, {counts.false:,} false, {counts.unsure:,} unsure"


def review_lines(counts: ReviewCounts, noun: str, file: str | None) -> list[Line]:
    """`file` is where the thresholds are written, beside the report."""
    if not counts.pending:
        return []
    page = (
        f"Open {PurePosixPath(file).with_name('report.html')}"
        if file
        else "Add --out DIR, open its report.html"
    )
    if file == THRESHOLDS:
        page = "Press Review below"
    return [
        Line(
            f"Not reviewed: {counted(counts.pending, noun)} behind this result, with the score of "
            f"a real object. Such boxes may be unlabelled objects. {page}, mark them, and run "
            "again with --review review.csv.",
            "caveat",
        )
    ]


def _same_sources(outcome: Outcome) -> bool:
    return any(outcome.decisions[name].holds_for == "same sources" for name in outcome.deciding)


def _caveats(outcome: Outcome) -> list[Line]:
    """What the guarantee does not cover."""
    leakage, run, lines = outcome.leakage, outcome.run, []
    if _same_sources(outcome) and run.dataset.images.noun == "image":
        lines.append(
            "For new sources, leave out --same-sources."
            if run.sources
            else "These images come in sequences, as frames do. To ask about new cameras or "
            "clips, name them with --group-by."
        )
    if leakage.images and not leakage.everything:
        lines.append(
            f"Left out {counted(leakage.images, 'image')} with the bytes of a training image."
        )
    shared = [
        counted(n, what)
        for n, what in ((leakage.clips, "clip"), (leakage.photos, "source photo"))
        if n
    ]
    if shared:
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
    budget, classes = outcome.budget, outcome.applied.classes
    data = "images" if outcome.run.dataset.images.noun == "image" else "footage"
    holds = f"{in_words(budget)} {'holds' if len(budget.limits) == 1 else 'hold'}"
    covered = f"more {data} from these same sources" if _same_sources(outcome) else f"new {data}"
    if outcome.run.group_by and data == "images" and not _same_sources(outcome):
        covered += " from new groups"
    sure = f"on {covered} with {100 * budget.confidence:g}% confidence"
    if budget.empirical:
        sure = f"on the {data} seen, with no guarantee"
    settings = {
        name: f"{e.conf}" + f" with rule {e.rule}" * bool(e.rule) for name, e in classes.items()
    }
    if len(outcome.deciding) > 1:
        who, cover = "each class", " for each class"
        what = "a conf for each class ({})".format(
            some((f"'{n}' {s}" for n, s in settings.items()), 4)
        )
    else:
        name = outcome.deciding[0]
        who, cover = (
            (f"{_all_of(outcome)} together", " for them together")
            if name is None
            else (f"'{name}'", "")
        )
        what = f"conf {next(iter(settings.values()))} for {who.removesuffix(' together')}"
    if not outcome.chosen:
        return f"PASS for {who}: {holds} {sure}."
    return f"{'With' if budget.empirical else 'Ship'} {what}: {holds}{cover} {sure}."


def limits_sheets(outcome: Outcome) -> list[Block]:
    def figure(metric: str, value: float | None) -> str:
        return UNDEFINED if value is None else show(metric, value)

    if not outcome.decisions:
        return []
    rows = [
        [
            name or OVERALL,
            limit_in_words(check.metric, check.limit),
            figure(check.metric, check.observed),
            f"{figure(check.metric, check.bound)} at {100 * check.confidence:.3g}%",
            "yes" if check.holds else "no",
        ]
        for name in sorted(outcome.deciding, key=lambda name: outcome.decisions[name].feasible)
        for check in outcome.decisions[name].limits
    ]
    title = "Limits" + ", held on the observed figures with no guarantee" * outcome.budget.empirical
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
    return (name or OVERALL) + " *" * (outcome.chosen and not outcome.decisions[name].feasible)


def shipping(outcome: Outcome, file: str | None) -> list[Line]:
    """How to deploy what was chosen. `file` is where its thresholds are written, if anywhere."""
    if not outcome.chosen:
        return []
    if not outcome.passed:
        return [Line("* The budget is not shown to hold: this conf is not one to ship.")] * (
            len(outcome.run.names) > 1 or outcome.run.dataset.images.noun == "image"
        )
    thresholds, video = outcome.thresholds, outcome.run.dataset.images.noun == "clip"
    weights = thresholds.provenance.weights or "best.pt"
    if outcome.conf is not None and not video and not thresholds.filters:
        command = _predict_command(thresholds, weights, outcome.conf)
        others = Line(
            "That conf then applies to the model's other classes too, which the budget does not "
            f"cover. `Thresholds.apply` leaves those at {thresholds.others}."
        )
        partial = len(outcome.run.names) < len(outcome.run.dataset.names)
        return [Line("Deploy with:"), Line(f"  {command}", "command"), *[others] * partial]
    results = f"YOLO({weights!r}).predict(SOURCE, stream=True, **thresholds.predict_arguments)"
    commands = [f"thresholds = fpeval.Thresholds.load({file or 'DIR/thresholds.yaml'!r})"]
    if video:
        commands += ["monitor = fpeval.Monitor(thresholds)", f"for result in {results}:"]
        commands.append("    alarms = monitor.update(result, SECONDS)")
    else:
        commands.append(f"results = thresholds.apply({results})")
    opening = "Deploy in Python" + ", once --out DIR has written the thresholds" * (not file)
    return [Line(f"{opening}:"), *(Line(f"  {command}", "command") for command in commands)]


def _predict_command(thresholds: Thresholds, weights: str, conf: float) -> str:
    arguments = {"model": weights, "source": "IMAGES", **thresholds.predict_arguments, "conf": conf}
    if isinstance(size := arguments.get("imgsz"), tuple):
        arguments["imgsz"] = ",".join(map(str, size))
    return command_line(
        ["yolo", "predict", *(f"{key}={value}" for key, value in arguments.items())]
    )
