import shutil

import numpy as np
import pytest
from scenes import (
    F,
    G,
    alarms,
    boxes,
    coco_labels,
    in_memory,
    inside,
    notes_of,
    overall,
    picture,
    refused,
    result_row,
    text_run,
    write,
    yolo_dataset,
)

import fpeval


@pytest.fixture
def data(tmp_path):
    return yolo_dataset(tmp_path / "data", {"a": [(0, G)], "b": []})


def test_images_with_no_file_of_any_kind_are_counted(tmp_path):
    for n in range(10):
        picture(tmp_path / f"clean/{n}.jpg")
    pred = text_run(tmp_path / "run", {"3": [(0, G, 0.9)]})
    point = overall(tmp_path / "clean", pred, all_negative=True)
    assert (point["boxes"]["fppi"], point["images"]["fpr"], point["boxes"]["recall"]) == (
        0.1,
        0.1,
        None,
    )
    with refused("all_negative="):
        overall(tmp_path / "clean", pred)


def test_all_negative_is_refused_where_there_are_labels(data, tmp_path):
    with refused("has labels"):
        overall(data, text_run(tmp_path / "run", {}), all_negative=True)


def test_a_missing_label_folder_is_not_a_set_of_negatives(data, tmp_path):
    shutil.rmtree(data.parent / "labels")
    with refused("no label folder"):
        overall(data, text_run(tmp_path / "run", {}))


def test_a_folder_of_negatives_is_added(data, tmp_path):
    for name in "abc":
        picture(tmp_path / f"extra/{name}.jpg")
    pred = text_run(tmp_path / "run", {"a": [(0, G, 0.9), (0, G, 0.1)]})
    more = write(tmp_path / "more.json", [result_row("a", 1, F, 0.8, file_name="a.jpg")])
    result = fpeval.evaluate(data, pred, negatives=tmp_path / "extra", negatives_pred=more)
    assert (boxes(result.at().point()), alarms(result.at().point())) == ((1, 1, 0), (1, 1, 3, 0))
    assert result.at().false_positives()["image"].tolist() == ["extra/a.jpg"]
    assert inside(result).floor.conf < 0.1
    with refused("negatives_pred="):
        overall(data, pred, negatives=tmp_path / "extra")


