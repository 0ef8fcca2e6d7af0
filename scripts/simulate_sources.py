"""Measure the guarantees on data that are not independent images: frames, cameras, added
negatives, flicker and groups. `python scripts/simulate_sources.py` prints the docs' tables.

Scores come from normal latent values, so the true rates are known in closed form.
"""

from __future__ import annotations

import argparse
import itertools
import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import simulate
from PIL import Image
from scipy.signal import lfilter
from scipy.special import expit, logit, ndtr, ndtri

import fpeval
from fpeval.core.budget import Budget
from fpeval.core.timeline import AlarmRule, Timeline, Truth
from fpeval.count.events import Alarms, FrameScores
from fpeval.decide import per_hour

BUDGETS = {"max_fpr": 0.1, "max_fppi": 0.15, "min_recall": 0.7, "min_precision": 0.7}
PRESENT, BOXES_A_LURE, SKILL = 0.4, 1.5, 2.5
NAMES = {
    "roboflow": "Video{clip}_{frame}_jpg.rf.{hash:032x}.jpg",
    "ffmpeg": "clip{clip:02}/frame_{frame:06}.jpg",
    "one series": "img{image:06}.jpg",
}


@dataclass(frozen=True)
class Footage:
    """A latent value's variance is split between its clip, a slow drift, and the frame itself."""

    frames: int
    clips: int
    between: float = 0.2
    drift: float = 0.5
    memory: float = 0.9
    names: str = "ffmpeg"


def wander(rng: Any, shape: tuple[int, int], memory: float) -> Any:
    steps = rng.normal(size=shape) * np.sqrt(1 - memory**2)
    steps[:, 0] = rng.normal(size=shape[0])
    return lfilter([1], [1, -memory], steps).ravel()


def arrays(names: Any, present: Any, hit: Any, lure: Any, rng: Any) -> tuple[Any, Any]:
    """An image has at most one object, and one lure that draws a few boxes of one score."""
    names, objects = np.array(names), np.flatnonzero(present)
    clutter = np.arange(len(names)).repeat(1 + rng.poisson(BOXES_A_LURE - 1, len(names)))
    image = np.r_[objects, clutter]
    boxes = 20.0 * np.arange(len(image))[:, None] * [1, 0, 1, 0] + [0, 0, 10, 10]
    columns = {"image": names[image], "boxes": boxes, "class": np.zeros(len(image), int)}
    data = {key: column[: len(objects)] for key, column in columns.items()} | {"images": names}
    return data, columns | {"score": expit(np.r_[hit[objects] + SKILL, lure[clutter]] - 1.5)}


def true_rates(conf: float, hit: Any, lure: Any, spread: float) -> dict[str, float]:
    """Over sources with these means."""
    cut = logit(conf) + 1.5
    fpr, recall = ndtr((lure - cut) / spread).mean(), ndtr((hit + SKILL - cut) / spread).mean()
    fppi, found = BOXES_A_LURE * fpr, PRESENT * recall
    return {"fpr": fpr, "fppi": fppi, "recall": recall, "precision": found / (found + fppi)}


def breaks(option: str, limit: float, rates: dict[str, float]) -> bool:
    return bool(rates[option[4:]] > limit if option[:3] == "max" else rates[option[4:]] < limit)


def draw_frames(footage: Footage, rng: Any) -> tuple[list[str], Any, Any, Any, Any]:
    shape = footage.clips, footage.frames // footage.clips
    means = rng.normal(size=(2, footage.clips)) * np.sqrt(footage.between)
    own = np.sqrt(1 - footage.between - footage.drift)
    hit, lure = (
        mean.repeat(shape[1])
        + np.sqrt(footage.drift) * wander(rng, shape, footage.memory)
        + own * rng.normal(size=shape).ravel()
        for mean in means
    )
    present = wander(rng, shape, footage.memory) < ndtri(PRESENT)
    names = [
        NAMES[footage.names].format(clip=clip, frame=frame, image=n, hash=rng.integers(1 << 62))
        for n, (clip, frame) in enumerate(np.ndindex(shape))
    ]
    return names, present, hit, lure, means


def frame_trials(footage: Footage, trials: int, **options: Any) -> dict[str, tuple[float, float]]:
    """For each budget: how often the claim that was printed is untrue, and how often one is."""
    rng, outcomes = np.random.default_rng(11), []
    for _ in range(trials):
        *scene, means = draw_frames(footage, rng)
        result = fpeval.evaluate(*arrays(*scene, rng), floor=0, **options)
        for option, limit in BUDGETS.items():
            choice = result.choose(**{option: limit})
            same = choice.point()["holds_for"] == "same sources"
            sources = (*means, np.sqrt(1 - footage.between)) if same else (*np.zeros((2, 1)), 1)
            untrue = breaks(option, limit, true_rates(choice.conf, *sources))
            outcomes.append((choice.feasible and untrue, choice.feasible))
    return dict(zip(BUDGETS, np.reshape(outcomes, (trials, -1, 2)).mean(axis=0), strict=True))


