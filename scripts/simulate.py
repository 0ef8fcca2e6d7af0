"""Measure how often fpeval's guarantees and intervals hold, in worlds whose truth is known.

`python scripts/simulate.py` prints the tables that the docs quote; the tests run fewer trials.
The truth comes from a very large sample, counted here without fpeval.
"""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

import fpeval
from fpeval.core.timeline import AlarmRule, Timeline, Truth
from fpeval.count.events import Alarms, FrameScores

POPULATION = 1_000_000
BUDGETS = {"max_fpr": 0.15, "max_fppi": 0.25, "min_recall": 0.6, "min_precision": 0.8}
METRICS = ("fpr", "fppi", "recall", "precision")


@dataclass(frozen=True)
class World:
    images: int = 400
    frames: int = 1  # mean images per group
    spread: float = 0.0  # variance of a group's rate of false boxes, whose mean is 1
    bursts: bool = False  # a group's false boxes share nearly one score
    step: float = 0.0  # scores are rounded to this
    classes: int = 1


WORLDS = {
    "independent images": World(),
    "tied scores": World(step=0.05),
    "overdispersed counts": World(spread=5),
    "bursts with one score": World(spread=5, bursts=True),
    "100 images, overdispersed": World(images=100, spread=2),
    "30 groups of about 20": World(images=600, frames=20, spread=1),
    "60 groups, bursts": World(images=1200, frames=20, spread=3, bursts=True),
}


@dataclass(frozen=True)
class Scene:
    """Images and objects, with the latent difficulty that any model meets."""

    world: World
    group: Any
    object_image: Any
    object_class: Any
    difficulty: Any
    clutter_image: Any
    clutter_class: Any
    lure: Any


@dataclass(frozen=True)
class Scores:
    hit: Any
    false: Any


