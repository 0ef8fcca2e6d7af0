"""What `evaluate` and `sweep` say."""

from __future__ import annotations

from fpeval.core.notes import Note
from fpeval.core.text import counted, some
from fpeval.count.metrics import METRICS
from fpeval.present import headline
from fpeval.present.blocks import (
    Block,
    Destination,
    Line,
    Text,
    conf_text,
    figure_text,
    out_of,
    percent,
)
from fpeval.present.headline import target_text
from fpeval.present.reading_sheets import (
    MOST_ANSWERS,
    answered,
    daily_text,
    detail_sheets,
    figure_sheets,
    strata_sheets,
    sweep_blocks,
)
from fpeval.present.shipping_text import shipping
from fpeval.present.spelling import either, spelled
from fpeval.results.choice import ChosenOutcome
from fpeval.results.outcome import Target
from fpeval.results.reading import ImageOutcome, Point

# Under so many negatives an FPR says little: even with no alarm, its interval reaches 30%.
FEW_NEGATIVES = 10
_NOISIEST_CLASSES = 3
_TYPES = {"localization": "loose box", "wrong_class": "wrong class", "both": "near another class"}
_LEGEND = "Brackets hold 95% intervals. FPPI: false positives per image. FPR: negatives that alarm."


def reading_header(reading: ImageOutcome) -> list[Line]:
    return [Line(_coverage(reading), "quiet"), *headline.model_lines(reading)]


def describe_reading(reading: ImageOutcome, destination: Destination) -> Text:
    if reading.table and not reading.chosen:
        lead = _best_lines(reading)
        body = sweep_blocks(reading)
    else:
        lead = [*headline.outcome_lines(reading), *_joint(reading), *_mix(reading)]
        body = [
            *headline.limits_sheets(reading),
            *figure_sheets(reading),
            *strata_sheets(reading),
            _types(reading),
        ]
        if isinstance(reading, ChosenOutcome):
            lead += _advice(reading)
            body += [*_held_out(reading), shipping(reading, destination), *sweep_blocks(reading)]
        lead += _answer(reading)
    lead += _reviewed(reading)
    lead += headline.review_lines(reading.review, "false positive", destination)
    body += [_widened(reading), [Line(_LEGEND, "quiet")]]
    return Text(reading_header(reading), lead, body, reading.status, detail_sheets(reading))


def _coverage(reading: ImageOutcome) -> str:
    run = reading.run
    images = counted(len(run.dataset.images), "image")
    parts = [f"{images} ({run.dataset.split})" if run.dataset.split else images]
    if run.groups.clustered:
        parts.append(counted(len(run.groups.sizes), "group"))
    if run.sources:
        parts.append(counted(len(run.sources.sizes), "source"))
    parts.append(f"{run.images_with_detections:,} with any detection")
    if run.dataset.has_boxes:
        matching = reading.result.settings
        parts.append(f"{matching['match']} IoU {matching['match_iou']:g}")
    parts.append(f"floor {run.floor.conf:g}")
    return ", ".join(parts)


def _answer(reading: ImageOutcome) -> list[Line]:
    return [line for name in answered(reading) for line in _answer_for(reading, name)]


def _answer_for(reading: ImageOutcome, name: Target) -> list[Line]:
    point = reading.points[name]
    images = point.images
    few = images.negatives < FEW_NEGATIVES
    lines = _noisiest_classes(reading) if name is None and few else []
    if lines:
        sentences = [f"Too few images are free of every class for a joint FPR: {images.negatives}."]
    elif images.negatives:
        alarms = f"{out_of(images.fp, images.negatives)} images without {target_text(name)}"
        sentences = [f"{alarms} raise an alarm: {figure_text(point, 'fpr')}."]
    else:
        sentences = [f"FPR is undefined: no image is without {target_text(name)}."]
    if point.boxes and few:
        # A handful of negatives says little, so the boxes lead.
        sentences.insert(0, _boxes_sentence(reading, point, name))
    elif point.boxes:
        sentences.append(_boxes_sentence(reading, point, None))
    if per_day := reading.result.settings["negatives_per_day"]:
        sentences.append(
            f"False alarms a day, at {per_day:,.10g} negatives a day: {daily_text(point)}."
        )

    at = "At each class's conf" if point.conf is None else f"At conf {point.conf}"
    if point.below_floor:
        at += " (below the floor)"
    first, *rest = sentences
    return [*lines, Line(f"{at}, {first}", "answer"), *map(Line, rest)]


def _boxes_sentence(reading: ImageOutcome, point: Point, name: Target) -> str:
    boxes = point.boxes
    assert boxes
    false = counted(boxes.fp, "false box")
    if name is not None:
        false += f" of {target_text(name)}"
    images = counted(len(reading.run.dataset.images), "image")
    text = f"{false} in {images}: FPPI {figure_text(point, 'fppi')}."
    if labels := boxes.tp + boxes.fn:
        text += f" Finds {out_of(boxes.tp, labels)} objects: {percent(boxes.recall)}."
    return text


def _noisiest_classes(reading: ImageOutcome) -> list[Line]:
    """Where few images are free of every class, each class's own negatives say more."""
    points = reading.points
    judged = [name for name in reading.run.names if points[name].images.negatives >= FEW_NEGATIVES]
    if not judged:
        return []
    judged.sort(key=lambda name: -(points[name].images.fpr or 0))
    rates = []
    for name in judged[:_NOISIEST_CLASSES]:
        alarms = out_of(points[name].images.fp, points[name].images.negatives)
        rates.append(f"{alarms} images without '{name}', {figure_text(points[name], 'fpr')}")
    at = "each class's conf" if reading.conf is None else f"conf {reading.conf}"
    return [Line(f"At {at}, alarms are raised on {'; '.join(rates)}.", "answer")]


