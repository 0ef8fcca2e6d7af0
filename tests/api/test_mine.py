import re
import shutil
from pathlib import Path

import pytest
import yaml
from scenes import (
    DIGITS,
    V2,
    F,
    G,
    boxes,
    coco_labels,
    overall,
    picture,
    refused,
    text_run,
    three_alarms,
    write,
    yolo_dataset,
)

import fpeval


@pytest.fixture
def train(tmp_path):
    labels = {
        "cam1/a": [(1, G)],
        "cam1/b": [],
        "cam1/c": [],
        "cam2/a": [],
        "cam2/hit": [(0, G)],
        "cam2/twice": [(0, G)],
    }
    found = {
        "cam1/a": [(0, F, 0.9)], "cam1/b": [(0, F, 0.8)], "cam1/c": [(0, F, 0.7)], "cam2/a": [(0, F, 0.6)],
        "cam2/hit": [(0, G, 0.9), (0, F, 0.1)], "cam2/twice": [(0, G, 0.99), (0, G, 0.98)],
    }  # fmt: skip
    yolo_dataset(tmp_path / "data", {"other": []})
    return yolo_dataset(tmp_path / "data", labels, split="train"), text_run(tmp_path / "run", found)


def test_the_worst_false_alarms_come_first_with_their_labels(train, tmp_path):
    mined = fpeval.mine(*train, tmp_path / "hard", group_by="folder", per_group=2)
    assert [name.removeprefix("images/train/")[:-4] for name in mined.images] == [
        "cam1/a",
        "cam1/b",
        "cam2/a",
        "cam2/twice",
    ]
    document = (
        fpeval.evaluate(tmp_path / "hard/data.yaml", {"a.jpg": [(*G, 0.9, 1)]}, split="train")
        .at()
        .to_dict()
    )
    assert (document["counts"]["images"], boxes(document["overall"])) == (4, (1, 0, 1))
    assert len(fpeval.mine(*train, tmp_path / "few", top=2).images) == 2


def test_other_splits_must_be_asked_for_and_nothing_is_overwritten(tmp_path, run):
    assert "--split" in run("mine", DIGITS, V2, "--out", tmp_path / "hard").err
    asked = run("mine", DIGITS, V2, "--split", "val", "--out", tmp_path / "hard")
    assert (asked.status, "no longer be judged on val" in asked.err) == (0, True)
    assert "not empty" in run("mine", DIGITS, V2, "--split", "val", "--out", tmp_path / "hard").err


def test_coco_labels_become_yolo_rows(tmp_path):
    data = write(tmp_path / "labels.json", coco_labels({"a.jpg": [(2, G)]}))
    picture(tmp_path / "a.jpg")
    fpeval.mine(data, {"a.jpg": [(*F, 0.9, 0)]}, tmp_path / "hard")
    assert (tmp_path / "hard/labels/train/a.txt").read_text() == "1 0.2 0.2 0.2 0.2\n"
    assert boxes(overall(tmp_path / "hard", {"a.jpg": [(*G, 0.9, 1)]}, split="train")) == (1, 0, 0)


@pytest.mark.parametrize(("file", "images"), [("data.yaml", 5), ("combined.yaml", 11)])
def test_ultralytics_trains_on_it(train, tmp_path, weights, file, images):
    from ultralytics import YOLO

    fpeval.mine(*train, tmp_path / "hard")
    moved = shutil.move(tmp_path / "hard", tmp_path / "moved")
    assert yaml.safe_load((moved / file).read_text())["names"] == {0: "smoke", 1: "fire"}
    model = YOLO(weights)
    model.train(
        data=moved / file,
        epochs=1,
        imgsz=64,
        batch=16,
        workers=0,
        device="cpu",
        amp=False,
        plots=False,
        project=tmp_path / "runs",
    )
    assert len(model.trainer.train_loader.dataset) == images
    assert model.trainer.last.exists()


@pytest.mark.parametrize("task", ["grey", "seg", "obb"])
def test_what_is_mined_trains(tmp_path, task):
    from pycocotools import mask
    from ultralytics import YOLO

    found = {name: [(*F, 0.9, 0)] for name in ("a.jpg", "b.jpg")}
    if task == "grey":
        data = yolo_dataset(tmp_path / "set", {"a": [(0, G)], "b": [(0, G)]}, split="train")
        write(data, data.read_text() + "channels: 1\n")
    else:
        labels = coco_labels({name: [(1, G), (1, (40, 40, 50, 50))] for name in found})
        parts = [[10, 10, 30, 10, 30, 15], [10, 25, 30, 25, 30, 30]]
        runs = mask.merge(mask.frPyObjects(parts, 100, 100))
        drawn = [
            {"segmentation": parts},
            {"segmentation": runs | {"counts": runs["counts"].decode()}},
        ]
        for row, more in zip(labels["annotations"][::2], drawn, strict=True):
            row |= more if task == "seg" else {"attributes": {"rotation": 30}}
        for name in found:
            picture(tmp_path / "set" / name)
        data = write(tmp_path / "set/labels.json", labels)
    fpeval.mine(data, found, tmp_path / "hard")
    model = YOLO("yolo26n.yaml" if task == "grey" else f"yolo26n-{task}.yaml")
    model.train(
        data=tmp_path / "hard/data.yaml",
        epochs=1,
        imgsz=64,
        workers=0,
        amp=False,
        plots=False,
        project=tmp_path,
    )
    assert model.trainer.data["channels"] == (1 if task == "grey" else 3)
    assert [len(each["cls"]) for each in model.trainer.train_loader.dataset.labels] == [
        1 if task == "grey" else 2
    ] * 2


