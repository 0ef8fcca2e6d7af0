"""Copies of the model on threads, long clips, and the limits of the machine and the cache."""

import numpy as np
import pytest
from PIL import Image
from pyarrow import parquet
from scenes import DIGITS, inside, write, write_clip

import fpeval
from fpeval.core import machine
from fpeval.infer import shard
from fpeval.infer.model import Model
from fpeval.read.predictions import saved

SCENES = sorted(DIGITS.parent.glob("images/val/*"))


@pytest.fixture
def copies(monkeypatch):
    """Three cores, whatever the machine has; and the copies of the model that are then made."""
    made, copy = [], Model.copy
    monkeypatch.setattr(machine, "all_cores", lambda: 3)
    monkeypatch.setattr(Model, "copy", lambda model: made.append(copy(model)) or made[-1])
    return made


def scores_by_predict(weights, source):
    from ultralytics import YOLO

    results = YOLO(weights).predict(source, conf=0.2, stream=True, verbose=False)
    return [result.boxes.conf.tolist() for result in results]


def scores_by(place, found, count):
    return [found.score[place == number].tolist() for number in range(count)]


@pytest.mark.parametrize(("count", "expected"), [(5, 0), (90, 2)])
def test_copies_give_the_scores_of_predict(weights, tmp_path, copies, count, expected):
    (folder := tmp_path / "scenes").mkdir()
    for number, path in enumerate(SCENES[:count]):
        size = [(96, 96), (128, 60), (70, 140)][number % 3]
        Image.open(path).resize(size).save(folder / f"{number:02}.png")
    found = inside(fpeval.evaluate(folder, weights, all_negative=True, floor=0.2)).detections
    assert len(found) and scores_by(found.image, found, count) == scores_by_predict(weights, folder)
    assert len(copies) == expected


def test_a_clip_in_pieces_is_the_whole_clip(weights, tmp_path, copies, monkeypatch):
    monkeypatch.setattr(shard, "FRAMES_IN_MEMORY", 7)
    frames = np.stack([np.array(Image.open(path).convert("RGB")) for path in SCENES[:30]])
    clip = write_clip(tmp_path / "yard.avi", frames)
    run = inside(fpeval.video(clip, weights, all_negative=True, floor=0.2)).run
    found = run.detections
    assert len(found) and scores_by(found.frame, found, 30) == scores_by_predict(weights, clip)
    np.testing.assert_allclose(run.dataset.images.timings[0].edges, np.arange(31) / 10, atol=1e-6)
    assert len(copies) == 2
    monkeypatch.setattr(saved, "ROWS_PER_GROUP", 10)
    done = fpeval.predict(clip, weights, tmp_path / "out.parquet", floor=0.2)
    assert (done.detections, done.files_with_detections) == (len(found), 1)
    assert parquet.read_metadata(done.path).num_row_groups > 2
    assert fpeval.load_predictions(done.path).detections.score.tolist() == found.score.tolist()


def test_no_copy_is_made_without_memory_for_it(weights, tmp_path, copies, monkeypatch):
    monkeypatch.setattr(machine, "CGROUP", write(tmp_path / "limits/memory.max", "1000000").parent)
    fpeval.video(write_clip(tmp_path / "yard.avi", 20), weights, all_negative=True)
    assert not copies


@pytest.mark.parametrize(("max_det", "expected"), [(10, 2), (1000, 0)])
def test_masks_count_towards_the_memory_of_a_copy(tmp_path, copies, monkeypatch, max_det, expected):
    from ultralytics import YOLO

    YOLO("yolo11n-seg.yaml").save(tmp_path / "masks.pt")
    monkeypatch.setattr("fpeval.infer.model.free_memory", lambda: 300_000_000)
    clip = write_clip(tmp_path / "yard.avi", 4)
    fpeval.predict(
        clip, tmp_path / "masks.pt", tmp_path / "out.parquet", imgsz=160, max_det=max_det
    )
    assert len(copies) == expected
