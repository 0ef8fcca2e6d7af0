"""What `evaluate` and `sweep` say."""

from __future__ import annotations

from itertools import repeat

from fpeval.core.text import counted, some
from fpeval.count.figures import Metrics
from fpeval.decide.limits import TITLES
from fpeval.present import headline
from fpeval.present.blocks import (
    MOST_CLASSES,
    UNDEFINED,
    Block,
    Line,
    Sheet,
    Text,
    conf_text,
    out_of,
    percent,
    rate,
    score,
    share,
)
from fpeval.present.headline import target_text
from fpeval.results.choice import Choice
from fpeval.results.outcome import Target
from fpeval.results.reading import Reading

FEW_NEGATIVES, MOST_ANSWERS = 10, 5
_TYPES = {"localization": "loose box", "wrong_class": "wrong class", "both": "near another class"}
_LEGEND = "Brackets hold 95% intervals. FPPI: false positives per image. FPR: negatives that alarm."


def reading_header(reading: Reading) -> list[Line]:
    return [Line(coverage(reading), "quiet"), *headline.model_lines(reading)]


def describe_reading(reading: Reading, thresholds_file: str | None) -> Text:
    header = reading_header(reading)
    review = [
        *_reviewed(reading),
        *headline.review_lines(reading.review, "false positive", thresholds_file),
    ]
    ending = [_widened(reading), [Line(_LEGEND, "quiet")]]
    if reading.table and not reading.chosen:
        body = [*_sweep(reading), *ending]
        return Text(header, _best_lines(reading) + review, body, details=_details(reading))
    lead = [*headline.outcome_lines(reading), *_joint(reading), *_mix(reading)]
    body = [
        *headline.limits_sheets(reading),
        *figure_sheets(reading),
        *_origins(reading),
        _types(reading),
    ]
    if isinstance(reading, Choice):
        lead += _advice(reading)
        body += [*_held_out(reading), headline.shipping(reading, thresholds_file), *_sweep(reading)]
    lead += [*answer(reading), *review]
    return Text(header, lead, [*body, *ending], headline.status_of(reading), _details(reading))


def _reviewed(reading: Reading) -> list[Line]:
    """The headline's figures without the marks, and with them."""
    if not (review := reading.run.review):
        return []
    marks, lines = headline.marks_text(reading.review), []
    for name in _answered(reading):
        before, after = (_in_short(each, name) for each in (reading.before_review, reading))
        of = f" for {target_text(name)}" * (len(reading.deciding) > 1)
        lines.append(Line(f"Before the review{of}: {before}. After: {after}."))
    unseen = max(reading.result.ranked(name).unseen for name in reading.deciding)
    allowed = (
        f" The bounds allow for {counted(round(unseen), 'more negative')} with an object that no "
        "review can see." * (unseen >= 0.5)
    )
    return [*lines, Line(f"{review.file.source} has {marks}.{allowed}")]


def _in_short(reading: Reading, name: Target) -> str:
    point = reading.point_of(name)
    parts = [f"conf {conf_text(point.conf)}"] * reading.chosen + [
        f"FPR {percent(point.images.fpr)}"
    ] * (point.images.fpr is not None)
    if boxes := point.boxes:
        parts += [counted(boxes.fp, "false box"), f"recall {percent(boxes.recall)}"]
    return ", ".join(parts) + ", budget not met" * (not reading.passed)


def _details(reading: Reading) -> list[Block]:
    rows = [
        [
            name or headline.OVERALL,
            *map(score, [s.ap, s.roc_auc, point.images.youden, s.lamr, s.froc]),
        ]
        for name in listed(reading)
        for point, s in [(reading.points[name], reading.points[name].summary)]
    ]
    headers = ["class", "AP", "ROC AUC", "Youden's J", "miss rate (log-avg)", "FROC"]
    best = [
        [name or headline.OVERALL, conf_text(j.conf), *_alarms(j), percent(j.images.tpr)]
        for name in listed(reading)
        if (own := reading.points[name].best) and (j := own.youden)
    ]
    at_best = Sheet(
        "Best Youden's J (TPR - FPR)", ["class", "conf", "false alarms", "FPR", "TPR"], best
    )
    return [Sheet("Summaries", headers, rows, sortable=True), *[at_best] * bool(best)]


