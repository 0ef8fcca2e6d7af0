"""The one rule for what an image's camera is."""

import numpy as np
import pytest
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


def certified(cameras, **options):
    """A zone covers all of `gate`. Each camera has three images, one of them with an object."""
    labels = {f"{camera}/{n}.jpg": [[*G, 0]] * (n == 0) for camera in cameras for n in range(3)}
    found = {name: [[*G, 0.9, 0]] * len(rows) for name, rows in labels.items()}
    filters = {"zones": [everywhere_on("gate")]}
    result = fpeval.evaluate(
        labels, found, names=["smoke"], filters=filters, image_size=(99, 99), floor=0, **options
    )
    return result.choose(max_fpr=0.5).thresholds


def kept_at(thresholds, camera=None, path="frame.jpg"):
    import torch
    from ultralytics.engine.results import Results

    results = Results(
        np.zeros((99, 99, 3), np.uint8), path, {0: "smoke"}, torch.tensor([[*F, 1.0, 0]])
    )
    return len(thresholds.apply(results, camera=camera))


def test_a_camera_that_the_file_does_not_list_is_refused():
    thresholds = certified(["gate", "yard", "1"])
    assert (thresholds.cameras, thresholds.new_cameras) == (("1", "gate", "yard"), False)
    assert [kept_at(thresholds, camera) for camera in ("gate", "Gate ", "yard", 1)] == [0, 0, 1, 1]
    for camera in ("gtae", "lobby", 0):
        with refused("does not list the camera"):
            kept_at(thresholds, camera)
        with refused("does not list the camera"):
            fpeval.Monitor(thresholds, camera=camera)


def test_only_the_files_own_folder_or_a_clips_name_is_its_camera():
    thresholds = certified(["gate", "yard", "roof"])
    paths = [
        "/srv/gate/yard/1.jpg",
        "/srv/yard/gate/1.jpg",
        "C:\\gate\\1.jpg",
        "/gate/yard.mp4",
        "/x/gate.mp4",
    ]
    assert [kept_at(thresholds, path=path) for path in paths] == [1, 0, 0, 1, 0]
    for path in ("/srv/gate/today/1.jpg", "gate.jpg"):
        with refused("Say which camera"):
            kept_at(thresholds, path=path)


@pytest.mark.parametrize(("options", "takes_new"), [({"group_by": "folder"}, True), ({"group_by": "folder", "same_sources": True}, False), ({}, False)])  # fmt: skip
def test_new_cameras_are_taken_only_if_the_guarantee_is_for_them(options, takes_new):
    thresholds = certified(["gate", *(f"cam{n}" for n in range(40))], **options)
    assert thresholds.new_cameras == takes_new
    if takes_new:
        assert kept_at(thresholds, "lobby") == 1
        with refused("does not list the camera"):
            kept_at(thresholds, "gtae")


def test_a_version_2_file_that_lists_no_camera_takes_any_as_before(tmp_path):
    text = "format_version: 2\nclasses: {smoke: {conf: 0.5}}\n"
    text += f"filters: {{zones: [{everywhere_on('gate')}]}}\n"
    assert kept_at(fpeval.Thresholds.load(write(tmp_path / "t.yaml", text)), "lobby") == 1
    listing = fpeval.Thresholds.load(
        write(tmp_path / "t.yaml", text + "provenance: {cameras: [gate, yard]}")
    )
    assert (listing.cameras, kept_at(listing, path="yard/1.jpg")) == (("gate", "yard"), 1)
