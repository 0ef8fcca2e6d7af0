"""Marks on false positives, in every figure and in what is mined."""

import shutil

import numpy as np
import pandas as pd
import pytest
import simulate_sources
import yaml
from scenes import (
    DIGITS,
    ROOT,
    V1,
    V2,
    F,
    G,
    alarms,
    boxes,
    failures_of,
    inside,
    refused,
    text_run,
    write,
    write_clip,
    yolo_dataset,
    yolo_row,
)

import fpeval

HEADER = "image,class,x1,y1,x2,y2,mark\n"


def marks(path, *rows):
    return write(
        path, HEADER + "".join(f"{i},{c},{','.join(map(str, b))},{m}\n" for i, c, b, m in rows)
    )


@pytest.fixture
def scene(tmp_path):
    """`b` holds an object with no label, and `c` a true false alarm."""
    data = yolo_dataset(tmp_path / "set", {"a": [(0, G)], "b": [], "c": []}, split="train")
    found = {"a": [(0, G, 0.6)], "b": [(0, F, 0.9), (0, F, 0.8)], "c": [(0, G, 0.7)]}
    return data, text_run(tmp_path / "run", found)


def test_what_each_mark_does(scene, tmp_path):
    def read(*rows):
        return (
            fpeval.evaluate(*scene, classes="smoke", review=marks(tmp_path / "r.csv", *rows))
            .at()
            .to_dict()
        )

    assert read()["review"]["pending"] == 3
    real = read(
        ("b.jpg", "smoke", F, "real"), ("c.jpg", "smoke", G, "false"), ("z.jpg", "smoke", G, "real")
    )
    point = real["overall"]
    assert (boxes(point), point["boxes"]["ignored"], alarms(point)) == ((1, 2, 0), 1, (1, 1, 0, 0))
    assert (point["boxes"]["fp_types"]["duplicate"], real["counts"]["labels"]) == (1, 1)
    assert real["review"] == {"real": 1, "false": 1, "unsure": 0, "pending": 0, "unmatched": 1}
    for rows in (
        [("b.jpg", "smoke", F, "unsure")],
        [("b.jpg", "smoke", F, "real"), ("b.jpg", "smoke", (61, 60, 80, 80), "false")],
    ):
        assert boxes(read(*rows)["overall"]) == (1, 3, 0)
    assert boxes(read(*[("b.jpg", "smoke", F, "real")] * 2)["overall"]) == (1, 2, 0)
    with refused("No mark of"):
        read(("z.jpg", "smoke", G, "real"))
    with refused("line 2: the mark 'maybe'"):
        read(("b.jpg", "smoke", G, "maybe"))


def test_a_file_that_a_spreadsheet_saved(scene, tmp_path):
    text = "Image;Class;x1;y1;x2;y2;Mark\r\nimages\\train\\b.jpg;Smoke;60,0;60,0;80,0;80,0;REAL\r\nc.jpg;smoke;1;1;9;9;\r\n;;;;;;\r\n"
    result = fpeval.evaluate(*scene, review=write(tmp_path / "r.csv", text.encode("utf-16")))
    assert result.at().points["smoke"].boxes.ignored == 1


def test_the_frozen_sample():
    reading = fpeval.evaluate(DIGITS, V2, classes=9, review=ROOT / "tests/stored/review.csv").at()
    assert (
        inside(reading).review.real,
        inside(reading).review.false,
        inside(reading).review.unsure,
    ) == (2, 1, 1)
    assert reading.points["9"].boxes.fp == 24 - 2


@pytest.fixture
def thinned(tmp_path):
    """The fixtures without a third of their labels, and marks that put those back."""
    root, rng, rows = shutil.copytree(DIGITS.parent, tmp_path / "set"), np.random.default_rng(0), []
    for file in sorted(root.glob("labels/val/*")):
        lines = file.read_text().splitlines()
        gone = rng.random(len(lines)) < 1 / 3
        file.write_text("\n".join(line for line, out in zip(lines, gone, strict=True) if not out))
        for cls, x, y, w, h in (map(float, line.split()) for line in np.compress(gone, lines)):
            box = 96 * np.array([x - w / 2, y - h / 2, x + w / 2, y + h / 2])
            rows.append((f"{file.stem}.jpg", int(cls), box, "real"))
    return root, marks(tmp_path / "review.csv", *rows)


@pytest.mark.parametrize("conf", [0.05, 0.25, 0.6])
def test_marks_from_the_originals_give_back_the_false_positives(thinned, conf):
    root, review = thinned
    intact, bare, marked = (
        fpeval.evaluate(data, V2, review=file).at(conf).points
        for data, file in ((DIGITS, None), (root, None), (root, review))
    )
    for name, point in intact.items():
        own = marked[name]
        assert (own.boxes.fp, own.images.fp, own.images.tn) == (
            point.boxes.fp,
            point.images.fp,
            point.images.tn,
        )
        assert own.boxes.recall == bare[name].boxes.recall
    assert bare[None].boxes.fp > intact[None].boxes.fp + 50