def coverage(reading: Reading) -> str:
    run, matching = reading.run, reading.result.settings
    images, split = len(run.dataset.images), run.dataset.split
    parts = [counted(images, "image") + f" ({split})" * bool(split)]
    parts += [counted(len(run.groups.sizes), "group")] * run.groups.clustered
    parts += [counted(len(run.sources.sizes), "source")] if run.sources else []
    parts.append(f"{run.images_with_detections:,} with any detection")
    parts += [f"{matching['match']} IoU {matching['match_iou']:g}"] * run.dataset.has_boxes
    return ", ".join([*parts, f"floor {run.floor.conf:g}"])


def listed(reading: Reading) -> list[Target]:
    """Named classes in their order, or else the noisiest first; then overall."""
    points, names = reading.points, reading.run.names
    if not reading.run.classes_named or len(names) > MOST_CLASSES:
        active = [n for n in names if (i := points[n].images).tp or i.fp or i.fn]
        names = sorted(active or names, key=lambda n: -(points[n].boxes or points[n].images).fp)
    return [*names, *[None] * (len(reading.run.names) > 1)]


def _answered(reading: Reading) -> list[Target]:
    return reading.deciding if len(reading.deciding) <= MOST_ANSWERS else [None]


def _noisiest_classes(reading: Reading) -> list[Line]:
    """Where few images are free of every class, each class's own negatives say more."""
    judged = {
        n: i
        for n in reading.run.names
        if (i := reading.points[n].images).fp + i.tn >= FEW_NEGATIVES
    }
    worst = sorted(judged, key=lambda name: -(judged[name].fpr or 0))
    rates = (
        f"{out_of(i.fp, i.fp + i.tn)} images without '{name}', {share(i.fpr, i.fpr_interval)}"
        for name, i in ((name, judged[name]) for name in worst[:3])
    )
    at = "each class's conf" if reading.conf is None else f"conf {reading.conf}"
    return [Line(f"At {at}, alarms are raised on {'; '.join(rates)}.", "answer")] * bool(worst)


def answer(reading: Reading) -> list[Line]:
    lines = []
    for name in _answered(reading):
        point, target = reading.points[name], target_text(name)
        images, boxes = point.images, point.boxes
        at = f"At conf {point.conf}" if point.conf is not None else "At each class's conf"
        at += " (below the floor)" * point.below_floor
        negatives = images.fp + images.tn
        if name is None and negatives < FEW_NEGATIVES and (classes := _noisiest_classes(reading)):
            lines += classes
            sentences = [f"Too few images are free of every class for a joint FPR: {negatives}."]
        elif negatives:
            alarms = f"{out_of(images.fp, negatives)} images without {target} raise an alarm"
            sentences = [f"{alarms}: {share(images.fpr, images.fpr_interval)}."]
        else:
            sentences = [f"FPR is undefined: no image is without {target}."]
        if boxes:
            total = counted(len(reading.run.dataset.images), "image")
            of = f" of {target}" * (name is not None and negatives < FEW_NEGATIVES)
            fppi = rate(boxes.fppi, boxes.fppi_interval)
            text = f"{counted(boxes.fp, 'false box')}{of} in {total}: FPPI {fppi}."
            if labels := boxes.tp + boxes.fn:
                text += f" Finds {out_of(boxes.tp, labels)} objects: {percent(boxes.recall)}."
            # A handful of negatives says little, so the boxes lead.
            sentences.insert(negatives >= FEW_NEGATIVES, text)
        lines += [Line(f"{at}, {sentences[0]}", "answer"), *map(Line, sentences[1:])]
        if per_day := reading.result.settings["negatives_per_day"]:
            lines.append(
                Line(f"False alarms a day, at {per_day:,.10g} negatives a day: {_daily(point)}.")
            )
    return lines


def _joint(reading: Reading) -> list[Line]:
    if not reading.decisions or len(reading.deciding) < 2:
        return []
    point = reading.points[None]
    rates = [f"FPPI {rate(point.boxes.fppi, point.boxes.fppi_interval)}"] if point.boxes else []
    rates += [f"FPR {share(point.images.fpr, point.images.fpr_interval)}"] * (
        point.images.fpr is not None
    )
    together = " and ".join(rates) or "no FPR, as no image is free of them all"
    return [Line(f"Together the classes give {together}. For one budget over all: --scope total.")]


