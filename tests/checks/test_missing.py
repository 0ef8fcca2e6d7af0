"""Runs that never processed some of the images."""

import shutil

import pytest
from scenes import (
    DIGITS,
    V2,
    G,
    in_memory,
    notes_of,
    refused,
    text_run,
    write_clip,
)

import fpeval


class TestMissingPredictions:
    def part(self, tmp_path, keep):
        (tmp_path / "labels").mkdir()
        for number, file in enumerate(sorted((V2 / "labels").iterdir())):
            truth = DIGITS.parent / "labels/val" / file.name
            classes = {row[0] for row in truth.read_text().splitlines()} if truth.exists() else ()
            if keep(number, classes):
                shutil.copy(file, tmp_path / "labels")
        return tmp_path

    @pytest.mark.parametrize("keep", [range(100), range(100, 400), [*range(150), *range(200, 400)]])
    def test_a_stretch_of_labelled_images(self, tmp_path, keep):
        pred = self.part(tmp_path, lambda number, _: number in keep)
        with refused("labelled images in a row.*all_processed"):
            fpeval.evaluate(DIGITS, pred, classes=9)
        assert (
            fpeval.evaluate(DIGITS, pred, classes=9, all_processed=True)
            .choose(max_fpr=0.05, empirical=True)
            .feasible
        )

    def test_only_the_positives_stop_a_budget_or_a_gate(self, tmp_path):
        pred = self.part(tmp_path, lambda _, classes: "9" in classes)
        result = fpeval.evaluate(DIGITS, pred, classes=9)
        assert "maybe_missing" in notes_of(result.at(0.25))
        for ask in (
            lambda: result.choose(max_fpr=0.05),
            lambda: result.at(0.5, max_fpr=0.05),
            lambda: fpeval.compare(DIGITS, V2, pred, classes=9, fail_if_worse=True),
        ):
            with refused("negatives.*all_processed"):
                ask()

    def test_a_model_that_is_clean_everywhere_is_believed(self):
        labels = {n: [(*G, 0)] * (n < 100) for n in range(300)}
        found = {n: [(*G, 0.9, 0)] for n in range(100)}
        assert (
            fpeval.evaluate(labels, found)
            .at(0.5, max_fpr=0.05, empirical=True)
            .points[None]
            .images.fp
            == 0
        )

    def test_a_folder(self, tmp_path):
        labels = {f"{folder}/{folder}{n}.jpg": [(*G, 0)] for folder in "abc" for n in range(15)}
        found = {name: [(*G, 0.9, 0)] for name in labels if name[0] != "b"}
        with refused("15 labelled images in a row"):
            fpeval.evaluate(labels, found)

    def test_a_list_of_the_wrong_length(self):
        with refused("list of 4, but there are 400"):
            in_memory([[(0, G)]] * 400, [[(0, G, 0.9)]] * 4)

    @pytest.mark.parametrize(("frames", "stops"), [(range(1, 101), True), (range(30, 45), False)])
    def test_whole_clips(self, tmp_path, frames, stops):
        for name in "abcd":
            write_clip(tmp_path / f"clips/{name}.avi", 100)
        pred = text_run(tmp_path / "run", {f"a_{n}": [(0, G, 0.3 + n / 200)] for n in frames})
        options = {"all_negative": True, "stride": 1}
        assert fpeval.video(tmp_path / "clips", pred, **options).points[None].events.false == 1
        if stops:
            with refused("none on b.avi, c.avi, d.avi"):
                fpeval.video(tmp_path / "clips", pred, max_per_hour=1000, **options)
        assert fpeval.video(
            tmp_path / "clips", pred, max_per_hour=1000, all_processed=stops, **options
        ).passed