def independent_trials(images: int, trials: int, *, by_label: bool) -> dict[str, float]:
    """How often the default gives the very conf of `--group-by none`."""
    rng, same = np.random.default_rng(12), []
    for trial in range(trials):
        footage = Footage(images, 4, 0, 0, 0, list(NAMES)[trial % 3])
        names, present, hit, lure, _ = draw_frames(footage, rng)
        present = np.sort(present) if by_label else present
        # Images with an object draw more false boxes.
        scene = arrays(names, present, hit, lure + 0.5 * present, rng)
        results = [fpeval.evaluate(*scene, floor=0, group_by=by) for by in (None, "none")]
        same.append(
            [len({r.choose(**{o: v}).conf for r in results}) == 1 for o, v in BUDGETS.items()]
        )
    return dict(zip(BUDGETS, np.mean(same, axis=0), strict=True))


def camera_trials(trials: int, *, weather: float, named_days: bool = True) -> dict[str, Any]:
    """8 cameras on 7 days. Each: broken, shipped, and the recall lost to the best true conf."""
    rng, shape, outcomes = np.random.default_rng(13), (8, 7, 60), []
    camera, day, budgets = 0.25, 0.15, BUDGETS | {"max_fpr": 0.05}
    names = [
        f"cam{c}/day{d}_{n:03}.jpg" if named_days else f"cam{c}/{d * shape[2] + n:05}.jpg"
        for c, d, n in np.ndindex(shape)
    ]
    confs = expit(np.linspace(-3, 3, 601))
    for _ in range(trials):
        means = rng.normal(size=(2, 8)) * np.sqrt(camera)
        hit, lure = (
            np.ravel(
                mean[:, None, None]
                + rng.normal(size=(1, 7, 1)) * np.sqrt(day * weather)
                + rng.normal(size=(8, 7, 1)) * np.sqrt(day * (1 - weather))
                + rng.normal(size=shape) * np.sqrt(1 - camera - day)
            )
            for mean in means
        )
        scene = arrays(names, rng.random(len(names)) < PRESENT, hit, lure, rng)
        result = fpeval.evaluate(*scene, floor=0, group_by="folder", same_sources=True)
        curve = [true_rates(conf, *means, np.sqrt(1 - camera)) for conf in confs]
        for option, limit in budgets.items():
            choice = result.choose(**{option: limit})
            rates = true_rates(choice.conf, *means, np.sqrt(1 - camera))
            best = max(each["recall"] for each in curve if not breaks(option, limit, each))
            lost = (
                np.nan if option == "min_recall" or not choice.feasible else best - rates["recall"]
            )
            outcomes.append(
                (choice.feasible and breaks(option, limit, rates), choice.feasible, lost)
            )
    means = np.ma.masked_invalid(np.reshape(outcomes, (trials, -1, 3))).mean(axis=0).filled(np.nan)
    return dict(zip(budgets, means, strict=True))


def negative_trials(trials: int, shift: float, folder: Path) -> dict[str, float]:
    """300 labelled images and 1,000 added negatives, whose lures score `shift` higher."""
    rng, outcomes, added = np.random.default_rng(14), [], [f"{n}.png" for n in range(1000)]
    for name in added:
        Image.new("L", (1, 1)).save(folder / name)
    for _ in range(trials):
        present, (hit, lure) = rng.random(300) < PRESENT, rng.normal(size=(2, 300))
        scene = arrays([f"own{n}" for n in range(300)], present, hit, lure, rng)
        _, more = arrays(
            added, np.zeros(1000, bool), np.zeros(1000), rng.normal(shift, size=1000), rng
        )
        result = fpeval.evaluate(*scene, negatives=folder, negatives_pred=more, floor=0)
        fppi, fpr = result.choose(max_fppi=0.15), result.choose(max_fpr=0.05)
        own, theirs = (
            true_rates(fpr.conf, np.zeros(1), np.array([mean]), 1)["fpr"] for mean in (0, shift)
        )
        mix = np.average([own, theirs], weights=[(~present).sum(), 1000])
        own_fppi = true_rates(fppi.conf, np.zeros(1), np.zeros(1), 1)["fppi"]
        outcomes.append((fppi.feasible and own_fppi > 0.15, fpr.feasible and mix > 0.05))
    return dict(zip(("max_fppi", "max_fpr"), np.mean(outcomes, axis=0), strict=True))