def _joint(reading: ImageOutcome) -> list[Line]:
    if not reading.decisions or len(reading.deciding) < 2:
        return []
    point = reading.points[None]
    rates = [
        f"{METRICS[metric].title} {figure_text(point, metric)}"
        for metric in ("fppi", "fpr")
        if point.figure(metric) is not None
    ]
    together = " and ".join(rates) or "no FPR, as no image is free of them all"
    advice = spelled("For one budget over all: `scope='total'`.")
    return [Line(f"Together the classes give {together}. {advice}")]


def _mix(reading: ImageOutcome) -> list[Line]:
    """What a limit covers where negatives were added."""
    strata = reading.points[reading.deciding[0]].origins
    if not strata:
        return []
    lines = []
    if "fppi" in reading.budget.limits:
        lines.append(str(Note("own_images_too")))
    own, added = (stratum.images.negatives for stratum in strata)
    if "fpr" in reading.budget.limits and own + added:
        lines.append(
            f"The limit on FPR is for this mix: {percent(own / (own + added))} of negatives like "
            "the dataset's and the rest like the added ones. Either kind is held to it alone "
            "where it is clearly the worse, and over the limit."
        )
    return [Line(text, "caveat") for text in lines]


def _advice(choice: ChosenOutcome) -> list[Line]:
    lines = []
    if broken := choice.broken_on_test:
        limits = some(f"{METRICS[metric].title} for {target_text(name)}" for name, metric in broken)
        lines.append(
            Line(f"On the held-out images it clearly breaks the limit on {limits}.", "bad")
        )
    if choice.passed and choice.starved:
        classes = (
            f"'{each.name}' ({out_of(each.found, each.labels)} found, against "
            f"{each.found_at_own_conf:,} at its own conf)"
            for each in choice.starved
        )
        advice = spelled("For a conf and a budget for each class: `scope='each'`.")
        lines.append(Line(f"This conf starves {some(classes, 5)}. {advice}", "bad"))
    for name, higher in list(choice.quieter.items())[:MOST_ANSWERS]:
        point = choice.points[name]
        found = counted(higher.found, "object")
        if name is not None:
            found += f" of {target_text(name)}"
        fewer = counted(higher.false_positives, "false positive")
        false = (point.boxes or point.images).fp
        lines.append(
            Line(f"Conf {higher.conf} finds the same {found} here with {fewer}, not {false:,}.")
        )
    return lines


def _held_out(choice: ChosenOutcome) -> list[Block]:
    if choice.test is None:
        return []
    heading = f"Held out: {_coverage(choice.test)}, {choice.left_out:,} left out as seen"
    blocks: list[Block] = [[Line(heading, "quiet"), *_answer(choice.test)]]
    if len(choice.run.names) > 1:
        blocks += figure_sheets(choice.test)
    return blocks


def _best_lines(reading: ImageOutcome) -> list[Line]:
    confs = []
    for name in reading.deciding:
        best = reading.points[name].best
        if best and best.f1:
            confs.append(f"{best.f1.conf} for {target_text(name) if name else 'all classes'}")
    if confs:
        found = f"F1 is best at conf {some(confs, 5)}"
    else:
        found = f"No conf finds {some(map(target_text, reading.deciding))}"
    advice = either(
        command_line="give a budget such as --max-fpr",
        python="give `choose` a budget such as `max_fpr=`",
    )
    return [Line(f"{found}. For a conf to ship, {advice}.", "answer")]


def _reviewed(reading: ImageOutcome) -> list[Line]:
    """The headline's figures without the marks, and with them."""
    if reading.run.review is None:
        return []
    lines = []
    for name in answered(reading):
        opening = "Before the review"
        if len(reading.deciding) > 1:
            opening += f" for {target_text(name)}"
        before = _in_short(reading.before_review, name)
        lines.append(Line(f"{opening}: {before}. After: {_in_short(reading, name)}."))
    marks = f"{reading.run.review.file.source} has {headline.marks_text(reading.review)}."
    if unseen := round(max(reading.result.ranked(name).unseen for name in reading.deciding)):
        marks += (
            f" The bounds allow for {counted(unseen, 'more negative')} with an object that no "
            "review can see."
        )
    return [*lines, Line(marks)]


def _in_short(reading: ImageOutcome, name: Target) -> str:
    point = reading.point_of(name)
    parts = []
    if reading.chosen:
        parts.append(f"conf {conf_text(point.conf)}")
    if point.images.fpr is not None:
        parts.append(f"FPR {percent(point.images.fpr)}")
    if point.boxes:
        parts.append(counted(point.boxes.fp, "false box"))
        parts.append(f"recall {percent(point.boxes.recall)}")
    if not reading.passed:
        parts.append("budget not met")
    return ", ".join(parts)


def _types(reading: ImageOutcome) -> list[Line]:
    boxes = reading.points[None].boxes
    if not boxes or not boxes.fp:
        return []
    by_count = sorted(boxes.fp_types.items(), key=lambda entry: -entry[1])
    text = ", ".join(f"{count:,} {_TYPES.get(name, name)}" for name, count in by_count if count)
    return [Line(f"False boxes by type: {text}.")]


def _widened(reading: ImageOutcome) -> list[Line]:
    effects = [e for name in reading.deciding for e in reading.points[name].design_effect.values()]
    if not effects:
        return []
    text = (
        f"Neighbouring images behave alike, so up to {max(effects):.1f} of them count as one, and "
        "the intervals are for more images from these same sources."
    )
    if not reading.run.sources:
        text += spelled(" `group_by='none'` turns that off.")
    return [Line(text, "quiet")]