class TestImages:
    @pytest.fixture
    def cameras(self, tmp_path):
        return yolo_dataset(tmp_path / "data", {"cam1/x": [(0, G)], "cam2/x": []})

    def test_a_name_that_fits_two_images_is_refused(self, cameras, tmp_path):
        with refused("fits several images.*cam1/x.jpg.*cam2/x.jpg"):
            overall(cameras, text_run(tmp_path / "run", {"x": [(0, G, 0.9)]}))

    @pytest.mark.parametrize("separator", ["/", "_"])
    def test_folders_tell_them_apart(self, cameras, tmp_path, separator):
        found = {f"cam1{separator}x": [(0, G, 0.9)], f"cam2{separator}x": [(0, F, 0.8)]}
        point = overall(cameras, text_run(tmp_path / "run", found))
        assert (boxes(point), point["images"]["fpr"]) == ((1, 1, 0), 1)

    @pytest.mark.parametrize(
        "name", [r"C:\data\images\val\a.jpg", "/mnt/other/a.jpg", "A.JPG", "a", "a.png"]
    )
    def test_other_spellings_of_a_path(self, data, name):
        assert boxes(overall(data, {name: [(*G, 0.9, 0)]})) == (1, 0, 0)

    def test_the_same_name_in_another_split_is_another_image(self, data):
        with refused("No image of"):
            overall(data, {"images/test/a.jpg": [(*G, 0.9, 0)]})

    def test_numeric_ids_lose_their_zeros(self, tmp_path):
        pred = write(tmp_path / "p.json", [result_row(7, 0, G, 0.9), result_row("b", 0, G, 0.9)])
        data = yolo_dataset(tmp_path / "data", {"007": [(0, G)], "b": []})
        assert boxes(overall(data, pred)) == (1, 1, 0)
        picture(tmp_path / "data/images/val/7.png")
        with refused("fits several images"):
            overall(data, pred)

    def test_unknown_images_are_refused_or_counted(self, data, tmp_path):
        pred = text_run(tmp_path / "run", {"a": [(0, G, 0.9)], "z": [(0, G, 0.9), (0, F, 0.5)]})
        with refused("drop_unknown="):
            overall(data, pred)
        result = fpeval.evaluate(data, pred, drop_unknown=True)
        assert boxes(result.at().point()) == (1, 0, 0)
        assert notes_of(result)["dropped_unknown"]["detections"] == 2

    def test_predictions_that_fit_another_split_name_it(self, tmp_path):
        yolo_dataset(tmp_path, {"a": [], "b": [], "c": [], "d": []})
        write(tmp_path / "labels/val/a.txt", "")
        data = yolo_dataset(tmp_path, {"a": [(0, G)], "b": []}, split="test")
        pred = text_run(tmp_path / "run", {"a": [(0, G, 0.9)], "b": [(0, G, 0.9)]})
        with refused("split='test'"):
            overall(data, pred)
        assert [boxes(overall(data, pred, split=s)) for s in ("test", "val")] == [
            (1, 1, 0),
            (0, 2, 0),
        ]

    def test_subfolders_that_predict_never_entered(self, tmp_path):
        data = yolo_dataset(
            tmp_path / "data", {"a": [(0, G)], **{f"deep/{n}": [] for n in range(12)}}
        )
        pred = text_run(tmp_path / "run", {"a": [(0, G, 0.9)]})
        with refused("does not enter subfolders"):
            overall(data, pred)
        assert alarms(overall(data, pred, all_processed=True)) == (1, 0, 12, 0)

    def test_an_unreadable_image_is_no_true_negative(self, data, tmp_path):
        write(data.parent / "images/val/broken.jpg", b"not a picture")
        pred = text_run(tmp_path / "run", {"a": [(0, G, 0.9)]})
        with refused("broken.jpg cannot be read"):
            overall(data, pred)
        assert alarms(overall(data, pred, skip_unreadable=True)) == (1, 0, 1, 0)

    def test_sizes_follow_exif_rotation(self, data, tmp_path):
        from PIL import Image

        exif = Image.Exif()
        exif[0x0112] = 6
        picture(data.parent / "images/val/a.jpg", size=(400, 100), exif=exif)
        assert boxes(overall(data, {"a.jpg": [(10, 40, 30, 120, 0.9, 0)]})) == (1, 0, 0)

    def test_labels_without_images_need_a_size_only_for_pixels(self, data, tmp_path):
        shutil.rmtree(data.parent / "images")
        labels, pixels = data.parent / "labels/val", {"a": [(*G, 0.9, 0)]}
        assert boxes(overall(labels, text_run(tmp_path / "run", {"a": [(0, G, 0.9)]}))) == (1, 0, 0)
        with refused("image_size="):
            overall(labels, pixels)
        assert boxes(overall(labels, pixels, image_size=(100, 100))) == (1, 0, 0)


