"""What `compare` says, from its JSON document."""

from __future__ import annotations

from fpeval.core.tables import Document
from fpeval.present.blocks import (
    UNDEFINED,
    Block,
    Line,
    Sheet,
    conf_text,
    number,
    percent,
    rate,
    score,
    share,
)
from fpeval.present.reading_text import OVERALL, coverage, deciding

TITLES = {
    "recall": "recall",
    "fppi": "FPPI",
    "fpr": "FPR",
    "ap": "AP",
    "lamr": "miss rate (log-avg)",
}


def describe_comparison(document: Document, *, gate: bool = False) -> list[Block]:
    header = [Line(f"{run['name']}: {coverage(run)}", "quiet") for run in document["runs"]]
    blocks = [header, verdict_lines(document), *comparison_sheets(document)]
    if gate:
        failures = [Line(f"FAIL: {text}", "bad") for text in document["gate"]["failures"]]
        blocks.append(failures or [Line("PASS: no run is shown to be worse.", "good")])
    return blocks


def _basis(settings: Document) -> str:
    if settings["same_conf"]:
        return f"At conf {settings['read_at']}"
    limits = [f"FPR {100 * settings['max_fpr']:g}%"] if settings["max_fpr"] is not None else []
    limits += [f"FPPI {settings['max_fppi']:g}"] if settings["max_fppi"] is not None else []
    return (
        f"At {' and '.join(limits)}"
        if limits
        else f"At the baseline's false alarms for conf {settings['conf']}"
    )


def _value(metric: str, value: float | None) -> str:
    return {"recall": percent, "fpr": percent, "fppi": number}.get(metric, score)(value)


def _change(row: Document) -> str:
    if row["delta"] is None:
        return UNDEFINED
    scale, digits = (100, 1) if row["metric"] in ("recall", "fpr") else (1, 3)
    delta, low, high = (f"{scale * v:+.{digits}f}" for v in (row["delta"], *row["interval"]))
    return f"{delta}{' pts' * (scale > 1)} ({low} to {high})"


def _headline_classes(document: Document) -> list[str]:
    return [name for name, _ in deciding(document["runs"][0])]


def verdict_lines(document: Document) -> list[Line]:
    settings, baseline = document["settings"], document["runs"][0]["name"]
    lines = []
    for run in document["runs"][1:]:
        for name in _headline_classes(document):
            rows = {
                r["metric"]: r
                for r in document["differences"]
                if (r["run"], r["class"]) == (run["name"], name)
            }
            metrics = ["recall", "fppi" if "fppi" in rows else "fpr"][: 1 + settings["same_conf"]]
            for row in (rows[metric] for metric in metrics):
                said = {"unclear": "not clearly different from"}.get(
                    row["verdict"], f"{row['verdict']} than"
                )
                metric, target = row["metric"], "" if name == OVERALL else f" for '{name}'"
                figures = (
                    f"{_value(metric, row['value'])} against {_value(metric, row['baseline'])}"
                )
                lines.append(
                    Line(
                        f"{_basis(settings)}, {run['name']} is {said} {baseline}"
                        f"{target} in {TITLES[metric]}.",
                        "answer",
                    )
                )
                lines.append(Line(f"Its {TITLES[metric]} is {figures}: {_change(row)}."))
    return lines


def comparison_sheets(document: Document) -> list[Block]:
    runs, main = document["runs"], _headline_classes(document)
    has_boxes = "boxes" in runs[0]["overall"]
    points = Sheet(
        "Where each run is read" + ", with no guarantee" * (not document["settings"]["same_conf"]),
        ["run", "class", "conf", *(["recall", "FPPI"] if has_boxes else ["TPR"]), "FPR"],
        [
            [run["name"], name, conf_text(point["conf"]) + " ?" * point["below_floor"]]
            + (
                [share(point["boxes"], "recall"), rate(point["boxes"], "fppi")]
                if has_boxes
                else [share(point["images"], "tpr")]
            )
            + [share(point["images"], "fpr")]
            for name in main
            for run in runs
            for point in [dict(deciding(run))[name]]
        ],
        text_columns=2,
    )
    sheets: list[Block] = [points]
    for run in runs[1:]:
        sheets += _run_sheets(document, run, main)
    return sheets


def _run_sheets(document: Document, run: Document, main: list[str]) -> list[Block]:
    baseline = document["runs"][0]
    own = [row for row in document["differences"] if row["run"] == run["name"]]
    title = f"{run['name']} against {baseline['name']}"
    headers = ["baseline", "this run", "difference (95% interval)", "verdict"]

    def cells(row: Document) -> list[str]:
        values = (_value(row["metric"], row[side]) for side in ("baseline", "value"))
        return [*values, _change(row), row["verdict"]]

    rows = [
        [row["class"], TITLES[row["metric"]], *cells(row)] for row in own if row["class"] in main
    ]
    sheets: list[Block] = [Sheet(title, ["class", "metric", *headers], rows, 2)]
    changes = [
        row
        for row in document["changes"]
        if row["run"] == run["name"] and (row["class"] != OVERALL or len(run["classes"]) > 1)
    ]
    if main == [OVERALL]:
        same_conf = document["settings"]["same_conf"]
        for metric in ("recall", "fppi" if "boxes" in run["overall"] else "fpr")[: 1 + same_conf]:
            by_class = [
                [
                    name,
                    *(conf_text(r["classes"][name]["conf"]) for r in (baseline, run)),
                    *cells(row),
                ]
                for row in own
                if row["metric"] == metric
                and row["delta"] is not None
                and (name := row["class"]) in run["classes"]
            ]
            confs = ["class", "baseline conf", "its conf"]
            sheets.append(Sheet(f"{title}: {TITLES[metric]} by class", confs + headers, by_class))
    counts = [
        [
            row["class"],
            *(
                f"{count:,}"
                for count in (*row["false_positives"].values(), *row["objects"].values())
            ),
            f"+{alarms['new']:,} -{alarms['fixed']:,}",
            number(alarms["mcnemar_p"], 2) if (alarms["mcnemar_p"] or 1) >= 0.001 else "<0.001",
        ]
        for row in changes
        for alarms in [row["false_alarms"]]
        if row["class"] in main
        or any(row["false_positives"].values())
        or any(row["objects"].values())
    ]
    headers = [
        "class",
        "new FP",
        "fixed FP",
        "shared FP",
        "lost",
        "gained",
        "false alarms",
        "McNemar p",
    ]
    return [*sheets, Sheet(f"{title}: what changed", headers, counts)]