def _mix(reading: Reading) -> list[Line]:
    """What a limit covers where negatives were added."""
    limits, lines = reading.budget.limits, []
    if not (origins := reading.points[reading.deciding[0]].origins):
        return []
    if "fppi" in limits:
        lines.append(
            "The limit on FPPI is held on the dataset's own images too, so the added negatives "
            "cannot loosen it."
        )
    own, added = (each.images.fp + each.images.tn for each in origins)
    if "fpr" in limits and own + added:
        lines.append(
            f"The limit on FPR is for this mix: {percent(own / (own + added))} of negatives like "
            "the "
            "dataset's and the rest like the added ones. Either kind is held to it alone where it "
            "is clearly the worse, and over the limit."
        )
    return [Line(text, "caveat") for text in lines]


def _origins(reading: Reading) -> list[Block]:
    rows = [
        [
            name or headline.OVERALL,
            origin,
            *_alarms(part),
            rate(b.fppi, b.fppi_interval) if (b := part.boxes) else UNDEFINED,
        ]
        for name in _answered(reading)
        for origin, part in zip(
            ("dataset", "--negatives"), reading.points[name].origins, strict=False
        )
    ]
    return (
        [Sheet("By origin", ["class", "images", "false alarms", "FPR", "FPPI"], rows, 2)]
        if rows
        else []
    )


def _widened(reading: Reading) -> list[Line]:
    effects = [e for name in reading.deciding for e in reading.points[name].design_effect.values()]
    if not effects:
        return []
    text = (
        f"Neighbouring images behave alike, so up to {max(effects):.1f} of them count as one, and "
        "the intervals are for more images from these same sources."
    )
    return [Line(text + " --group-by none turns that off." * (not reading.run.sources), "quiet")]


def _advice(choice: Choice) -> list[Line]:
    lines = []
    if broken := choice.broken_on_test:
        limits = some(f"{TITLES[metric]} for {target_text(name)}" for name, metric in broken)
        lines.append(
            Line(f"On the held-out images it clearly breaks the limit on {limits}.", "bad")
        )
    if starved := choice.starved if choice.feasible else []:
        classes = (
            f"'{s.name}' ({out_of(s.found, s.labels)} found, against {s.found_at_own_conf:,} at "
            "its own conf)"
            for s in starved
        )
        lines.append(
            Line(
                f"This conf starves {some(classes, 5)}. For a conf and a budget for each class: "
                "--scope each.",
                "bad",
            )
        )
    for name, higher in list(choice.quieter.items())[:MOST_ANSWERS]:
        point, of = choice.points[name], f" of {target_text(name)}" * (name is not None)
        lines.append(
            Line(
                f"Conf {higher.conf} finds the same {counted(higher.found, 'object')}{of} here "
                "with "
                f"{counted(higher.false_positives, 'false positive')}, not "
                f"{(point.boxes or point.images).fp:,}."
            )
        )
    return lines


def _held_out(choice: Choice) -> list[Block]:
    if not (test := choice.test):
        return []
    heading = Line(f"Held out: {coverage(test)}, {choice.left_out:,} left out as seen", "quiet")
    return [[heading, *answer(test)], *figure_sheets(test) * (len(test.run.names) > 1)]


def _alarms(point: Metrics) -> list[str]:
    images = point.images
    return [out_of(images.fp, images.fp + images.tn), share(images.fpr, images.fpr_interval)]


def _daily(point: Metrics) -> str:
    return rate(point.images.false_alarms_per_day, point.images.false_alarms_per_day_interval)