def flickering(hours: float, rng: Any) -> Alarms:
    """One clip at 2 frames a second, with 20 nuisances an hour that flicker for 20 seconds."""
    frames, count = int(hours * 7200), rng.poisson(20 * hours)
    at = rng.integers(frames - 40, size=(count, 1)) + np.arange(40)
    shows = rng.random(at.shape) < 0.3
    scores = expit(rng.normal(-1, 1, (count, 1)) + rng.normal(0, 0.2, at.shape))
    levels = np.zeros(frames, np.float32)
    np.maximum.at(levels, at[shows], scores[shows])
    kept = np.flatnonzero(levels)
    timeline = Timeline.of([np.arange(frames + 1) / 2])
    return Alarms(timeline, [FrameScores(kept, levels[kept], kept, Truth.nothing())], 1.0)


def flicker_trials(
    hours: float, limit: float, trials: int, cooldown: float = 1
) -> tuple[float, float]:
    rng, rule, outcomes = np.random.default_rng(15), AlarmRule(1, 1), []
    endless = replace(flickering(2000, rng), cooldown=cooldown)
    for _ in range(trials):
        alarms = replace(flickering(hours, rng), cooldown=cooldown)
        conf, _, decision = per_hour.choose(alarms, [rule], Budget(max_per_hour=limit), 0)
        untrue = decision.feasible and len(endless.at(conf, rule)[0].first) / 2000 > limit
        outcomes.append((untrue, decision.feasible))
    return tuple(np.mean(outcomes, axis=0))


def review_trials(images: int, reviewed: int, trials: int, folder: Path) -> tuple[float, float]:
    """A third of the objects have no label, and the top false alarms get their true marks."""
    rng, outcomes, limit = np.random.default_rng(18), [], 0.1
    for _ in range(trials):
        present, (hit, lure) = rng.random(images) < 0.5, rng.normal(size=(2, images))
        names = [f"{rng.integers(1 << 62):x}" for _ in range(images)]
        data, pred = arrays(names, present, hit - 0.7, lure, rng)
        labelled = rng.random(len(data["image"])) > 1 / 3
        some = {key: c if key == "images" else c[labelled] for key, c in data.items()}
        alarms = np.flatnonzero(~np.isin(pred["image"], some["image"]))
        rows = [
            [pred["image"][row], 0, *pred["boxes"][row], "real" if row < len(labelled) else "false"]
            for row in alarms[np.argsort(-pred["score"][alarms])[:reviewed]]
        ]
        lines = ["image,class,x1,y1,x2,y2,mark", *(",".join(map(str, row)) for row in rows)]
        (folder / "review.csv").write_text("\n".join(lines))
        choice = fpeval.evaluate(some, pred, floor=0, review=folder / "review.csv").choose(
            max_fpr=limit
        )
        true = true_rates(choice.conf, np.zeros(1), np.zeros(1), 1)["fpr"]
        outcomes.append((choice.feasible and true > limit, choice.feasible))
    return tuple(np.mean(outcomes, axis=0))


def width_trials(world: simulate.World, trials: int, **rule: Any) -> dict[str, float]:
    """The mean width of each interval, over that of one that is calibrated to cover 95%."""
    rng, rows = np.random.default_rng(16), dict[str, list[Any]]()
    for seed in range(trials):
        scene = simulate.draw_scene(world, rng)
        runs = (simulate.draw_scores(scene, rng, skill) for skill in (1, 1.3))
        comparison = fpeval.compare(
            *simulate.as_arrays(scene, *runs), **rule, **simulate.options_for(world), seed=seed
        )
        for row in comparison.differences()[:5]:
            rows.setdefault(row["metric"], []).append((row["delta"], np.ptp(row["interval"])))
    columns = {metric: np.array(own).T for metric, own in rows.items()}
    return {
        m: width.mean() / (3.92 * delta.std() or np.nan) for m, (delta, width) in columns.items()
    }


def split_trials(
    data: Path, pred: Path, budget: dict[str, float], trials: int, **options: Any
) -> Any:
    """Choose on a random half. How often the other half is over the budget; is shown to be, at
    95%; and how often a conf was given. A half is noisy itself, so the first overstates.
    """
    rng, result, outcomes = np.random.default_rng(17), fpeval.evaluate(data, pred, **options), []
    # Splitting the matched run spares reading the files for each trial.
    evaluation = result._evaluation
    groups, ((option, limit),) = evaluation.run.groups, budget.items()
    for _ in range(trials):
        half = (rng.permutation(len(groups.sizes)) % 2 == 0)[groups.of_image]
        first, second = (
            replace(result, _evaluation=evaluation.on_images(h)) for h in (half, ~half)
        )
        choice = first.choose(**budget)
        point = second.at(choice.conf).points[None]
        figures = point.images if option == "max_fpr" else point.boxes
        over = (
            getattr(figures, option[4:]) > limit,
            getattr(figures, f"{option[4:]}_interval")[0] > limit,
        )
        outcomes.append(np.array([*over, True]) & choice.feasible)
    return np.mean(outcomes, axis=0)


