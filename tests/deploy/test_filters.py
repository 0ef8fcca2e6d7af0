"""Filters against a slow oracle, in deployment, and as the report suggests them."""

import numpy as np
import pytest
import yaml
from matplotlib.path import Path as Polygon
from scenes import DIGITS, ROOT, V2, F, inside, picture, refused, text_run, write, yolo_dataset

import fpeval

NAMES = ["smoke", "fire", "dust"]
RULES = {
    "min_size": {"smoke": 12, "fire": 8},
    "max_size": 45,
    "zones": [
        {"polygon": [[0, 0], [1, 0], [0.5, 0.1], [0.9, 0.4], [0, 0.3]], "camera": "cam1"},
        {"polygon": [[0.5, 0.5], [1, 0.6], [0.6, 1]], "class": "fire"},
    ],
}


def iou(a, b):
    shared = np.prod(np.clip(np.minimum(a[2:4], b[2:4]) - np.maximum(a[:2], b[:2]), 0, None))
    return shared / (np.prod(a[2:4] - a[:2]) + np.prod(b[2:4] - b[:2]) - shared)


def slowly_filtered(image, rows, suppress):
    kept = []
    for row in rows[np.argsort(-rows[:, 4], kind="stable")]:
        name, sides, centre = NAMES[int(row[5])], row[2:4] - row[:2], (row[:2] + row[2:4]) / 2
        masked = any(
            zone.get("camera", "") in image
            and zone.get("class", name) == name
            and Polygon(zone["polygon"]).contains_point(centre / (120, 100))
            for zone in RULES["zones"]
        )
        rivals = [other for other in kept if suppress["across_classes"] or other[5] == row[5]]
        sized = min(sides) >= RULES["min_size"].get(name, 0) and max(sides) <= RULES["max_size"]
        if sized and not masked and all(iou(row, other) <= suppress["iou"] for other in rivals):
            kept.append(row)
    return kept


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_filters_keep_what_a_slow_loop_keeps(monkeypatch, seed, across):
    monkeypatch.setattr("fpeval.deploy.steps._ROWS_AT_ONCE", 30 * 4**seed)
    rng, found, labels = np.random.default_rng(seed), {}, {}
    for number in range(12):
        corner = rng.uniform(0, 50, (40, 2))
        boxes = np.c_[corner, corner + rng.uniform(5, 50, (40, 2))]
        rows = np.c_[boxes, rng.integers(1, 20, 40) / 20, rng.integers(3, size=40)]
        name = f"cam{number % 3}/{number}.jpg"
        found[name], labels[name] = rows, rows[:5, [0, 1, 2, 3, 5]]
    suppress, common = {"iou": 0.3, "across_classes": across}, {"names": NAMES, "floor": 0.01}
    common |= {"image_size": (120, 100), "as_is": True}
    ours = fpeval.evaluate(labels, found, filters=RULES | {"suppress": suppress}, **common)
    by_hand = {name: slowly_filtered(name, rows, suppress) for name, rows in found.items()}
    theirs = fpeval.evaluate(labels, by_hand, **common)
    assert 50 < len(inside(ours).detections) == len(inside(theirs).detections) < 400
    for name in NAMES:
        for column in ("score", "tp", "fp", "fn", "image_fp"):
            assert ours.curve(name)[column].tolist() == theirs.curve(name)[column].tolist()


def test_apply_keeps_the_boxes_that_were_counted(weights, tmp_path, run):
    from ultralytics import YOLO

    for number, source in enumerate(sorted(DIGITS.parent.glob("images/val/*"))[:12]):
        write(tmp_path / f"scenes/cam{number % 2}/{source.name}", source.read_bytes())
    rules = {"min_size": {"3": 20}, "max_size": 70, "suppress": {"iou": 0.3}}
    rules["zones"] = [{"polygon": [[0, 0], [1, 0], [1, 0.5], [0, 0.4]], "camera": "cam1"}]
    write(tmp_path / "rules.yaml", yaml.safe_dump(rules))
    given = ("sweep", tmp_path / "scenes", weights, "--all-negative", "--max-fppi", 6, "--json")
    given += ("--empirical", "--filters", tmp_path / "rules.yaml", "--out", tmp_path / "ship")
    counted = run(*given).json["overall"]["boxes"]["fp"]
    thresholds = fpeval.Thresholds.load(tmp_path / "ship/thresholds.yaml")
    scenes = str(tmp_path / "scenes/*/*.jpg")
    results = YOLO(weights).predict(scenes, verbose=False, **thresholds.predict_arguments)
    unfiltered = sum(int((r.boxes.conf > thresholds.of("3")).sum()) for r in results)
    assert 0 < sum(map(len, thresholds.apply(results))) == counted < unfiltered

    gate = fpeval.evaluate(tmp_path / "scenes", weights, all_negative=True, thresholds=thresholds)
    assert gate.at().points[None].boxes.fp == counted
    results[0].path = "image0.jpg"
    with refused("Say which camera"):
        thresholds.apply(results[0])
    assert len(thresholds.apply(results[0], camera="cam1")) <= len(results[0])


