"""Random correct runs never stop. Damaged ones give the right figures, or stop."""

import numpy as np
import pytest
from scenes import DIGITS, V2, picture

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


def test_scattered_gaps_at_a_low_floor_stop(tmp_path):
    rng = np.random.default_rng(0)
    labels = {f"{n:03}.jpg": [[10, 10, 30, 30, 0]] for n in range(60)}
    lines = [
        f"{name},0,10,10,30,30,{score:.4f}"
        for name in list(labels)[::2]
        for score in rng.uniform(0.002, 1, 8)
    ]
    (pred := tmp_path / "pred.csv").write_text("\n".join(["image,class,x1,y1,x2,y2,score", *lines]))
    with pytest.raises(fpeval.InputError, match="30 labelled images, but 5 or more on 30"):
        fpeval.evaluate(labels, pred, floor=0.001)


@pytest.mark.parametrize("by", [(1, 512 / 480), (0.95, 0.95), (1.04, 1)])
def test_a_slight_stretch_stops(by):
    corner = np.random.default_rng(0).uniform(100, 400, (60, 1, 2))
    boxes = np.concatenate([corner, corner + 60], axis=2)
    labels = [np.c_[box, 0] for box in boxes]
    with pytest.raises(fpeval.InputError, match=f"stretched by {by[0]:.2f} in x and {by[1]:.2f}"):
        fpeval.evaluate(labels, [np.c_[box * np.tile(by, 2), 0.9, 0] for box in boxes])


def test_added_negatives_with_no_prediction_at_all_earn_no_guarantee(tmp_path):
    for number in range(170):
        picture(tmp_path / f"empty/{number}.jpg")
    (tmp_path / "predict/labels").mkdir(parents=True)
    added = {"negatives": tmp_path / "empty", "negatives_pred": tmp_path / "predict"}
    with pytest.raises(
        fpeval.InputError, match="`negatives_pred=` has no prediction on any of 170"
    ):
        fpeval.evaluate(DIGITS, V2, classes="9", **added).choose(max_fpr=0.01)
