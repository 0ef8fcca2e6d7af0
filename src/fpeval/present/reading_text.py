"""What `evaluate` and `sweep` say, from their JSON document."""

from __future__ import annotations

import shlex

from fpeval.core.errors import counted
from fpeval.core.tables import Document
from fpeval.decide.limits import CEILINGS, TITLES, show
from fpeval.present.blocks import Block, Line, Sheet, conf_text, out_of, percent, rate, score, share

Points = list[tuple[str, Document]]
OVERALL = "overall"
FEW_NEGATIVES = 10
_LEGEND = "Brackets hold 95% intervals. FPPI: false positives per image. FPR: negatives that alarm."


def describe_reading(document: Document) -> list[Block]:
    blocks: list[Block] = [[Line(coverage(document), "quiet")]]
    if "feasible" in document:
        blocks += _choice(document)
    elif "sweep" not in document["overall"]:
        blocks += [answer(document), *figure_sheets(document), _types(document)]
        blocks += _gate(document) if "passed" in document else []
    if "sweep" in document["overall"]:
        blocks += _sweep(document)
    return [*blocks, [Line(_LEGEND, "quiet")]]


def coverage(document: Document) -> str:
    counts, settings = document["counts"], document["settings"]
    parts = [
        counted(counts["images"], "image")
        + (f" ({settings['split']})" if settings["split"] else "")
    ]
    if counts["groups"] < counts["images"]:
        parts.append(counted(counts["groups"], "group"))
    parts.append(f"{counts['images_with_detections']:,} with any detection")
    if "boxes" in document["overall"]:
        parts.append(f"{settings['match']} IoU {settings['match_iou']:g}")
    return ", ".join([*parts, f"floor {settings['floor']:g}"])


def deciding(document: Document) -> Points:
    """The classes that were named; or else overall, which a lone class stands for."""
    if document["settings"]["classes_named"] or len(document["classes"]) == 1:
        return list(document["classes"].items())
    return [(OVERALL, document["overall"])]


def listed(document: Document) -> Points:
    """Named classes in their order, or else the noisiest first; then overall."""
    points = list(document["classes"].items())
    if not document["settings"]["classes_named"]:
        active = [(n, p) for n, p in points if any(p["images"][k] for k in ("tp", "fp", "fn"))]
        points = sorted(
            active or points, key=lambda entry: -entry[1].get("boxes", entry[1]["images"])["fp"]
        )
    return points + [(OVERALL, document["overall"])] * (len(document["classes"]) > 1)


def answer(document: Document) -> list[Line]:
    lines = []
    for name, point in deciding(document)[:5]:
        images, boxes = point["images"], point.get("boxes")
        target = "any target class" if point is document["overall"] else f"'{name}'"
        at = f"At conf {point['conf']}" if point["conf"] is not None else "At each class's conf"
        at += " (below the floor)" * point["below_floor"]
        if negatives := images["fp"] + images["tn"]:
            alarms = f"{out_of(images['fp'], negatives)} images without {target} raise an alarm"
            sentences = [f"{alarms}: {share(images, 'fpr')}."]
        else:
            sentences = [f"FPR is undefined: no image is without {target}."]
        if boxes:
            total = counted(document["counts"]["images"], "image")
            of = (
                ""
                if point is document["overall"] or negatives >= FEW_NEGATIVES
                else f" of {target}"
            )
            false = counted(boxes["fp"], "false box")
            text = f"{false}{of} in {total}: FPPI {rate(boxes, 'fppi')}."
            if labels := boxes["tp"] + boxes["fn"]:
                text += f" Finds {out_of(boxes['tp'], labels)} objects: {percent(boxes['recall'])}."
            # A handful of negatives says little, so the boxes lead.
            sentences.insert(negatives >= FEW_NEGATIVES, text)
        lines += [Line(f"{at}, {sentences[0]}", "answer"), *map(Line, sentences[1:])]
        if per_day := document["settings"]["negatives_per_day"]:
            expected = rate(images, "false_alarms_per_day")
            lines.append(
                Line(f"False alarms a day, at {per_day:,.10g} negatives a day: {expected}.")
            )
    return lines