def test_the_headline_and_the_thresholds_record_it(thinned, run, tmp_path):
    out = run(
        "sweep",
        thinned[0],
        V2,
        "--class",
        9,
        "--max-fpr",
        0.1,
        "--review",
        thinned[1],
        "--out",
        tmp_path,
    ).out
    assert "Before the review: conf" in out
    assert yaml.safe_load((tmp_path / "thresholds.yaml").read_text())["provenance"][
        "review"
    ] == str(thinned[1])
    assert thinned[1].read_text().startswith(HEADER)


def test_the_guarantee_after_a_partial_review(tmp_path):
    broken, shipped = simulate_sources.review_trials(400, 80, 100, tmp_path)
    assert (broken <= 0.1, shipped > 0.9) == (True, True)


def test_an_uneven_review_makes_no_run_better(tmp_path):
    """The runs are equally good, but find different objects that have no label."""
    labels = {f"{n:x}z.jpg": [(*G, 0)] for n in range(200)}
    runs = [
        {
            name: [(*G, 0.5 + n / 1000, 0)] + [(*F, 0.9, 0)] * (n % 4 == own)
            for n, name in enumerate(labels)
        }
        for own in (0, 1)
    ]

    def compared(*seen):
        rows = [
            (name, 0, F, "real")
            for run in seen
            for name, found in runs[run].items()
            if len(found) > 1
        ]
        return fpeval.compare(
            labels, *runs, floor=0, same_conf=True, review=marks(tmp_path / "r.csv", *rows)
        )

    assert {row.verdict for row in inside(compared(0)).rows} == {"unclear"}
    assert failures_of(compared(0))[0].code == "review_uneven"
    assert (
        inside(compared(0)).review.pending,
        inside(compared(0, 1)).review.pending,
        compared(0, 1).passed,
    ) == (
        50,
        0,
        True,
    )


def test_a_true_difference_survives_an_even_review(thinned):
    for pred in (V1, V2):
        rest = pd.DataFrame(
            fpeval.evaluate(thinned[0], pred, review=thinned[1]).at(0.01).false_positives()
        )
        rest = rest[rest["type"] != "duplicate"].assign(mark="false")[HEADER.strip().split(",")]
        write(thinned[1], rest.to_csv(index=False) + thinned[1].read_text().removeprefix(HEADER))
    comparison = fpeval.compare(thinned[0], V1, V2, review=thinned[1], classes=9, max_fpr=0.05)
    assert inside(comparison).rows[0].verdict == "better"


class TestMining:
    def test_doubtful_images_are_held_back_until_they_have_marks(self, scene, tmp_path):
        first = fpeval.mine(*scene, tmp_path / "first")
        assert (first.images, first.held_back) == ([], 2)
        assert [path.name for path in (tmp_path / "first").iterdir()] == ["report.html"]
        assert len(fpeval.mine(*scene, tmp_path / "trusted", trust_labels=True).images) == 2
        review = marks(
            tmp_path / "r.csv", ("b.jpg", "smoke", F, "real"), ("c.jpg", "smoke", G, "false")
        )
        second = fpeval.mine(*scene, tmp_path / "second", review=review)
        assert (len(second.images), second.held_back) == (2, 0)
        assert (tmp_path / "second/labels/train/b.txt").read_text() == yolo_row(0, F) + "\n"

    def test_the_whole_split_with_corrected_labels(self, scene, tmp_path):
        review = marks(tmp_path / "r.csv", ("b.jpg", "smoke", F, "real"))
        fpeval.mine(*scene, tmp_path / "copy", review=review, whole_split=True)
        assert boxes(fpeval.evaluate(tmp_path / "copy", scene[1], split="train").at().point()) == (
            2,
            2,
            0,
        )
        assert not (scene[0].parent / "labels/train/b.txt").exists()

    def test_clips(self, tmp_path):
        import cv2

        clip = write_clip(
            tmp_path / "clips/a.avi", [np.full((32, 32, 3), 4 * n, np.uint8) for n in range(60)]
        )
        pred = text_run(tmp_path / "run", {f"a_{n}": [(0, G, 0.9)] for n in (*range(5, 10), 50)})
        mined = fpeval.mine(clip.parent, pred, tmp_path / "hard", all_negative=True)
        assert (mined.images, mined.false_positives) == (
            [f"a_{n:06}.jpg" for n in (4, 6, 8, 49)],
            2,
        )
        assert cv2.imread(str(tmp_path / "hard/images/train/a_000049.jpg")).mean() == pytest.approx(
            196, abs=2
        )


def test_a_real_event_becomes_a_true_interval(tmp_path):
    clip = write_clip(tmp_path / "a.avi", 60)
    pred = text_run(tmp_path / "run", {f"a_{n}": [(0, G, 0.9)] for n in (5, 30, 55)})
    events = pd.DataFrame(fpeval.video(clip, pred, all_negative=True).events())
    events.assign(mark=["real", "false", ""]).to_csv(tmp_path / "r.csv", index=False)
    result = fpeval.video(clip, pred, all_negative=True, review=tmp_path / "r.csv")
    assert (result.points[None].events.false, result.points[None].events.caught) == (2, 1)
    assert (
        inside(result).review.real,
        inside(result).review.false,
        inside(result).false_events_before_review(),
    ) == (
        1,
        1,
        3,
    )
