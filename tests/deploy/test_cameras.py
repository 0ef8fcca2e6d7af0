"""The one rule for what an image's camera is."""

from scenes import (
    F,
    G,
    boxes,
    distinct_dataset,
    refused,
    specks,
    suggested,
    text_run,
    write,
)

import fpeval


def test_a_campaign_is_no_camera(tmp_path):
    data, pred = specks(tmp_path, [f"im{n}" for n in range(20)])
    rows = "".join(f"im{n}.jpg,spring,gate\n" for n in range(20))
    facts = write(tmp_path / "facts.csv", f"image,campaign,camera\n{rows}")
    (spot,) = fpeval.evaluate(data, pred, metadata=facts).at().causes()["repeat_offenders"]
    assert spot["camera"] == "gate"


def everywhere_on(camera):
    return {"polygon": [[0, 0], [1, 0], [1, 1], [0, 1]], "camera": camera}


def test_zones_name_cameras_in_one_way(tmp_path):
    found = {f"site/cam{n}/{n}.jpg": [(*F, 0.9, 0)] for n in range(3)}
    facts = write(tmp_path / "facts.csv", "image,Camera\n0.jpg,gate\n1.jpg,gate\n2.jpg,yard")

    def false_boxes(*cameras):
        filters = {"zones": [everywhere_on(camera) for camera in cameras]}
        result = fpeval.evaluate(
            {name: [] for name in found},
            found,
            metadata=facts,
            filters=filters,
            image_size=(100, 100),
            floor=0,
        )
        return result.at().points[None].boxes.fp

    assert [false_boxes(camera) for camera in ("gate", "cam2", "site/cam2", "site")] == [1, 2, 2, 0]
    with refused("in two ways"):
        false_boxes("gate", "cam2")


def test_a_suggested_zone_serves_another_split(tmp_path, run):
    for seed, split in enumerate(["val", "test"]):
        stems = [f"cam{n % 2}/{split}{n}" for n in range(160)]
        data = distinct_dataset(
            tmp_path, {s: [(0, G)] * (n % 4 < 2) for n, s in enumerate(stems)}, seed, split
        )
        found = {
            s[5:]: [(0, G, 0.8)] * (n % 4 < 2) + [(0, F, 0.9)] * (n % 2)
            for n, s in enumerate(stems)
        }
        text_run(tmp_path / split, found)
    filters = suggested(tmp_path, run, data, tmp_path / "val")
    choice = fpeval.evaluate(data, tmp_path / "test", split="test", filters=filters).choose(
        max_fpr=0.1
    )
    assert (choice.feasible, boxes(choice.point())) == (True, (80, 0, 0))