def test_compare_says_whether_filters_helped(run, tmp_path):
    rules = write(tmp_path / "rules.yaml", "suppress: {iou: 0.4, across_classes: true}")
    comparison = fpeval.compare(DIGITS, V2, filters=rules, same_conf=True)
    plain, strict = (fpeval.evaluate(DIGITS, V2, filters=f).at() for f in (None, rules))
    counts = [
        reading.points[None].boxes.fp for reading in (*inside(comparison).readings, plain, strict)
    ]
    assert counts[:2] == counts[2:] and counts[0] > counts[1]
    assert "with filters" in run("compare", DIGITS, V2, "--filters", rules).out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("minsize: 3", "unknown key `minsize`"),
        ("min_size: {cat: 3}", "name 'cat', but the classes"),
        ("min_size: big", "min_size"),
        ("zones: [{polygon: [[0, 0], [640, 0], [0, 480]]}]", "fractions from 0 to 1"),
        ("zones: [{polygon: [[0, 0], [1, 0], [0, 1]], camera: gate}]", "No image is from"),
        ("suppress: {iou: 40}", "`iou` must be from 0 to 1"),
    ],
)
def test_bad_filters_name_their_fault(tmp_path, text, message):
    with refused(message):
        fpeval.evaluate(DIGITS, V2, filters=write(tmp_path / "rules.yaml", text))


def test_video_and_its_monitor_filter_alike(project):
    from ultralytics import YOLO

    rules = write("rules.yaml", "zones: [{polygon: [[0, 0], [1, 0], [1, 1]], camera: yard}]")
    given = {"all_negative": True, "conf": 0.3, "cooldown": 0}
    plain, masked = (fpeval.video("clips", "best.pt", filters=f, **given) for f in (None, rules))
    assert 0 < len(inside(masked).run.detections) < len(inside(plain).run.detections)
    monitor = fpeval.Monitor(inside(masked).applied)
    frames = YOLO("best.pt").predict("clips/yard.avi", stream=True, conf=0.3, verbose=False)
    begun = [name for n, frame in enumerate(frames) for name in monitor.update(frame, n / 10)]
    assert begun and sorted(begun) == sorted(masked.events()["class"])


def test_stored_filters_open_whole_and_apply():
    stored = fpeval.Thresholds.load(ROOT / "tests/stored/thresholds-v2-filters.yaml")
    filters = stored.filters
    assert (filters.min_size, filters.max_size, filters.suppress.iou) == ({"9": 8}, 60, 0.4)
    assert filters.zones[0].polygon == ((0, 0), (1, 0), (1, 0.1)) and filters.zones[0].name == "9"
    reading = fpeval.evaluate(DIGITS, V2, thresholds=stored).at()
    assert reading.thresholds.filters == filters and reading.points["9"].images.fp == 2


@pytest.mark.parametrize(
    ("limits", "kept"),
    [({"min_ratio": 1}, [1, 2]), ({"max_ratio": 1}, [0.5, 1]), ({"min_ratio": 0.6, "max_ratio": {"smoke": 1.9}}, [1])],
)  # fmt: skip
def test_ratios_are_of_pixels_on_an_image_that_is_not_square(tmp_path, limits, kept):
    """The boxes are saved as fractions of a 200 x 100 image, in which no ratio is the true one."""
    data = yolo_dataset(tmp_path, {"a": [(1, F)]})
    picture(tmp_path / "images/val/a.jpg", (200, 100))
    rows = [(0, (10, 10, 10 + 10 * ratio, 30), 0.5) for ratio in (0.5, 1, 2)]
    result = fpeval.evaluate(data, text_run(tmp_path / "run", {"a": rows}), filters=limits)
    found = result.at().false_positives()
    assert ((found["x2"] - found["x1"]) / (found["y2"] - found["y1"])).tolist() == kept