def test_mining_clips_takes_so_many_from_each(tmp_path):
    mined = fpeval.mine(
        *three_alarms(tmp_path, "ab"), tmp_path / "o", all_negative=True, per_group=2
    )
    assert sorted(name[0] for name in mined.images) == ["a", "a", "b", "b"]


def test_mining_into_the_working_folder(tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("mine", DIGITS, V2, "--split", "val", "--top", 3, "--out", ".").status == 0
    assert len(list(tmp_path.glob("images/train/*.jpg"))) == 3


def test_mined_frames_join_the_training_set_that_is_named(tmp_path, run):
    yolo_dataset(tmp_path / "set", {"t": [(0, G)]}, split="train")
    train = yolo_dataset(tmp_path / "set", {"v": [(1, G)]})
    given = "mine", *three_alarms(tmp_path), "--all-negative"
    assert "combined.yaml" in run(*given, "--train", train, "--out", tmp_path / "hard").out
    combined = fpeval.load_labels(tmp_path / "hard/combined.yaml", split="train")
    assert (len(combined.images), len(combined.labels), combined.names) == (4, 1, ["smoke", "fire"])
    with refused("are not those of"):
        fpeval.mine(DIGITS, V2, tmp_path / "other", split="val", train=train)
    with refused("must be a data.yaml with a train split"):
        fpeval.mine(DIGITS, V2, tmp_path / "other", split="val", train=tmp_path / "clips")


def test_training_on_mined_images_alone_is_never_advised(project, run, weights):
    def advice(*given):
        out = f"hard{len(list(Path().glob('hard*')))}"
        done = run("mine", *given, "--all-negative", "--conf", 0.1, "--out", out)
        return done.out + done.err

    write("runs/train/weights/best.pt", weights.read_bytes())
    write("runs/train/args.yaml", "data: data.yaml")
    for source in ("clips", "empty-scenes"):
        alone = advice(source, "old.pt")
        assert "yolo train" not in alone and "--train DATA" in alone
        assert re.search(
            r"model=old.pt data=hard\d/combined.yaml",
            advice(source, "old.pt", "--train", "data.yaml"),
        )
        assert re.search(
            r"model=runs/train/weights/best.pt data=hard\d/combined.yaml",
            advice(source, "runs/train"),
        )
    combined = fpeval.load_labels("hard2/combined.yaml", split="train")
    assert len(combined.labels) == len(fpeval.load_labels("data.yaml", split="train").labels) > 0
    assert len(combined.images) > 4

    with refused("hard0/data.yaml is mined"):
        fpeval.mine(
            "clips", "old.pt", "again", all_negative=True, conf=0.1, train="hard0/data.yaml"
        )
    pets = write(
        "pets.yaml",
        yaml.safe_dump(yaml.safe_load(Path("data.yaml").read_text()) | {"names": ["cat", "dog"]}),
    )
    with refused("has none of the model's classes"):
        fpeval.mine("clips", "old.pt", "again", all_negative=True, conf=0.1, train=pets)


def test_what_is_left_of_a_mined_split_gets_no_guarantee(tmp_path):
    splits = {"path": str(DIGITS.parent), "train": "images/test", "val": "images/val", "nc": 10}
    data = write(tmp_path / "digits.yaml", yaml.safe_dump(splits))
    fpeval.mine(data, V2, tmp_path / "hard", split="val", classes=9, top=5, trust_labels=True)
    assert fpeval.evaluate(data, V2, classes=9).choose(max_fpr=0.1).feasible
    left = fpeval.evaluate(tmp_path / "hard/combined.yaml", V2, classes=9)
    assert not left.at(0.9, max_fpr=0.1).passed
    point = left.choose(max_fpr=0.1).point()
    assert (point["feasible"], point["basis"]) == (False, "refused")
    assert "took 5 images" in point["reason"]
    assert [(check["bound"], check["holds"]) for check in point["limits"]] == [(None, False)]