def draw_scene(world: World, rng: np.random.Generator, images: int | None = None) -> Scene:
    groups = (images or world.images) // world.frames
    sizes = rng.integers(world.frames // 2, world.frames * 3 // 2 + 1, groups)
    group = np.arange(groups).repeat(sizes if world.frames > 1 else 1)
    every = np.arange(len(group))
    objects = every.repeat((rng.random(len(group)) < 0.5) * (1 + rng.poisson(1.5, len(group))))
    rate = rng.gamma(1 / world.spread, world.spread, groups) if world.spread else np.ones(groups)
    clutter = every.repeat(rng.poisson(1.5 * rate[group]))
    lure = (
        rng.normal(size=groups)[group[clutter]] if world.bursts else rng.normal(size=len(clutter))
    )
    difficulty = 0.8 * rng.normal(size=groups)[group[objects]] + 0.6 * rng.normal(size=len(objects))
    object_class, clutter_class = (
        rng.integers(world.classes, size=len(x)) for x in (objects, clutter)
    )
    return Scene(world, group, objects, object_class, difficulty, clutter, clutter_class, lure)


def draw_scores(scene: Scene, rng: np.random.Generator, skill: float = 1.0) -> Scores:
    def squashed(logits: Any, noise: float) -> Any:
        scores = 1 / (1 + np.exp(-logits - noise * rng.normal(size=len(logits))))
        step = scene.world.step
        return (np.round(scores / step) * step if step else scores).astype(np.float32)

    noise = 0.05 if scene.world.bursts else 0.7
    return Scores(squashed(skill - scene.difficulty, 0.7), squashed(scene.lure - 1.5, noise))


def as_arrays(scene: Scene, *runs: Scores) -> tuple[Any, ...]:
    """The arguments of `evaluate` or `compare`. Every box has a place of its own."""
    names = np.array([f"{group}/{image}" for image, group in enumerate(scene.group)])
    image = np.r_[scene.object_image, scene.clutter_image]
    cls = np.r_[scene.object_class, scene.clutter_class]
    boxes = 2.0 * np.arange(len(image))[:, None] * [1, 0, 1, 0] + [0, 0, 1, 1]
    real = slice(len(scene.object_image))
    data = {"images": names, "image": names[image[real]], "boxes": boxes[real], "class": cls[real]}
    shared = {"image": names[image], "boxes": boxes, "class": cls}
    return data, *(shared | {"score": np.r_[run.hit, run.false]} for run in runs)


def options_for(world: World) -> dict[str, Any]:
    names = [f"c{index}" for index in range(world.classes)]
    return {"floor": 0, "names": names, "group_by": "folder" if world.frames > 1 else None}


class Population:
    def __init__(self, world: World, skill: float = 1.0) -> None:
        rng = np.random.default_rng(1)
        scene = draw_scene(world, rng, POPULATION * (3 if world.frames > 1 else 1))
        scores = draw_scores(scene, rng, skill)
        self.images = len(scene.group)
        top = np.zeros(self.images, np.float32)
        np.maximum.at(top, scene.clutter_image, scores.false)
        self.hit, self.false = np.sort(scores.hit), np.sort(scores.false)
        self.negative = np.sort(np.delete(top, scene.object_image))

    def at(self, conf: Any) -> dict[str, Any]:
        tp, fp, alarms = (
            len(scores) - scores.searchsorted(np.float32(conf), "right")
            for scores in (self.hit, self.false, self.negative)
        )
        return {
            "fpr": alarms / len(self.negative),
            "fppi": fp / self.images,
            "recall": tp / len(self.hit),
            "precision": tp / np.maximum(tp + fp, 1),
        }

    def conf_for(self, fppi: Any) -> Any:
        return self.false[-1 - np.asarray(fppi * self.images, int)]

    def summaries(self) -> dict[str, float]:
        confs = np.quantile(self.hit, np.linspace(0.9999, 0, 101))
        miss = 1 - self.at(self.conf_for(np.logspace(-2, 0, 9)))["recall"]
        return {"ap": self.at(confs)["precision"].mean(), "lamr": np.exp(np.log(miss).mean())}


population = cache(Population)


def budget_trials(world: World, option: str, trials: int) -> dict[str, float]:
    """The share of trials whose conf breaks the budget; and the share in which one was given."""
    rng, metric, limit = np.random.default_rng(2), option[4:], BUDGETS[option]
    outcomes = []
    for _ in range(trials):
        scene = draw_scene(world, rng)
        result = fpeval.evaluate(*as_arrays(scene, draw_scores(scene, rng)), **options_for(world))
        bound, seen = (result.choose(**{option: limit}, empirical=e) for e in (False, True))
        true = [population(world).at(choice.conf)[metric] for choice in (bound, seen)]
        broken = [value > limit if option.startswith("max") else value < limit for value in true]
        outcomes.append((bound.feasible and broken[0], seen.feasible and broken[1], bound.feasible))
    return dict(zip(("broken", "empirical", "feasible"), np.mean(outcomes, axis=0), strict=True))


def shipped_trials(classes: int, option: str, trials: int) -> dict[str, float]:
    """The same for what `thresholds.yaml` holds under one budget for many classes.

    The truth is counted on a large sample, with each box at the conf that ships for its class.
    """
    world, rng, limit = World(classes=classes), np.random.default_rng(7), BUDGETS[option]
    large = draw_scene(world, rng, POPULATION // 5)
    false, negative = draw_scores(large, rng).false, np.ones(len(large.group), bool)
    negative[large.object_image] = False
    outcomes = []
    for _ in range(trials):
        scene = draw_scene(world, rng)
        result = fpeval.evaluate(*as_arrays(scene, draw_scores(scene, rng)), **options_for(world))
        choice = result.choose(**{option: limit})
        confs = np.array([conf or 1 for conf in choice.thresholds.confs.values()], np.float32)
        boxes = np.bincount(
            large.clutter_image[false > confs[large.clutter_class]], minlength=len(negative)
        )
        true = boxes.mean() if option == "max_fppi" else (boxes[negative] > 0).mean()
        outcomes.append((true > limit, choice.feasible))
    return dict(zip(("broken", "feasible"), np.mean(outcomes, axis=0), strict=True))


def interval_trials(world: World, trials: int) -> dict[str, float]:
    """Each interval's coverage, at the worst of three confs from common to rare false alarms."""
    rng, confs = np.random.default_rng(3), [0.82, 0.52, 0.22]
    covered = np.zeros((len(confs), len(METRICS)))
    for _ in range(trials):
        scene = draw_scene(world, rng)
        result = fpeval.evaluate(*as_arrays(scene, draw_scores(scene, rng)), **options_for(world))
        for row, point in zip(
            covered, [result.at(conf).points[None] for conf in confs], strict=True
        ):
            for place, metric in enumerate(METRICS):
                low, high = getattr(
                    point.images if metric == "fpr" else point.boxes, f"{metric}_interval"
                )
                row[place] += low <= population(world).at(point.conf)[metric] <= high
    return dict(zip(METRICS, covered.min(axis=0) / trials, strict=True))


def difference_trials(world: World, trials: int, *, same_conf: bool) -> dict[str, float]:
    """The coverage of each difference's interval, for a model that is somewhat better."""
    rng, old, new = np.random.default_rng(4), population(world), population(world, 1.3)
    rule = {"same_conf": True, "conf": 0.4} if same_conf else {"max_fppi": 0.25}
    before, after = (
        p.at(0.4 if same_conf else p.conf_for(0.25)) | p.summaries() for p in (old, new)
    )
    covered: dict[str, list[bool]] = {}
    for seed in range(trials):
        scene = draw_scene(world, rng)
        arrays = as_arrays(scene, draw_scores(scene, rng), draw_scores(scene, rng, 1.3))
        comparison = fpeval.compare(*arrays, **rule, **options_for(world), seed=seed)
        for row in comparison.differences()[:5]:
            low, high = row["interval"]
            true = after[row["metric"]] - before[row["metric"]]
            covered.setdefault(row["metric"], []).append(low - 1e-9 <= true <= high + 1e-9)
    return {metric: float(np.mean(hits)) for metric, hits in covered.items()}


def gate_trials(world: World, trials: int, loss: float = 0.0, **rule: Any) -> float:
    """The share of trials that trip the gate, when the new model loses `loss` of recall."""
    rng, tripped = np.random.default_rng(5), 0
    old = population(World())
    conf, recall = 0.4, old.at(0.4)["recall"]
    skills = np.linspace(1, 0, 41)
    logits = np.log(old.hit[::100] / (1 - old.hit[::100])) - 1
    recalls = [np.mean(logits + skill > np.log(conf / (1 - conf))) for skill in skills]
    skill = float(np.interp(loss, recall - np.array(recalls), skills)) if loss else 1.0
    for seed in range(trials):
        scene = draw_scene(world, rng)
        arrays = as_arrays(scene, draw_scores(scene, rng), draw_scores(scene, rng, skill))
        comparison = fpeval.compare(*arrays, conf=conf, **rule, **options_for(world), seed=seed)
        tripped += not comparison.passed
    return tripped / trials


def hourly_trials(clips: int, per_hour: float, spread: float, trials: int) -> float:
    """The coverage of the interval on false events an hour, over clips of an hour each."""
    rng, frames, covered = np.random.default_rng(6), 3600, 0
    timeline = Timeline.of([np.arange(frames + 1.0)] * clips)
    for _ in range(trials):
        rates = per_hour * (rng.gamma(1 / spread, spread, clips) if spread else np.ones(clips))
        levels = np.zeros((clips, frames), np.float32)
        levels[:, ::2] = np.arange(frames // 2) < rng.poisson(rates)[:, None]
        kept = np.flatnonzero(levels)
        alarm = Alarms(
            timeline, [FrameScores(kept, levels.ravel()[kept], kept, Truth.nothing())], 1.0
        )
        events = alarm.at(0.5, AlarmRule(1, 1))
        covered += alarm.rate_bound(events, 0.025) <= per_hour <= alarm.rate_bound(events, 0.975)
    return covered / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("parts", nargs="*", default=["budgets", "intervals", "compare", "video"])
    arguments = parser.parse_args()
    trials = arguments.trials

    def row(name: str, cells: Any) -> None:
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    if "budgets" in arguments.parts:
        row("budget broken (by --empirical) [conf given]", BUDGETS)
        for name, world in WORLDS.items():
            results = (budget_trials(world, option, trials) for option in BUDGETS)
            row(
                name,
                ("{broken:.1%} ({empirical:.0%}) [{feasible:.0%}]".format(**r) for r in results),
            )
        for classes in (3, 80):
            shipped = (
                shipped_trials(classes, option, trials) for option in ("max_fpr", "max_fppi")
            )
            row(
                f"{classes} classes, as shipped",
                ("{broken:.1%} [{feasible:.0%}]".format(**r) for r in shipped),
            )
    if "intervals" in arguments.parts:
        row("interval covers", METRICS)
        for name, world in WORLDS.items():
            row(name, (f"{share:.1%}" for share in interval_trials(world, trials).values()))
    if "compare" in arguments.parts:
        row("difference covered", ["recall", "fppi", "fpr", "ap", "lamr"])
        for name in ("independent images", "overdispersed counts", "30 groups of about 20"):
            for same_conf in (False, True):
                shares = difference_trials(WORLDS[name], trials, same_conf=same_conf).values()
                row(name + ", same conf" * same_conf, (f"{share:.1%}" for share in shares))
        many = World(images=800, classes=20)
        row("equal 20-class models trip", [f"{gate_trials(many, trials // 2):.1%}"])
        row("the same, same conf", [f"{gate_trials(many, trials // 2, same_conf=True):.1%}"])
        row("the same, at a budget", [f"{gate_trials(many, trials // 2, max_fppi=0.25):.1%}"])
        for classes in (1, 3):
            row(
                f"equal {classes}-class models trip",
                [f"{gate_trials(World(classes=classes), trials // 2):.1%}"],
            )
        for classes in (1, 20):
            caught = gate_trials(World(classes=classes), trials // 2, loss=0.1)
            row(f"10 points lost on 500 objects in {classes} classes", [f"{caught:.1%}"])
    if "video" in arguments.parts:
        for clips, per_hour, spread in ((10, 1, 0), (30, 0.3, 2), (30, 2, 2), (30, 10, 3)):
            covered = hourly_trials(clips, per_hour, spread, trials)
            row(f"{clips} clips, {per_hour} an hour, variance {spread}", [f"{covered:.1%}"])


if __name__ == "__main__":
    main()
