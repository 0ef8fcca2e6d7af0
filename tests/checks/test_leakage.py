"""Images that the model was trained on."""

import shutil

import pytest
from scenes import (
    DIGITS,
    V2,
    G,
    inside,
    picture,
    write,
    yolo_dataset,
)

import fpeval


class TestTrainingImages:
    @pytest.fixture
    def data(self, tmp_path):
        shutil.copytree(DIGITS.parent, tmp_path / "set")
        (tmp_path / "set/images/train").mkdir()
        return write(tmp_path / "set/data.yaml", DIGITS.read_text() + "train: images/train\n")

    def test_they_are_left_out_and_counted(self, data, run):
        for n, path in enumerate(sorted(data.parent.glob("images/val/*"))[:30]):
            shutil.copy(path, data.parent / f"images/train/{n}.jpg")
        arguments = "sweep", data, V2, "--class", 9, "--max-fpr", 0.05
        counts = run(*arguments, "--json").json["counts"]
        assert (counts["images"], counts["in_training"]["images"]) == (210, 30)
        assert "Left out 30 images with the bytes" in run(*arguments).out
        assert fpeval.evaluate(data, V2).at(0.5).to_dict()["counts"]["images"] == 240

    def test_if_none_remain_there_is_no_guarantee(self, data):
        write(data, DIGITS.read_text() + "train: images/val\n")
        result = fpeval.evaluate(data, V2, classes=9)
        for outcome in (result.choose(max_fpr=0.05), result.at(0.6, max_fpr=0.05)):
            assert not outcome.passed
            assert (outcome.point()["guaranteed"], outcome.to_dict()["counts"]["images"]) == (
                False,
                240,
            )

    def test_clips_and_photos_that_feed_both_splits(self, tmp_path):
        for shade, (split, stems) in enumerate(
            {"train": ["Video1_1", "cat", "dog"], "val": ["Video1_2", "Video2_1", "cat"]}.items()
        ):
            data = yolo_dataset(
                tmp_path, {f"{s}_jpg.rf.{split * 9}": [(0, G)] for s in stems}, split=split
            )
            for path in tmp_path.glob(f"images/{split}/*"):
                picture(path, shade=shade * 99)
        leakage = inside(fpeval.evaluate(data, {}).choose(max_fppi=1)).leakage
        assert (leakage.images, leakage.clips, leakage.photos) == (0, 1, 1)
