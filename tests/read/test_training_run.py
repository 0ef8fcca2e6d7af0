"""What a training run's folder says of its dataset and its classes."""

import shutil

import pytest
from scenes import refused, write

import fpeval


def run_folder(weights, arguments):
    write("runs/train/weights/best.pt", weights.read_bytes())
    return write("runs/train/args.yaml", f"imgsz: 96\n{arguments}").parent


@pytest.mark.parametrize("written", ["classes:\n- 1\n- 2", "classes: [1, 2]"])
def test_classes_that_training_left_out_are_no_targets(project, weights, written):
    folder = run_folder(weights, f"data: data.yaml\n{written}")
    fpeval.predict("data.yaml", folder, "saved.parquet")
    expected = fpeval.evaluate("data.yaml", "best.pt", classes=[1, 2]).at().point()
    for given in (
        [folder],
        ["data.yaml", folder / "weights/best.pt"],
        ["data.yaml", "saved.parquet"],
    ):
        result = fpeval.evaluate(*given)
        assert (result.names, result.at().point()) == (["1", "2"], expected)
    assert fpeval.evaluate(folder, classes=5).names == ["5"]


@pytest.mark.parametrize("written", ["coco8.yaml", "coco8", "/old/site-packages/ultralytics/cfg/datasets/coco8.yaml"])  # fmt: skip
def test_a_dataset_that_comes_with_ultralytics_is_found_and_never_downloaded(
    project, weights, tmp_path, monkeypatch, written
):
    import ultralytics  # noqa: F401

    folder = run_folder(weights, f"data: {written}")
    write(
        tmp_path / "settings/Ultralytics/settings.json",
        {"datasets_dir": str(tmp_path / "datasets")},
    )
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path / "settings"))
    with refused("coco8.yaml: cannot find"):
        fpeval.evaluate(folder)
    assert not (tmp_path / "datasets").exists()
    for kind in ("images", "labels"):
        shutil.copytree(kind, tmp_path / "datasets/coco8" / kind)
    result = fpeval.evaluate(
        folder, pred_names=["person", "bicycle", *"23456789"], classes="person"
    )
    assert result.at().to_dict()["counts"]["images"] == 4
