"""Real training runs: `watch`, and the commands that take a run's folder."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scenes import DIGITS, refused, write

import fpeval

QUICK = {"imgsz": 96, "batch": 8, "nbs": 8, "optimizer": "AdamW", "lr0": 0.003, "device": "cpu"}
QUICK |= {"warmup_epochs": 0, "mosaic": 0.0, "workers": 0, "amp": False, "plots": False}
BUDGET, EPOCHS = {"max_fppi": 0.5}, 8


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The digits as one class, which a few epochs can learn."""
    root, scenes = tmp_path_factory.mktemp("marks"), sorted(DIGITS.parent.glob("images/*/*"))
    for number, image in enumerate(scenes[:368]):
        split = "train" if number < 288 else "val" if number < 336 else "test"
        write(root / "images" / split / image.name, image.read_bytes())
        labels = DIGITS.parent / "labels" / image.parent.name / f"{image.stem}.txt"
        rows = labels.read_text().splitlines() if labels.exists() else []
        write(root / "labels" / split / labels.name, "".join(f"0{row[1:]}\n" for row in rows))
    splits = "".join(f"{split}: images/{split}\n" for split in ("train", "val", "test"))
    return write(root / "data.yaml", splits + "names: [digit]")


def logged(folder):
    with (folder / "results.csv").open() as stream:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(stream)]


@pytest.fixture(scope="module")
def trained(data):
    """A run that is stopped after three epochs and resumed, and each epoch's val predictions."""
    from ultralytics import YOLO

    epochs, folder = [], data.parent / "runs/train"

    def keep(validator):
        """Takes the boxes that it would save, before it rounds them."""
        epochs.append(found := {})
        validator.args.save_json, validator.eval_json = True, lambda stats: stats
        validator.pred_to_json = lambda pred, image: found.update(
            {Path(image["im_file"]).name: np.c_[pred["bboxes"], pred["conf"], pred["cls"]]}
        )

    def interrupt(trainer):
        if trainer.epoch == 3:
            raise KeyboardInterrupt

    def watched(weights):
        model = YOLO(weights)
        fpeval.watch(model, select=True, **BUDGET)
        model.add_callback("on_val_start", keep)
        return model

    first = watched("yolo26n.yaml")
    first.add_callback("on_train_epoch_start", interrupt)
    with pytest.raises(KeyboardInterrupt):
        first.train(data=str(data), project=folder.parent, epochs=EPOCHS, save_period=1, **QUICK)
    watched(folder / "weights/last.pt").train(resume=True)
    return folder, epochs


def test_the_logged_figures_are_those_of_evaluate(data, trained):
    folder, epochs = trained
    rows = logged(folder)
    assert [row["epoch"] for row in rows] == list(range(1, EPOCHS + 1))
    assert max(row["fpeval/recall"] for row in rows) > 0.05
    for row, found in zip(rows, epochs, strict=False):
        for own in found.values():
            own[:, 2:4] = np.maximum(own[:, 2:4], own[:, :2])
        given = {"as_is": True, "all_processed": True, "group_by": "none", "floor": 0.001}
        result = fpeval.evaluate(data, found, split="val", **given)
        point = result.choose(empirical=True, **BUDGET).points[None]
        theirs = point.boxes.recall, point.boxes.fppi, point.images.fpr
        ours = [row[f"fpeval/{key}"] for key in ("recall", "fppi", "fpr")]
        assert ours == pytest.approx(theirs, abs=1e-5)
        assert row["fpeval/conf"] == pytest.approx(point.conf, abs=1e-3)


def test_best_is_the_epoch_with_most_recall_and_loads_without_fpeval(trained):
    recalls = [row["fpeval/recall"] for row in logged(trained[0])]
    program = (
        "import sys, torch; sys.modules['fpeval'] = None; "
        "print(torch.load(sys.argv[1], weights_only=False)['train_metrics']['fpeval/recall'])"
    )
    best = subprocess.check_output([sys.executable, "-c", program, trained[0] / "weights/best.pt"])
    assert float(best.split()[-1]) == pytest.approx(max(recalls), abs=1e-5)
    assert len(np.unique(recalls)) > 1