def figure_sheets(reading: Reading) -> list[Block]:
    points = [(headline.row_title(reading, name), reading.points[name]) for name in listed(reading)]
    own_confs = reading.conf is None or reading.chosen
    per_day, with_map = (
        bool(reading.result.settings["negatives_per_day"]),
        reading.result.settings["map"],
    )
    images = Sheet(
        "Images",
        ["class", *["conf"] * own_confs, "false alarms", "FPR", "positives caught"]
        + ["false alarms a day"] * per_day,
        [
            [
                title,
                *[conf_text(point.conf)] * own_confs,
                *_alarms(point),
                out_of(point.images.tp, point.images.tp + point.images.fn),
                *[_daily(point)] * per_day,
            ]
            for title, point in points
        ],
    )
    rows = [
        [
            title,
            f"{boxes.fp:,}",
            rate(boxes.fppi, boxes.fppi_interval),
            out_of(boxes.tp, boxes.tp + boxes.fn),
            share(boxes.recall, boxes.recall_interval),
            share(boxes.precision, boxes.precision_interval),
            *map(score, [point.summary.ap, point.summary.map][: 1 + with_map]),
        ]
        for title, point in points
        if (boxes := point.boxes)
    ]
    headers = ["class", "FP", "FPPI", "found", "recall", "precision", "AP", *["mAP"] * with_map]
    if len(points) <= MOST_CLASSES:
        return [images, Sheet("Boxes", headers, rows)] if rows else [images]
    # The false alarms and the FPR, beside the boxes' FPPI and recall.
    cut = 3 + own_confs if rows else None
    both = [
        [*own[:cut], *more[1:3], *more[4:5], *more[7:]]
        for own, more in zip(
            [images.headers, *images.rows], [headers, *rows] if rows else repeat([]), strict=False
        )
    ]
    return [Sheet("The worst classes first", both[0], both[1:], by_class=True, sortable=True)]


def _types(reading: Reading) -> list[Line]:
    boxes = reading.points[None].boxes
    ranked = sorted(boxes.fp_types.items(), key=lambda entry: -entry[1]) if boxes else []
    text = ", ".join(f"{count:,} {_TYPES.get(name, name)}" for name, count in ranked if count)
    return [Line(f"False boxes by type: {text}.")] if text else []


def _best_lines(reading: Reading) -> list[Line]:
    bests = {n: best.f1 for n in reading.deciding if (best := reading.points[n].best) and best.f1}
    confs = some(
        (f"{m.conf} for {target_text(n) if n else 'all classes'}" for n, m in bests.items()), 5
    )
    found = (
        f"F1 is best at conf {confs}"
        if bests
        else f"No conf finds {some(map(target_text, reading.deciding))}"
    )
    return [Line(f"{found}. For a conf to ship, give a budget such as --max-fpr.", "answer")]


def _sweep_cells(row: Metrics) -> list[str]:
    images, boxes = row.images, row.boxes
    if not boxes:
        return [
            *_alarms(row),
            share(images.tpr, images.tpr_interval),
            share(images.ppv, images.ppv_interval),
        ]
    return [
        *_alarms(row),
        rate(boxes.fppi, boxes.fppi_interval),
        share(boxes.recall, boxes.recall_interval),
        share(boxes.precision, boxes.precision_interval),
    ]


def _sweep(reading: Reading) -> list[Block]:
    headers = ["false alarms", "FPR"]
    headers += ["FPPI", "recall", "precision"] if reading.run.dataset.has_boxes else ["TPR", "PPV"]
    blocks: list[Block] = []
    for name in _answered(reading):
        point = reading.points[name]
        if not point.best:
            return []
        bests = {"F1": point.best.f1} if point.best.f1 else {}
        rows = [
            row for _, row in sorted({r.conf: r for r in (*point.sweep, *bests.values())}.items())
        ]
        table = [
            [
                conf_text(row.conf) + " ?" * row.below_floor,
                " ".join(mark for mark, best in bests.items() if best.conf == row.conf),
                *_sweep_cells(row),
            ]
            for row in rows
        ]
        title = "All classes" if name is None else f"Class '{name}'"
        blocks.append(Sheet(f"{title} at each conf", ["conf", "best", *headers], table, 2))
        if per_day := reading.result.settings["negatives_per_day"]:
            daily = [[conf_text(row.conf), _daily(row)] for row in rows]
            blocks.append(
                Sheet(f"At {per_day:,.10g} negatives a day", ["conf", "false alarms a day"], daily)
            )
    if _answered(reading) == [None] and not reading.chosen:
        table = [
            [name, conf_text(best.f1.conf), *_sweep_cells(best.f1)]
            for name in filter(None, listed(reading))
            if (best := reading.points[name].best) and best.f1
        ]
        blocks.append(
            Sheet("Each class at its best F1", ["class", "conf", *headers], table, by_class=True)
        )
    key = [Line("F1: the conf with the best F1.", "quiet")]
    below = any(row.below_floor for row in reading.points[None].sweep)
    return [
        *blocks,
        key + [Line("?: below the floor; there may be more false alarms.", "quiet")] * below,
    ]