def _alarms(point: Document) -> list[str]:
    images = point["images"]
    return [out_of(images["fp"], images["fp"] + images["tn"]), share(images, "fpr")]


def figure_sheets(document: Document) -> list[Block]:
    points = [(name + " *" * (not p.get("feasible", True)), p) for name, p in listed(document)]
    own_confs = len({point["conf"] for _, point in points}) > 1 or "feasible" in document
    per_day = bool(document["settings"]["negatives_per_day"])
    images = Sheet(
        "Images",
        ["class", *["conf"] * own_confs, "false alarms", "FPR", "positives caught", "ROC AUC"]
        + ["false alarms a day"] * per_day,
        [
            [
                name,
                *[conf_text(point["conf"])] * own_confs,
                *_alarms(point),
                out_of(point["images"]["tp"], point["images"]["tp"] + point["images"]["fn"]),
                score(point["summary"]["roc_auc"]),
                *([rate(point["images"], "false_alarms_per_day")] if per_day else []),
            ]
            for name, point in points
        ],
    )
    if "boxes" not in document["overall"]:
        return [images]
    summaries = {"ap": "AP"} | ({"map": "mAP"} if "map" in document["overall"]["summary"] else {})
    boxes = Sheet(
        "Boxes",
        ["class", "FP", "FPPI", "found", "recall", "precision", *summaries.values()],
        [
            [
                name,
                f"{(counts := point['boxes'])['fp']:,}",
                rate(counts, "fppi"),
                out_of(counts["tp"], counts["tp"] + counts["fn"]),
                share(counts, "recall"),
                share(counts, "precision"),
                *(score(point["summary"][key]) for key in summaries),
            ]
            for name, point in points
        ],
    )
    return [images, boxes]


def _types(document: Document) -> list[Line]:
    types = document["overall"].get("boxes", {}).get("fp_types", {})
    ranked = sorted(types.items(), key=lambda entry: -entry[1])
    text = ", ".join(f"{count:,} {name}" for name, count in ranked if count)
    return [Line(f"False boxes by type: {text}.")] if text else []


def limits_sheet(document: Document) -> Sheet:
    empirical = document["settings"]["budget"]["empirical"]

    def figure(metric: str, value: float | None) -> str:
        return "n/a" if value is None else show(metric, value)

    return Sheet(
        "Limits, held on the observed figures with no guarantee" if empirical else "Limits",
        ["class", "limit", "observed", "one-sided bound", "holds"],
        [
            [
                name,
                f"{TITLES[m]} {'<=' if m in CEILINGS else '>='} {show(m, check['limit'])}",
                figure(m, check["observed"]),
                f"{figure(m, check['bound'])} at {100 * check['confidence']:.3g}%",
                "yes" if check["holds"] else "no",
            ]
            for name, point in deciding(document)
            for check in point["limits"]
            for m in [check["metric"]]
        ],
        text_columns=2,
    )


def gate_lines(document: Document) -> list[Line]:
    failures = [
        Line(f"FAIL {n}: {p['reason']}", "bad") for n, p in deciding(document) if p["reason"]
    ]
    return failures or [Line("PASS: every limit holds.", "good")]


def _gate(document: Document) -> list[Block]:
    return [limits_sheet(document), gate_lines(document)]


def decision_lines(document: Document) -> list[Line]:
    budget, lines = document["settings"]["budget"], []
    for name, point in deciding(document):
        target = "all classes" if point is document["overall"] else f"'{name}'"
        if point["guaranteed"]:
            promise = (
                f"the budget holds on new images with {100 * budget['confidence']:g}% confidence"
            )
            lines.append(Line(f"Ship conf {point['conf']} for {target}: {promise}.", "good"))
        elif point["feasible"]:
            warning = "meets the budget on these images, with no guarantee on new ones"
            lines.append(Line(f"Conf {point['conf']} for {target} {warning}.", "good"))
        else:
            lines.append(Line(f"No conf to ship for {target}. {point['reason']}", "bad"))
            lines.append(
                Line(f"Shown instead: the {point['basis']} point, which carries no guarantee.")
            )
    return lines


def _choice(document: Document) -> list[Block]:
    blocks: list[Block] = [decision_lines(document), answer(document), limits_sheet(document)]
    return blocks + figure_sheets(document) + shipping(document)