REAL = {
    "ultra-ppe": ("ultra-ppe", "ultra-ppe/runs/detect/val", "Mask", 0.2, 0.3),
    "bccd": ("bccd", "bccd-runs/v2/predict-val", "Platelets", 0.25, 0.5),
    "coco200-fasterrcnn": (
        "coco200-fasterrcnn/derived/instances.json",
        "coco200-fasterrcnn/derived/fasterrcnn_results.json",
        "car",
        0.1,
        0.3,
    ),
}
GROUPS = simulate.World(images=1000, frames=20, spread=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    every = ["frames", "independent", "cameras", "negatives", "flicker", "groups", "review", "real"]
    parser.add_argument("parts", nargs="*", default=every)
    trials, parts = (arguments := parser.parse_args()).trials, arguments.parts

    def row(name: object, cells: Any) -> None:
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    for footage in [
        Footage(200, 4),
        Footage(200, 4, memory=0.6, drift=0.3, names="roboflow"),
        Footage(200, 20, names="roboflow"),
        Footage(1000, 1, memory=0.97),
        Footage(1000, 10, names="roboflow"),
        Footage(1000, 10, names="one series"),
        Footage(1000, 10, drift=0.1, memory=0.95),
        Footage(5000, 5, memory=0.99),
        Footage(5000, 25, names="roboflow"),
    ] * ("frames" in parts):
        row(footage, (f"{b:.1%} [{s:.0%}]" for b, s in frame_trials(footage, trials).values()))
    for images, by_label in itertools.product(
        (200, 2000) * ("independent" in parts), (False, True)
    ):
        shares = independent_trials(images, trials, by_label=by_label).values()
        row(f"{images} images, {by_label=}", (f"{share:.1%}" for share in shares))
    for weather, named in [(0, True), (0, False), (0.5, True)] * ("cameras" in parts):
        results = camera_trials(trials, weather=weather, named_days=named).values()
        row(f"{weather=}, {named=}", ("{:.1%} [{:.0%}] -{:.1%}".format(*each) for each in results))
    for shift in (-9, -0.3, 0, 0.5) * ("negatives" in parts):
        with tempfile.TemporaryDirectory() as folder:
            shares = negative_trials(trials, shift, Path(folder)).values()
        row(f"added negatives, {shift=}", (f"{share:.1%}" for share in shares))
    for hours, limit in [(1, 5), (3, 2), (10, 1), (3, 20), (10, 5)] * ("flicker" in parts):
        cells = (
            "{:.1%} [{:.0%}]".format(*flicker_trials(hours, limit, trials, s)) for s in (1, 30)
        )
        row(f"{hours} h, {limit} an hour", cells)
    if "groups" in parts:
        for rule in ({"max_fppi": 0.25}, {"same_conf": True, "conf": 0.4}):
            covered = simulate.difference_trials(GROUPS, trials, same_conf="conf" in rule)
            widths = width_trials(GROUPS, trials, **rule)
            row(
                rule,
                (f"{metric} {covered[metric]:.1%} x{widths[metric]:.2f}" for metric in covered),
            )
        for loss in (0, 0.05, 0.1):
            rules = {}, {"same_conf": True}, {"max_fppi": 0.25}
            row(
                f"50 groups, {loss=}",
                (f"{simulate.gate_trials(GROUPS, trials, loss, **r):.1%}" for r in rules),
            )
    for images, share in itertools.product(
        (400, 2000) * ("review" in parts), (0.03, 0.1, 0.2, 0.4)
    ):
        with tempfile.TemporaryDirectory() as folder:
            outcome = review_trials(images, int(share * images), trials, Path(folder))
        row(
            f"{images} images, {int(share * images)} reviewed", ["{:.1%} [{:.0%}]".format(*outcome)]
        )
    root = Path(os.environ.get("FPEVAL_REAL_DATA", ""))
    for name, (data, pred, cls, fpr, fppi) in REAL.items() if "real" in parts and root.name else ():
        budgets = {"max_fpr": fpr}, {"max_fppi": fppi}
        results = (split_trials(root / data, root / pred, b, trials, classes=cls) for b in budgets)
        row(f"{name}, {cls}", ("{:.1%} ({:.1%}) [{:.0%}]".format(*each) for each in results))


if __name__ == "__main__":
    main()