class TestClasses:
    def found(self, data, pred, **options):
        classes = fpeval.evaluate(data, pred, **options).at().to_dict()["classes"]
        return {name: boxes(point)[:2] for name, point in classes.items() if any(boxes(point)[:2])}

    @pytest.mark.parametrize(
        ("rows", "options", "expected"),
        [
            pytest.param(
                [result_row("a", 1, G, 0.9, file_name="a.jpg")],
                {},
                {"smoke": (1, 0)},
                id="file_name",
            ),
            pytest.param(
                [result_row("a", 1, G, 0.9), result_row("b", 0, G, 0.1)],
                {},
                {"fire": (0, 1)},
                id="an id 0",
            ),
            pytest.param(
                [result_row("a", 1, G, 0.9), result_row("b", 2, G, 0.1)],
                {},
                {"smoke": (1, 0)},
                id="the count",
            ),
            pytest.param(
                [result_row("a", 1, G, 0.9)], {"class_offset": 0}, {"fire": (0, 1)}, id="told 0"
            ),
            pytest.param(
                [result_row("a", 1, G, 0.9)], {"class_offset": 1}, {"smoke": (1, 0)}, id="told 1"
            ),
        ],
    )
    def test_the_base_of_category_ids(self, data, tmp_path, rows, options, expected):
        assert self.found(data, write(tmp_path / "p.json", rows), **options) == expected

    def test_a_base_that_cannot_be_told_is_not_guessed(self, data, tmp_path):
        with refused("class_offset="):
            overall(data, write(tmp_path / "p.json", [result_row("a", 1, G, 0.9)]))

    def test_cocos_own_ids_against_yolo_labels(self, tmp_path):
        data = yolo_dataset(tmp_path, {"a": [(79, G), (11, F)]}, [f"c{n}" for n in range(80)])
        pred = write(
            tmp_path / "p.json", [result_row("a", 90, G, 0.9), result_row("a", 13, F, 0.9)]
        )
        assert boxes(overall(data, pred)) == (2, 0, 0)

    def test_names_come_before_indices(self, tmp_path):
        data = yolo_dataset(tmp_path / "data", {"a": [(1, G)]}, ["fire", "smoke"])
        pred = text_run(tmp_path / "run", {"a": [(0, G, 0.9), (2, F, 0.9)]})
        assert self.found(data, pred, pred_names="Smoke, fire, dog") == {"smoke": (1, 0)}
        with refused("class ids that the dataset lacks"):
            overall(data, pred)
        with refused("No class of"):
            overall(data, pred, pred_names="cat,dog,bird")

    def test_boxes_on_labels_of_another_class_every_time(self):
        with refused("Only 0 of 12 confident boxes"):
            in_memory([[(0, G)]] * 12, [[(1, G, 0.9)]] * 12)

    def test_a_class_is_found_by_name_before_index(self):
        assert in_memory([[]], [[]], names=["1", "0", "x"], classes=["0", "2", 0]).names == [
            "0",
            "x",
            "1",
        ]
        with refused("no class 'dog'.*smoke, fire"):
            in_memory([[]], [[]], classes="dog")

    def test_coco_results_join_by_category_id(self, tmp_path):
        data = write(
            tmp_path / "l.json", coco_labels({"a.jpg": [(7, G)]}, [(7, "smoke"), (1, "fire")])
        )
        assert self.found(data, write(tmp_path / "p.json", [result_row(1, 7, G, 0.9)])) == {
            "smoke": (1, 0)
        }

    @pytest.mark.parametrize(
        "row", [result_row("a", 1, G, 0.9, file_name="a.jpg"), result_row("a", 0, G, 0.9)]
    )
    def test_ultralytics_against_roboflow_coco(self, tmp_path, row):
        labels = coco_labels({"a.jpg": [(1, G)]}, [(0, "smoke"), (1, "smoke"), (2, "fire")])
        for category in labels["categories"][1:]:
            category["supercategory"] = "smoke"
        assert self.found(
            write(tmp_path / "l.json", labels), write(tmp_path / "p.json", [row])
        ) == {"smoke": (1, 0)}

    @pytest.mark.parametrize(
        "categories", [[(2, "smoke"), (1, "fire")], [(1, "a"), (3, "smoke"), (5, "b")]]
    )
    def test_ids_and_order_that_disagree_are_refused(self, tmp_path, categories):
        smoke = next(identity for identity, name in categories if name == "smoke")
        data = write(tmp_path / "l.json", coco_labels({"a.jpg": [(smoke, G)]}, categories))
        pred = write(tmp_path / "p.json", [result_row("a", smoke, G, 0.9, file_name="a.jpg")])
        with refused("order disagree"):
            overall(data, pred)
        assert self.found(data, pred, pred_names=data) == {"smoke": (1, 0)}

    def test_labels_with_no_order_need_the_models_names(self, tmp_path):
        data = write(
            tmp_path / "l.csv",
            "image,class,x1,y1,x2,y2\na.jpg,smoke,10,10,30,30\na.jpg,fire,60,60,80,80",
        )
        pred = {"a.jpg": [(*G, 0.9, 0)]}
        with refused("pred_names="):
            overall(data, pred)
        for option in ("names", "pred_names"):
            assert self.found(data, pred, **{option: ["smoke", "fire"]}) == {"smoke": (1, 0)}


@pytest.mark.parametrize(
    ("scores", "floor"),
    [
        (np.linspace(0.2512, 0.9, 200), 0.25),
        (np.linspace(0.00102, 0.01, 200), 0.001),
        (np.linspace(0.27, 0.28, 200), 0.269),
        ([0.9, 0.6, 0.3], 0.299),
        ([0.0, 0.5], 0),
        ([], 0.25),
    ],
)
def test_the_floor_is_inferred(scores, floor):
    result = in_memory([[]], [[(0, G, score) for score in scores]], floor=None)
    assert (inside(result).floor.conf, inside(result).floor.known) == (floor, False)
    assert result.at(floor / 2).point()["below_floor"] == (floor > 0)


def test_a_conf_below_a_known_floor_is_refused():
    with refused("below 0.3, the floor"):
        in_memory([[]], [[]], floor=0.3).at(0.25)