def test_a_run_folder_gives_the_data_and_the_weights(data, trained, run):
    folder = trained[0]
    ours = run("evaluate", folder, "--as-is", "--json").json
    spelled_out = run("evaluate", data, folder / "weights/best.pt", "--as-is", "--json").json
    assert ours["overall"] == spelled_out["overall"] and ours["counts"]["images"] == 48
    assert run("evaluate", data, folder, "--as-is", "--json").json["overall"] == ours["overall"]
    swept = run("sweep", folder, "--as-is", "--max-fppi", 1, "--json").json
    assert swept["test"]["counts"]["images"] == 32
    ranked = run("compare", folder, "--as-is", "--max-fppi", 0.5).out
    assert "is the best of 10 runs" in ranked and "certify it on another split" in ranked


def test_watch_refuses_at_once_what_it_cannot_do(data, weights):
    from ultralytics import YOLO

    model = YOLO(weights)
    with refused("Give a budget"):
        fpeval.watch(model)
    fpeval.watch(model, max_fpr=0.1)
    with refused("several GPUs"):
        model.train(data=str(data), device=[0, 1])


def watched(weights, **budget):
    from ultralytics import YOLO

    model = YOLO(weights)
    fpeval.watch(model, **budget)
    return model


@pytest.fixture
def few(project):
    """Eight images of ten classes, from which a few epochs learn nothing."""
    return {**QUICK, "data": "data.yaml", "project": Path("runs").absolute()}


def test_epochs_that_find_nothing_do_not_use_up_the_patience(few):
    watched("yolo26n.yaml", max_fppi=0.1, select=True).train(epochs=5, patience=2, **few)
    assert [row["fpeval/recall"] for row in logged(Path("runs/train"))] == [0] * 5


def test_a_limit_on_fpr_with_no_negative_is_refused_before_the_first_epoch(few):
    for number, label in enumerate(sorted(Path("images/val").iterdir())):
        write(f"labels/val/{label.stem}.txt", f"{number % 2} 0.5 0.5 0.2 0.2")
    with refused("`max_fpr=` needs validation images without"):
        watched("yolo26n.yaml", max_fpr=0.1, select=True).train(epochs=1, **few)
    assert not Path("runs/train/results.csv").exists()
    watched("yolo26n.yaml", max_fpr=0.1, classes=[0, 1]).train(epochs=1, name="each", **few)
    assert len(logged(Path("runs/each"))) == 1


def test_on_resuming_a_recall_is_not_held_against_the_old_map(few):
    import torch
    from ultralytics import YOLO

    def interrupt(trainer):
        if trainer.epoch == 2:
            raise KeyboardInterrupt

    unwatched = YOLO("yolo26n.yaml")
    unwatched.add_callback("on_train_epoch_start", interrupt)
    with pytest.raises(KeyboardInterrupt):
        unwatched.train(epochs=6, patience=2, **few)
    # As it would be after a good start.
    last = torch.load("runs/train/weights/last.pt", weights_only=False)
    last |= {"best_fitness": 0.9, "stopper": {"best_fitness": 0.9, "best_epoch": 2}}
    torch.save(last, "runs/train/weights/last.pt")
    watched("runs/train/weights/last.pt", max_fppi=0.1, select=True).train(resume=True)
    assert len(logged(Path("runs/train"))) == 6


def test_tuning_is_refused(weights):
    with refused("cannot follow `model.tune"):
        watched(weights, max_fppi=1).tune(data="data.yaml", iterations=1)


@pytest.mark.parametrize("classes", [None, [1, 2, 3, 4]])
def test_a_run_with_a_single_class_goes_round_the_whole_loop(few, run, classes):
    import shlex

    from ultralytics import YOLO
    from ultralytics.cfg import entrypoint

    YOLO("yolo26n.yaml").train(epochs=1, single_cls=True, classes=classes, **few)
    rows = [
        row for file in Path("labels/val").glob("*.txt") for row in file.read_text().splitlines()
    ]
    objects = sum(classes is None or int(row[0]) in classes for row in rows)
    document = run("evaluate", "runs/train", "--json").json
    assert (list(document["classes"]), document["counts"]["labels"]) == (["item"], objects)

    mined = run(
        "mine", "runs/train", "--floor", 0, "--conf", 0, "--trust-labels", "--out", "hard", "--json"
    ).json
    assert "model=" + str(Path("runs/train/weights/best.pt")) in mined["train_with"]
    more = f" epochs=1 imgsz=96 workers=0 amp=False plots=False project={few['project']} name=again"
    entrypoint(" ".join(shlex.split(mined["train_with"] + more)))
    assert run("evaluate", "runs/again", "--json").json["counts"]["labels"] == objects
