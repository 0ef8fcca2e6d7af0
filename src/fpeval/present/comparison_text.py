"""What `compare` says."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from fpeval.core.text import counted, some
from fpeval.count.figures import Metrics
from fpeval.count.metrics import METRICS
from fpeval.decide.comparison import Ranking
from fpeval.present.blocks import (
    UNDEFINED,
    Block,
    Destination,
    Line,
    Sheet,
    Text,
    budget_text,
    conf_text,
    figure_text,
    flagged_conf,
    metric_text,
    number,
    out_of,
    percent,
    score,
)
from fpeval.present.headline import OVERALL, review_lines
from fpeval.present.reading_text import reading_header
from fpeval.present.spelling import either
from fpeval.results.comparison import ComparisonOutcome, Difference
from fpeval.results.outcome import Target

_SAID = {"better": "better than", "worse": "worse than", "unclear": "not clearly different from"}
_HEADERS = ["baseline", "this run", "difference (95% interval)", "verdict"]


def comparison_header(comparison: ComparisonOutcome) -> list[Line]:
    return [
        Line(f"{name}: {line.text}", line.tone)
        for name, reading in zip(comparison.names, comparison.readings, strict=True)
        for line in reading_header(reading)
    ]


def describe_comparison(
    comparison: ComparisonOutcome, destination: Destination, command: str | None = None
) -> Text:
    """`command` is what was typed, less its confs."""
    if ranking := comparison.ranking:
        lead = _ranking_lines(comparison, ranking)
        body = [_ranked(comparison, ranking)]
    else:
        lead = [*_verdict_lines(comparison), *_replacement_lines(comparison)]
        body = _sheets(comparison)
    if comparison.gated:
        lead = _with_gate(comparison, lead, command)
    lead += _reviewed(comparison)
    lead += review_lines(comparison.review, "false positive", destination)
    budget = f"{budget_text(comparison.budget)}, as observed" if comparison.budget.limits else ""
    header = comparison_header(comparison)
    return Text(header, lead, body, comparison.status, _details(comparison), budget)


def _with_gate(
    comparison: ComparisonOutcome, verdicts: list[Line], command: str | None
) -> list[Line]:
    """What is shown to be worse leads. What cannot be judged fails too, but is no headline."""
    failures = comparison.paired.failures
    opening = [Line(f"FAIL: {each.reason}", "bad") for each in failures if each.worse]
    unjudged = [Line(f"FAIL: {each.reason}", "bad") for each in failures if not each.worse]
    if comparison.passed:
        opening = [Line("PASS: no run is shown to be worse.", "good")]
    elif not opening and command is None:
        # Only the command line has an exit status to say so.
        opening = [Line("FAIL: the runs cannot be judged; see below.", "bad")]
    return [*opening, *_passing_lines(comparison, command), *verdicts, *unjudged]


def _reviewed(comparison: ComparisonOutcome) -> list[Line]:
    if not (review := comparison.readings[0].run.review):
        return []
    counts = (
        f"{name} {len(reading.before_review.kept.false_boxes):,} to "
        f"{len(reading.kept.false_boxes):,}"
        for name, reading in zip(comparison.names, comparison.readings, strict=True)
    )
    return [
        Line(f"{review.file.source} changes the false positives at these confs: {some(counts, 6)}.")
    ]


def _details(comparison: ComparisonOutcome) -> list[Block]:
    rows = [
        [row.run, row.name or OVERALL, METRICS[row.metric].title, *_cells(row)]
        for row in comparison.rows
        if row.at == "curve" and row.delta is not None
    ]
    tests = [
        [row.run, row.name or OVERALL, number(p, 2) if p >= 0.001 else "<0.001"]
        for row in comparison.change_counts
        if (p := row.false_alarms.mcnemar_p) is not None
    ]
    sheets = [
        Sheet("Over the whole curve", ["run", "class", "metric", *_HEADERS], rows, 3),
        Sheet("McNemar's test of the false alarms", ["run", "class", "p"], tests, 2),
    ]
    return [sheet for sheet in sheets if sheet.rows]


def _passing_lines(comparison: ComparisonOutcome, command: str | None) -> list[Line]:
    if not comparison.passing_confs:
        return []
    flags = " ".join(f"--conf {conf}" for conf in comparison.passing_confs)
    again = either(
        command_line=f"{command or 'fpeval compare ... --fail-if-worse'} {flags}",
        python=f"fpeval.compare(..., fail_if_worse=True, conf={comparison.passing_confs})",
    )
    return [Line("It passes if the conf changes with the model:"), Line(f"  {again}", "command")]


def _where(comparison: ComparisonOutcome, at: str) -> str:
    paired = comparison.paired
    if at == "conf":
        return f"At conf {' and '.join(map(str, dict.fromkeys(paired.read_at)))}"
    budget = " and ".join(
        f"{METRICS[m].title} {metric_text(m, v)}" for m, v in paired.plan.limits.items()
    )
    at_alarms = budget or f"the baseline's false alarms for conf {paired.read_at[0]}"
    return str(paired.at_equal_recall).capitalize() if at == "recall" else f"At {at_alarms}"


def _is_percentage(metric: str) -> bool:
    return METRICS[metric].level != "curve" and not METRICS[metric].is_rate


def _value(metric: str, value: float | None) -> str:
    if _is_percentage(metric):
        return percent(value)
    return number(value) if METRICS[metric].is_rate else score(value)


def _for_classes(targets: Iterable[Target]) -> str:
    classes = [repr(name) for name in targets if name is not None]
    return f" for {some(classes, 6)}" if classes else ""


def _change(row: Difference) -> str:
    if row.delta is None or row.interval is None:
        return UNDEFINED
    scale, digits = (100, 1) if _is_percentage(row.metric) else (1, 3)
    delta, low, high = (f"{scale * v:+.{digits}f}" for v in (row.delta, *row.interval))
    return f"{delta}{' pts' if scale > 1 else ''} ({low} to {high})"


def _telling_rows(comparison: ComparisonOutcome, names: Iterable[Target]) -> list[Difference]:
    """For each target, the rows of the headline: at one conf both, else the first that is clear."""
    paired = comparison.paired
    telling = []
    rows = {(row.name, row.measure): row for row in comparison.rows}
    for name in names:
        own = [
            rows[name, m] for m in paired.plan.headline(paired.results[0].ranked(name).labels > 0)
        ]
        own = [row for row in own if row.delta is not None]
        clear = [row for row in own if row.verdict != "unclear"]
        telling += own if paired.plan.same_conf else (clear or own)[:1]
    return telling


def _verdict_lines(comparison: ComparisonOutcome) -> list[Line]:
    baseline, run = comparison.names
    lines = []
    alike = defaultdict(list)
    for row in _telling_rows(comparison, comparison.paired.leading):
        alike[row.verdict, row.metric, row.at].append(row)
    order = ["worse", "better", "unclear"]
    for (verdict, metric, at), rows in sorted(alike.items(), key=lambda e: order.index(e[0][0])):
        who = _for_classes(row.name for row in rows)
        said = f"{run} is {_SAID[verdict]} {baseline}{who} in {METRICS[metric].title}"
        lines.append(Line(f"{_where(comparison, at)}, {said}.", "answer"))
        if len(rows) == 1:
            figures = f"{_value(metric, rows[0].value)} against {_value(metric, rows[0].baseline)}"
            lines.append(Line(f"Its {METRICS[metric].title} is {figures}: {_change(rows[0])}."))
    return lines or [Line(f"{run} cannot be compared with {baseline} on these images.", "answer")]


def _finds(point: Metrics) -> str:
    counts = point.boxes or point.images
    false = counted(counts.fp, "false box" if point.boxes else "false alarm")
    return f"{out_of(counts.tp, counts.tp + counts.fn)} with {false}"


def _replacement_lines(comparison: ComparisonOutcome) -> list[Line]:
    """A gate speaks only of the confs that it has passed."""
    paired = comparison.paired
    lines = []
    for run, name, point in ((r.run, r.name, r.point) for r in comparison.replacements[:5]):
        if comparison.gated and not (comparison.passed and point.conf == paired.read_at[1]):
            continue
        conf = paired.read_at[0]
        of = "" if name is None else f" for '{name}'"
        (before,) = paired.results[0].metrics(name, [conf])
        verb = f"Conf {conf} stays" if point.conf == conf else f"Conf {point.conf} replaces {conf}"
        lines.append(
            Line(
                f"{verb}{of}: {run} finds {_finds(point)}; {comparison.names[0]} {_finds(before)}."
            )
        )
        if name is None and (louder := _louder_classes(comparison, point.conf or 0)):
            lines.append(Line(f"There, it has far more false boxes of {some(louder)}."))
    return lines


def _louder_classes(comparison: ComparisonOutcome, conf: float) -> list[str]:
    """Equal false alarms overall can hide a class with many more."""
    louder = comparison.paired.louder_classes(conf).items()
    return [f"'{name}' ({after:,} against {before:,})" for name, (before, after) in louder]


def _point_cells(point: Metrics) -> list[str]:
    metrics = ["recall", "fppi", "fpr"] if point.boxes else ["tpr", "fpr"]
    return [flagged_conf(point), *(figure_text(point, metric) for metric in metrics)]


def _point_headers(comparison: ComparisonOutcome) -> list[str]:
    return ["conf", *(["recall", "FPPI"] if comparison.paired.plan.has_boxes else ["TPR"]), "FPR"]


def _ranking_lines(comparison: ComparisonOutcome, ranking: Ranking) -> list[Line]:
    paired = comparison.paired
    at = paired.plan.headline(paired.results[0].ranked().labels > 0)[0].at
    best = (
        f"{ranking.order[0]} is the best of {len(ranking.order)} runs{_for_classes(paired.leading)}"
    )
    tied = (
        f"{some(ranking.tied, 8)} cannot be told from it."
        if ranking.tied
        else "Every other is worse."
    )
    confs = some(
        dict.fromkeys(comparison.readings[comparison.names.index(ranking.order[0])].confs.values()),
        4,
    )
    certify = either(
        command_line="fpeval sweep --split test",
        python="fpeval.evaluate(..., split='test').choose(...)",
    )
    advice = (
        f"It is read at conf {confs}. It was picked on these images, so certify it on another "
        f"split: {certify}."
    )
    return [
        Line(f"{_where(comparison, at)}, {best}.", "answer"),
        Line(tied),
        Line(advice, "caveat"),
    ]


def _ranked(comparison: ComparisonOutcome, ranking: Ranking) -> Block:
    rows = [
        [
            f"{rank}",
            run,
            name or OVERALL,
            "best" if rank == 1 else "unclear" if run in ranking.tied else "worse",
            *_point_cells(comparison.points[comparison.names.index(run)][name]),
        ]
        for rank, run in enumerate(ranking.order, start=1)
        for name in comparison.paired.leading
    ]
    return Sheet(
        "The runs, best first",
        ["", "run", "class", "verdict", *_point_headers(comparison)],
        rows,
        4,
    )


def _cells(row: Difference) -> list[str]:
    return [
        _value(row.metric, row.baseline),
        _value(row.metric, row.value),
        _change(row),
        row.verdict,
    ]


def _sheets(comparison: ComparisonOutcome) -> list[Block]:
    paired = comparison.paired
    baseline, run = comparison.names
    plan = paired.plan
    title = f"{run} against {baseline}"
    points = [
        [run, name or OVERALL, *_point_cells(own[name])]
        for name in paired.leading
        for run, own in zip(comparison.names, comparison.points, strict=True)
    ]
    heading = (
        "Where each run is read" if plan.same_conf else "Where each run is read, with no guarantee"
    )
    sheets: list[Block] = [
        Sheet(heading, ["run", "class", *_point_headers(comparison)], points, 2, by_class=True)
    ]

    leading = set(paired.leading)
    held_equal = [(metric, "alarms") for metric in plan.limits or [plan.alarm_metric]]
    places = {"recall": " at equal recall", "conf": "" if plan.same_conf else " as it stands"}
    rows = [
        [row.name or OVERALL, METRICS[row.metric].title + places.get(row.at, ""), *_cells(row)]
        for row in comparison.rows
        if row.name in leading
        and row.measure not in [*held_equal, ("lamr", "curve")]
        and row.delta is not None
    ]
    sheets.append(
        Sheet(title, ["class", "metric", *_HEADERS], rows, 2, by_class=len(paired.leading) > 3)
    )
    if paired.leading == [None]:
        rows = [
            [
                row.name or OVERALL,
                METRICS[row.metric].title,
                " / ".join(conf_text(own[row.name].conf) for own in comparison.points)
                if row.at != "recall"
                else "equal recall",
                *_cells(row),
            ]
            for row in sorted(
                _telling_rows(comparison, paired.results[0].names),
                key=lambda row: row.verdict != "worse",
            )
        ]
        heading = f"{title} by class"
        if not plan.same_conf:
            heading += ", each at confs of its own"
        sheets.append(
            Sheet(heading, ["class", "metric", "confs", *_HEADERS], rows, 2, by_class=True)
        )
    return [*sheets, _changed(comparison, title)]


def _changed(comparison: ComparisonOutcome, title: str) -> Sheet:
    several = len(comparison.readings[0].run.names) > 1
    leading = set(comparison.paired.leading)
    rows = [
        [
            row.name or OVERALL,
            *(f"{each:,}" for each in counts),
            f"+{alarms.new:,} -{alarms.fixed:,}"
            if comparison.paired.results[0].ranked(row.name).negatives
            else UNDEFINED,
        ]
        for row in sorted(
            comparison.change_counts,
            key=lambda row: (row.name is None, -row.false_positives["new"] - row.objects["lost"]),
        )
        for alarms, counts in [
            (row.false_alarms, [*row.false_positives.values(), *row.objects.values()])
        ]
        if (several if row.name is None else any(counts) or row.name in leading)
    ]
    headers = "class, new FP, fixed FP, shared FP, lost, gained, false alarms".split(", ")
    at = "the shared confs" if comparison.paired.leading == [None] else "those confs"
    return Sheet(f"{title}: what changed at {at}", headers, rows, by_class=True)
