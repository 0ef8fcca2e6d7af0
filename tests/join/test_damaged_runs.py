"""Random correct runs never stop. Damaged ones give the right figures, or stop."""

import numpy as np
import pytest

import fpeval


def correct_run(rng, *, sound=False):
    """Labels and predictions by image name. A `sound` one is large, from a fair model."""
    images, classes = (
        rng.integers(100, 300) if sound else rng.integers(5, 300),
        rng.integers(3 if sound else 1, 9),
    )
    recall, clutter = (
        rng.uniform(0.8 if sound else 0.05, 1),
        rng.uniform(2, 4) if sound else 10 ** rng.uniform(-2, 0.7),
    )
    floor, empty = (
        0.001 if sound else rng.choice([0.001, 0.25, 0.5]),
        rng.uniform(0.3, 0.5) if sound else rng.uniform(0, 0.9),
    )
    quieter, loose = 1 if sound else rng.uniform(0.3, 1), rng.uniform(0, 0.04 if sound else 0.15)
    counts = (rng.random(images) > empty) * (1 + rng.poisson(1, images))
    counts = np.sort(counts) if not sound and rng.random() < 0.3 else counts

    def placed(count):
        size = rng.uniform(30, 120, (count, 2))
        corner = rng.random((count, 2)) * (500 - size)
        return np.c_[corner, corner + size]

    labels, found = {}, {}
    for image, count in enumerate(counts):
        own, cls = placed(count), rng.integers(classes, size=count)
        labels[f"im{image:04}.jpg"] = np.c_[own, cls]
        noise = rng.normal(0, loose, own.shape).clip(-0.4, 0.4) * np.tile(
            own[:, 2:] - own[:, :2], 2
        )
        said = np.where(rng.random(count) < 0.05, rng.integers(classes, size=count), cls)
        hits = np.c_[own + noise, rng.beta(5, 2, count), said][rng.random(count) < recall]
        stray = rng.poisson(clutter * (1 if count else quieter))
        rows = np.r_[
            hits, np.c_[placed(stray), rng.beta(1, 4, stray), rng.integers(classes, size=stray)]
        ]
        if (rows[:, 4] > floor).any():
            found[f"im{image:04}.jpg"] = rows[rows[:, 4] > floor]
    return (
        labels,
        found,
        {"names": [f"c{n}" for n in range(classes)], "image_size": (500, 500), "floor": floor},
    )


def gated(labels, found, options):
    try:
        return fpeval.evaluate(labels, found, **options).at(0.5, max_fppi=1).point()["boxes"]
    except fpeval.InputError:
        return None


def stops(trials, seed=0):
    rng = np.random.default_rng(seed)
    return sum(gated(*correct_run(rng)) is None for _ in range(trials))


def test_correct_runs_are_not_stopped():
    assert stops(400) <= 4


def _changed(found, change):
    return {name: change(rows) for name, rows in found.items()}


DAMAGE = {
    "truncated": lambda _, found: dict(list(found.items())[: len(found) * 3 // 4]),
    "only positives": lambda labels, found: {n: r for n, r in found.items() if len(labels[n])},
    "ids shifted": lambda _, found: dict(
        zip(found, [*found.values()][1:] + [*found.values()][:1], strict=True)
    ),
    "scaled to 640": lambda _, found: _changed(found, lambda r: r * [*[1.28] * 4, 1, 1]),
    "in percent": lambda _, found: _changed(found, lambda r: r * [*[0.2] * 4, 1, 1]),
    "x and y swapped": lambda _, found: _changed(found, lambda r: r[:, [1, 0, 3, 2, 4, 5]]),
    "classes swapped": lambda _, found: _changed(
        found, lambda r: np.c_[r[:, :5], np.where(r[:, 5] < 2, 1 - r[:, 5], r[:, 5])]
    ),
    "classes shifted": lambda _, found: _changed(found, lambda r: r + np.eye(6)[5]),
    "in capitals": lambda _, found: {f"D:\\{name.upper()}": rows for name, rows in found.items()},
    "renamed": lambda _, found: {f"frame_{name}": rows for name, rows in found.items()},
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_run_gives_the_right_figures_or_stops(damage):
    rng = np.random.default_rng(1)
    for _ in range(25):
        labels, found, options = correct_run(rng, sound=True)
        right = gated(labels, found, options)
        assert right is not None
        assert gated(labels, DAMAGE[damage](labels, found), options) in (None, right)