def shipping(document: Document) -> list[Block]:
    """What follows a choice's tables: its warnings, its held-out figures and how to deploy."""
    blocks: list[Block] = []
    if not all(point["feasible"] for _, point in listed(document)):
        blocks.append([Line("* The budget is not shown to hold: this conf is not one to ship.")])
    if test := document.get("test"):
        heading = Line(
            f"Held out: {coverage(test)}, {test['left_out']:,} left out as seen", "quiet"
        )
        blocks += [[heading, *answer(test)], *(figure_sheets(test) * (len(test["classes"]) > 1))]
    return [*blocks, deploy_lines(document) if document["feasible"] else []]


def deploy_lines(document: Document) -> list[Line]:
    model = document["settings"]["model"] or {}
    confs = {point["conf"] for _, point in deciding(document)}
    used = model.get("settings", {})
    arguments = {"model": model.get("weights", "best.pt"), "source": "IMAGES", "conf": min(confs)}
    arguments |= {
        "imgsz": used.get("imgsz"),
        "iou": used.get("nms_iou"),
        "max_det": used.get("max_det"),
    }
    arguments |= {"half": used.get("half") or None}
    arguments |= used.get("head_arguments", {})
    typed = [
        shlex.quote(f"{key}={str(value).replace(' ', '') if key == 'imgsz' else value}")
        for key, value in arguments.items()
        if value is not None
    ]
    lines = [Line("Deploy with:"), Line(f"  yolo predict {' '.join(typed)}", "command")]
    if len(confs) > 1:
        lines.append(
            Line("Then keep each class at its own conf with fpeval.Thresholds.load(...).apply.")
        )
    return lines


def _sweep(document: Document) -> list[Block]:
    has_boxes = "boxes" in document["overall"]
    headers = ["false alarms", "FPR"]
    headers += ["FPPI", "recall", "precision"] if has_boxes else ["TPR", "PPV"]

    def cells(row: Document) -> list[str]:
        if not has_boxes:
            return [*_alarms(row), share(row["images"], "tpr"), share(row["images"], "ppv")]
        boxes = row["boxes"]
        return [
            *_alarms(row),
            rate(boxes, "fppi"),
            share(boxes, "recall"),
            share(boxes, "precision"),
        ]

    blocks: list[Block] = []
    for name, point in deciding(document):
        rows = {row["conf"]: row for row in point["sweep"]}
        marks: dict[float, list[str]] = {conf: [] for conf in rows}
        for key, mark in (("f1", "F1"), ("youden", "J")):
            if best := point["best"][key]:
                rows[best["conf"]] = best
                marks.setdefault(best["conf"], []).append(mark)
        table = [
            [
                conf_text(conf) + " ?" * rows[conf]["below_floor"],
                " ".join(marks[conf]),
                *cells(rows[conf]),
            ]
            for conf in sorted(rows)
        ]
        title = "All classes" if point is document["overall"] else f"Class '{name}'"
        blocks.append(Sheet(f"{title} at each conf", ["conf", "best", *headers], table, 2))
        if per_day := document["settings"]["negatives_per_day"]:
            daily = [
                [conf_text(c), rate(rows[c]["images"], "false_alarms_per_day")]
                for c in sorted(rows)
            ]
            blocks.append(
                Sheet(f"At {per_day:,.10g} negatives a day", ["conf", "false alarms a day"], daily)
            )
    if deciding(document)[0][1] is document["overall"]:
        bests = [(name, point["best"]["f1"]) for name, point in document["classes"].items()]
        table = [[name, conf_text(best["conf"]), *cells(best)] for name, best in bests if best]
        blocks.append(Sheet("Each class at its best F1", ["class", "conf", *headers], table))
    key = (
        "F1: best F1. J: best Youden's J (TPR - FPR). For a conf to ship, give a budget: --max-fpr."
    )
    below = any(row["below_floor"] for row in document["overall"]["sweep"])
    return [
        *blocks,
        [
            Line(key, "quiet"),
            *[Line("?: below the floor; there may be more false alarms.", "quiet")] * below,
        ],
    ]
