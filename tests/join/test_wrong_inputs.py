"""Inputs that once gave a confident, wrong figure. Each gives the right one, or a stop."""

import json
import unicodedata

import formats
import numpy as np
import pytest
from PIL import Image
from scenes import (
    F,
    G,
    alarms,
    boxes,
    coco_labels,
    in_memory,
    notes_of,
    overall,
    picture,
    refused,
    result_row,
    text_run,
    write,
    write_clip,
    yolo_dataset,
    yolo_row,
)

import fpeval


def scattered(count, seed):
    corners = np.random.default_rng(seed).integers(90, size=(count, 2))
    return [(x, y, x + 10, y + 10) for x, y in corners.tolist()]


class TestFilesWithOddNames:
    @pytest.mark.parametrize("stem", ["license_{}", "README {}", "val", "classes", "notes"])
    def test_a_file_named_after_an_image_is_read(self, tmp_path, stem):
        stems = {stem.format(n) for n in range(100)}
        for name in stems:
            picture(tmp_path / f"clean/{name}.jpg")
        pred = text_run(tmp_path / "run", {name: [(0, G, 0.9)] for name in stems})
        write(pred / "labels/LICENSE.txt", "MIT 1 2 3, of 2020")
        assert overall(tmp_path / "clean", pred, all_negative=True)["images"]["fp"] == len(stems)

    def test_it_is_not_skipped_for_being_damaged_either(self, tmp_path):
        data = yolo_dataset(tmp_path / "data", {"a": [(0, G)], "license_1": []})
        pred = text_run(tmp_path / "run", {"a": [(0, G, 0.9)]})
        write(pred / "labels/license_1.txt", "0 0.5")
        with refused("named after an image"):
            overall(data, pred)

    def test_frames_of_a_clip(self, tmp_path):
        clip = write_clip(tmp_path / "license.avi", 20)
        pred = text_run(tmp_path / "run", {"license_3": [(0, G, 0.9)]})
        assert fpeval.video(clip, pred, all_negative=True).points[None].events.false == 1

    def test_labels_without_images(self, tmp_path):
        write(tmp_path / "labels/license_1.txt", yolo_row(0, G))
        write(tmp_path / "labels/license_2.txt", "")
        pred = text_run(tmp_path / "run", {"license_2": [(0, G, 0.9)]})
        assert boxes(overall(tmp_path / "labels", pred)) == (0, 1, 1)

    def test_a_double_suffix(self, tmp_path):
        data = yolo_dataset(tmp_path / "data", {"a.jpg": [(0, G)], "a": []})
        pred = text_run(tmp_path / "run", {"a.jpg": [(0, G, 0.9)], "a": [(0, F, 0.9)]})
        point = overall(data, pred)
        assert (boxes(point), alarms(point)) == ((1, 1, 0), (1, 1, 0, 0))

    @pytest.mark.parametrize("spelling", ["CAFÉ", unicodedata.normalize("NFD", "café")])
    def test_a_label_file_in_another_case_or_unicode_form(self, tmp_path, spelling):
        data = yolo_dataset(tmp_path, {"café": [(0, G)], "b": [(0, G)]})
        (tmp_path / "labels/val/café.txt").rename(tmp_path / f"labels/val/{spelling}.txt")
        assert boxes(overall(data, {"café.jpg": [(*G, 0.9, 0)]})) == (1, 0, 1)


class TestColumns:
    @pytest.fixture
    def table(self, tmp_path):
        return write(
            tmp_path / "t.csv",
            "image,label,prediction,confidence\na.jpg,smoke,fire,0.9\nb.jpg,fire,smoke,0.9\n",
        )

    def test_two_for_one_role(self, table, run):
        outcome = run("evaluate", table, table)
        assert outcome.status == 2
        assert "--column class=prediction" in outcome.err
        point = run("evaluate", table, table, "--column", "class=prediction", "--json").json
        assert alarms(point["classes"]["smoke"]) == (0, 1, 0, 1)
        with refused("both the truth and the prediction"):
            fpeval.evaluate(table, table, column={"class": "label"})
        with refused("no table has the column 'guess'"):
            fpeval.evaluate(table, table, column=["class=prediction", "score=guess"])

    @pytest.mark.parametrize(
        ("header", "row", "settled"),
        [
            ("pred_label,score", "fire,0.9", "class=pred_label"),
            ("score,confidence", "0.1,0.9", "score=confidence"),
            ("score,x1", "0.9,50", "x1=xmin"),
            ("score,file", "0.9,b.jpg\nb.jpg,smoke,1,1,2,2,0.01,b.jpg", "image=image"),
        ],
    )
    def test_any_role(self, tmp_path, header, row, settled):
        pred = write(
            tmp_path / "p.csv",
            f"image,label,xmin,ymin,xmax,ymax,{header}\na.jpg,smoke,10,10,30,30,{row}\n",
        )
        with refused("could each be"):
            overall(formats.coco(tmp_path), pred)
        assert boxes(overall(formats.coco(tmp_path), pred, column=[settled]))[0] == (
            "class" not in settled
        )

    def test_no_header(self, tmp_path):
        pred = write(
            tmp_path / "p.csv", "0.9,a.jpg,smoke,10,10,30,30\n0.8,b.jpg,fire,10,10,30,30\n"
        )
        with refused("column="):
            overall(formats.coco(tmp_path), pred)
        column = {role: n for n, role in enumerate("score image class x1 y1 x2 y2".split(), 1)}
        assert boxes(overall(formats.coco(tmp_path), pred, column=column)) == (1, 1, 2)

    def test_scores(self, tmp_path):
        pred = write(
            tmp_path / "p.csv", "image,labels,scores,x1,y1,x2,y2\na.jpg,smoke,0.9,10,10,30,30"
        )
        assert boxes(overall(formats.coco(tmp_path), pred)) == (1, 0, 2)

    def test_a_box_of_zeros_marks_an_empty_image(self, tmp_path):
        data = write(
            tmp_path / "t.csv",
            "image_path,xmin,ymin,xmax,ymax,label\na.png,10,10,30,30,Tree\nb.png,0,0,0,0,Tree",
        )
        coco = write(
            tmp_path / "c.json",
            coco_labels({"a.png": [(1, G)], "b.png": [(1, (0,) * 4)]}, [(1, "Tree")]),
        )
        for labels in (data, coco):
            point = overall(labels, {"a.png": [(*G, 0.9, 0)], "b.png": [(*G, 0.9, 0)]})
            assert (boxes(point), alarms(point)) == ((1, 1, 0), (1, 1, 0, 0))


class TestClasses:
    @pytest.mark.parametrize(("smoke", "normal"), [("smoke", "normal"), ("1", "0")])
    def test_a_class_that_the_model_lacks_hides_no_alarm(self, tmp_path, smoke, normal):
        truth = write(tmp_path / "t.csv", f"image,class\na.jpg,{smoke}\nb.jpg,{normal}\n")
        scores = write(
            tmp_path / "s.csv", f"image,class,score\na.jpg,{smoke},0.9\nb.jpg,{smoke},0.9\n"
        )
        with refused(f"never predicts '{normal}'.*classes="):
            overall(truth, scores)
        assert alarms(overall(truth, scores, classes=smoke)) == (1, 1, 0, 0)
        if smoke == "smoke":
            assert alarms(overall(truth, scores, pred_names="smoke")) == (1, 1, 0, 0)

    def test_nor_with_boxes(self, tmp_path):
        data = yolo_dataset(tmp_path, {"a": [(0, G)], "b": [(1, G)]}, ["smoke", "cloud"])
        found = {"a.jpg": [(*G, 0.9, 0)], "b.jpg": [(*F, 0.9, 0)]}
        assert alarms(overall(data, found, pred_names="smoke,dog")) == (1, 1, 0, 0)
        with refused("has no class 'cloud'"):
            overall(data, found, pred_names="smoke,dog", classes="cloud")

    def test_a_class_called_empty(self, tmp_path):
        truth = write(tmp_path / "t.csv", "image,class\na.jpg,empty\nb.jpg,full\n")
        picture(tmp_path / "set/empty/a.jpg"), picture(tmp_path / "set/full/b.jpg")
        scores = write(tmp_path / "s.csv", "image,class,score\na.jpg,empty,0.9\nb.jpg,empty,0.9\n")
        for data in (truth, tmp_path / "set"):
            assert alarms(overall(data, scores, classes="empty")) == (1, 1, 0, 0)

    @pytest.mark.parametrize("name", ["hard_hat", "Hard-Hat", "HardHat"])
    def test_spellings(self, tmp_path, name):
        data = yolo_dataset(tmp_path, {"a": [(0, G)], "b": []}, ["vest", "hard hat"])
        assert boxes(overall(data, {"b.jpg": [(*G, 0.9, 1)]}, pred_names=["vest", name])) == (
            0,
            1,
            1,
        )

    def test_a_slip_in_spelling(self, tmp_path):
        data = yolo_dataset(tmp_path, {"a": [(0, G)], "b": []}, ["vest", "helmet"])
        with refused("'helmets' and the labels have 'helmet'"):
            overall(data, {"b.jpg": [(*G, 0.9, 1)]}, pred_names=["vest", "helmets"])

    def test_two_swapped_classes_out_of_ten(self):
        labels = [[(n % 10, G)] for n in range(100)]
        found = [[({3: 7, 7: 3}.get(n % 10, n % 10), G, 0.9)] for n in range(100)]
        with refused("'c3' on 'c7'"):
            in_memory(labels, found, names=[f"c{n}" for n in range(10)])

    def test_phones_taken_for_guns_are_false_alarms(self):
        result = in_memory([[(0, G)]] * 8, [[(1, G, 0.9)]] * 8, names=["phone", "gun"])
        assert result.at(0.25).points["gun"].images.fp == 8
        result = in_memory(
            [[(0, G)]] * 50, [[(1, G, 0.9)]] * 50, names=["phone", "gun"], classes="gun"
        )
        assert result.at(0.25).points["gun"].images.fp == 50

    def test_a_rows_own_name_comes_before_its_id(self, tmp_path):
        pred = write(tmp_path / "p.json", [result_row(1, 2, G, 0.9, category_name="smoke")])
        assert boxes(overall(formats.coco(tmp_path), pred)) == (1, 0, 2)


class TestOtherImages:
    def test_ids_that_restart_in_each_split(self, tmp_path):
        for split, count in (("valid", 120), ("test", 60)):
            labels = {
                f"{split}{n}.jpg": [(1, box)] for n, box in enumerate(scattered(count, count))
            }
            write(tmp_path / f"set/{split}/_annotations.coco.json", coco_labels(labels))
        rows = [result_row(n, 1, box, 0.9) for n, box in enumerate(scattered(60, 60), 1)]
        pred = write(tmp_path / "results.json", rows)
        for data in (tmp_path / "set", tmp_path / "set/valid/_annotations.coco.json"):
            with refused("fit the labels of the 'test' split"):
                overall(data, pred)
        assert boxes(overall(tmp_path / "set", pred, split="test")) == (60, 0, 0)

    @pytest.mark.parametrize("count", [6, 40])
    def test_splits_that_are_both_numbered_from_0(self, tmp_path, count):
        for seed, split in enumerate(["val", "test"]):
            data = yolo_dataset(
                tmp_path / "set",
                {n: [(0, b)] for n, b in enumerate(scattered(count, seed))},
                split=split,
            )
        pred = text_run(
            tmp_path / "run", {n: [(0, b, 0.9)] for n, b in enumerate(scattered(count, 1))}
        )
        with refused("split='test'"):
            overall(data, pred)
        assert sum(boxes(overall(data, pred, as_is=True))[:2]) == count

    @pytest.mark.parametrize(
        ("size", "scale", "cause"),
        [
            (100, 6.4, "640 px"),
            (2000, 0.32, "640 px"),
            (800, 0.125, "percent"),
            (100, 23, "outside"),
        ],
    )
    def test_boxes_at_another_scale(self, tmp_path, size, scale, cause):
        drawn = np.array(scattered(5, 3)) * size / 100
        labels = coco_labels({f"{n}.jpg": [(1, box)] for n, box in enumerate(drawn.tolist())})
        labels["images"] = [image | {"width": size, "height": size} for image in labels["images"]]
        rows = [result_row(n, 1, box, 0.9) for n, box in enumerate((drawn * scale).tolist(), 1)]
        with refused(cause):
            overall(write(tmp_path / "l.json", labels), write(tmp_path / "r.json", rows))

    @pytest.mark.parametrize("others", [[], ["cam2/c"]])
    def test_another_cameras_image_of_the_same_name(self, tmp_path, others):
        data = yolo_dataset(tmp_path, {"cam1/a": [(0, G)], "cam1/b": []} | {n: [] for n in others})
        with refused("cam2/b.jpg"):
            overall(data, {"cam1/a.jpg": [(*G, 0.9, 0)], "cam2/b.jpg": [(*G, 0.9, 0)]})
        assert boxes(overall(data, {"D:/shots/a.jpg": [(*G, 0.9, 0)]})) == (1, 0, 0)


class TestDeclaredSplits:
    FOUND = {"a.jpg": [(*F, 0.9, 0)]}  # noqa: RUF012

    def test_cvat(self, tmp_path):
        box = '<box label="smoke" xtl="10" ytl="10" xbr="30" ybr="30"/>'
        images = "".join(
            f'<image name="a.jpg" subset="{s}" width="100" height="100">{box}</image>'
            for s in ("Train", "Validation")
        )
        write(tmp_path / "annotations.xml", f"<annotations>{images}</annotations>")
        picture(tmp_path / "images/Train/a.jpg"), picture(tmp_path / "images/Validation/a.jpg")
        for data in (tmp_path, tmp_path / "annotations.xml"):
            assert overall(data, self.FOUND)["boxes"]["fppi"] == 1
            assert fpeval.load_labels(data).images.paths[0].endswith("images/Validation/a.jpg")

    @pytest.mark.parametrize(
        ("train", "val"),
        [("Train", "Validation"), ("train2017", "val2017"), ("training_set", "VALID")],
    )
    def test_voc_lists_and_folders(self, tmp_path, train, val):
        formats.voc(tmp_path / "voc")
        write(tmp_path / f"voc/ImageSets/Main/{train}.txt", "b\n007\n")
        write(tmp_path / f"voc/ImageSets/Main/{val}.txt", "a\n")
        yolo_dataset(tmp_path / "yolo", {"b": [(0, G)]}, split=train)
        yolo_dataset(tmp_path / "yolo", {"a": [(0, G)]}, split=val).unlink()
        for data in ("voc", "yolo"):
            assert len(fpeval.load_labels(tmp_path / data).images) == 1
            assert "a" in fpeval.load_labels(tmp_path / data).images.names[0].rpartition("/")[2]

    def test_a_tables_column(self, tmp_path):
        data = write(
            tmp_path / "t.csv",
            "file,class,x1,y1,x2,y2,split\na.jpg,smoke,10,10,30,30,train\na.jpg,,,,,,valid\n",
        )
        assert alarms(overall(data, self.FOUND)) == (0, 1, 0, 0)


class TestDataYaml:
    def names(self, data):
        return [path.rpartition("/")[2] for path in fpeval.load_labels(data).images.paths]

    @pytest.mark.parametrize("val", ["night/images", "/old/night/images", "night/images/train"])
    def test_a_missing_split_is_not_anothers_images(self, tmp_path, val):
        yolo_dataset(tmp_path, {"a": [(0, G)]}, split="train")
        with refused("cannot find"):
            self.names(
                write(tmp_path / "data.yaml", f"train: images/train\nval: {val}\nnames: [smoke]")
            )

    def test_a_relocation_is_noted(self, tmp_path):
        yolo_dataset(tmp_path, {"a": [(0, G)]})
        data = write(tmp_path / "data.yaml", "val: /content/set/images/val\nnames: [smoke]")
        assert "path_moved" in notes_of(fpeval.load_labels(data))

    def test_ultralytics_own_folder_comes_first(self, tmp_path, monkeypatch):
        yolo_dataset(tmp_path / "datasets/smoke", {"right": [(0, G)]})
        yolo_dataset(tmp_path / "project", {"wrong": [(0, G)]})
        write(
            tmp_path / "home/Ultralytics/settings.json",
            {"datasets_dir": str(tmp_path / "datasets")},
        )
        monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path / "home"))
        data = write(tmp_path / "project/data.yaml", "path: smoke\nval: images/val\nnames: [smoke]")
        assert self.names(data) == ["right.jpg"]

    def test_the_working_folder(self, tmp_path, monkeypatch):
        yolo_dataset(tmp_path / "sets/smoke", {"a": [(0, G)]})
        monkeypatch.chdir(tmp_path)
        assert self.names(write("data/my.yaml", "val: sets/smoke/images/val\nnames: [smoke]")) == [
            "a.jpg"
        ]

    def test_absent_and_empty_label_files_are_counted(self, tmp_path):
        data = yolo_dataset(tmp_path, {"a": [(0, G)], "b": [], "c": [], "d": []})
        write(tmp_path / "labels/val/b.txt", "")
        assert notes_of(fpeval.load_labels(data))["no_label_file"] == {"absent": 2, "empty": 1}

    def test_a_label_folder_with_no_file(self, tmp_path):
        data = yolo_dataset(tmp_path, {"a": []})
        with refused("no label file in.*all_negative"):
            overall(data, {})
        assert alarms(overall(data, {}, all_negative=True)) == (0, 0, 1, 0)

    @pytest.mark.parametrize("layout", ["yaml", "list", "studio"])
    def test_images_that_are_elsewhere(self, tmp_path, layout):
        stem = "0a1b2c3d-a" if layout == "studio" else "a"
        picture(tmp_path / "photos/a.jpg", (200, 100)), picture(tmp_path / "photos/b.jpg")
        write(tmp_path / f"set/labels/{'val/' * (layout != 'studio')}{stem}.txt", yolo_row(0, G))
        write(
            tmp_path / "set/val.txt", "data/images/val/a.jpg\ndata/images/val/b.jpg"
        ) if layout == "list" else None
        if layout != "studio":
            write(
                tmp_path / "set/data.yaml",
                f"val: {'val.txt' if layout == 'list' else 'images/val'}\nnames: [smoke]",
            )
        found = {"a.jpg": [(20, 10, 60, 30, 0.9, 0)]}
        assert alarms(point := overall(tmp_path / "set", found, images=tmp_path / "photos")) == (
            1,
            0,
            1,
            0,
        )
        assert boxes(point) == (1, 0, 0)

    def test_label_studios_hashed_names(self, tmp_path):
        paths = [str(picture(tmp_path / f"photos/{stem}.jpg")) for stem in formats.LABELS]
        labels = fpeval.load_labels(formats.label_studio(tmp_path), images=tmp_path / "photos")
        assert labels.images.paths == paths


class TestGeometry:
    def test_the_image_beside_a_stated_size(self, tmp_path):
        exif = Image.Exif()
        exif[0x0112] = 6
        picture(tmp_path / "a.jpg", (200, 100), exif=exif)
        labels = coco_labels({"a.jpg": [(1, (10, 20, 30, 60))]})
        labels["images"][0]["width"] = 200
        pred = text_run(tmp_path / "run", {"a": [(0, G, 0.9)]})
        assert boxes(overall(write(tmp_path / "result.json", labels), pred)) == (1, 0, 0)

    def test_images_that_were_shrunk_after_labelling(self, tmp_path):
        picture(tmp_path / "a.jpg", (50, 50))
        data = write(tmp_path / "l.json", coco_labels({"a.jpg": [(1, F)]}))
        assert boxes(overall(data, text_run(tmp_path / "run", {"a": [(0, F, 0.9)]}))) == (1, 0, 0)

    def test_cvats_rotation_in_coco_and_voc(self, tmp_path):
        labels = coco_labels({"a.jpg": [(1, (20, 45, 80, 55))]}, [(1, "smoke")])
        labels["annotations"][0] |= {"segmentation": [], "attributes": {"rotation": 90.0}}
        voc = write(
            tmp_path / "a.xml",
            "<annotation><object><name>smoke</name><bndbox><xmin>20</xmin><ymin>45</ymin><xmax>80</xmax><ymax>55</ymax></bndbox>"
            "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes></object></annotation>",
        )
        for data in (write(tmp_path / "l.json", labels), voc):
            assert boxes(overall(data, {"a.jpg": [(45, 20, 55, 80, 0.9, 0)]})) == (1, 0, 0)

    def test_a_box_has_one_size_on_any_image(self, tmp_path):
        data = yolo_dataset(tmp_path / "set", {"a": [(0, G)], "b": []})
        pred = text_run(tmp_path / "run", {"a": [(0, F, 0.9)], "b": [(0, F, 0.9)]})
        sizes = fpeval.evaluate(data, pred).at(0.25).causes()["by_size"]
        assert '"fp": 2' in json.dumps(sizes)


class TestFormats:
    @pytest.mark.parametrize(
        ("name", "file", "text"),
        [
            (
                "CreateML",
                "_annotations.createml.json",
                '[{"image": "a.jpg", "annotations": [{"label": "x", "coordinates": {"x": 1}}]}]',
            ),
            ("Darknet", "result.json", '[{"frame_id": 1, "filename": "a.jpg", "objects": []}]'),
            (
                "DOTA",
                "labelTxt/a.txt",
                "imagesource:GoogleEarth\ngsd:0.1\n1 1 9 1 9 9 1 9 plane 0\n",
            ),
            (
                "KITTI",
                "label_2/a.txt",
                "Car 0.00 0 -1.58 587.01 173.33 614.12 200.12 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59\n",
            ),
            ("KITTI", "labels/a.txt", "Car 0.00 0 0 587 173 614 200 0 0 0 0 0 0 0\n"),
            ("MOT", "gt/gt.txt", "1,1,912,484,97,109,1,1,0.8\n"),
            (
                "PredictionString",
                "submission.csv",
                "image_id,PredictionString\na,0.9 10 10 20 20\n",
            ),
        ],
    )
    def test_those_that_are_not_read_are_named(self, tmp_path, name, file, text):
        picture(tmp_path / "set/images/a.jpg")
        path = write(tmp_path / "set" / file, text)
        for data, pred in ((tmp_path / "set", {}), (path, {}), (formats.coco(tmp_path), path)):
            with refused(f"{name}.* not read") as error:
                overall(data, pred)
            assert "all_negative" not in str(error.value)

    def test_unknown_annotations_are_not_called_negatives(self, tmp_path):
        picture(tmp_path / "a.jpg")
        write(tmp_path / "a.json", {"regions": []})
        with refused("may label it") as error:
            overall(tmp_path, {})
        assert "all_negative" not in str(error.value)

    def test_an_image_that_megadetector_failed_on(self, tmp_path):
        output = json.loads(formats.megadetector(tmp_path).read_text())
        output["images"][1] = {"file": "b.jpg", "failure": "Failure image access"}
        data, pred = formats.coco(tmp_path), write(tmp_path / "md.json", output)
        with refused("b.jpg cannot be read"):
            overall(data, pred)
        assert sum(alarms(overall(data, pred, skip_unreadable=True))) == 2

    def test_labelmes_shapes(self, tmp_path):
        shapes = [
            {"label": "x", "points": [[50, 50], [53, 54]], "shape_type": "circle"},
            {"label": "x", "points": [[1, 1], [5, 1], [5, 5]], "group_id": 1},
            {"label": "x", "points": [[7, 7], [9, 7], [9, 9]], "group_id": 1},
            {"label": "eye", "points": [[2, 2]], "group_id": 1, "shape_type": "point"},
        ]
        labels = fpeval.load_labels(
            write(tmp_path / "a.json", {"shapes": shapes, "imagePath": "..\\a.jpg"})
        )
        np.testing.assert_allclose(labels.labels.ltwh, [[45, 45, 10, 10], [1, 1, 8, 8]])

    def test_named_rows_in_pixels(self, tmp_path):
        write(tmp_path / "labels/a.txt", "hard hat 10 10 30 30\n")
        with refused("box_format="):
            fpeval.load_labels(tmp_path)
        labels = fpeval.load_labels(tmp_path, box_format="xyxy")
        assert (labels.names, labels.labels.ltwh.tolist()) == (["hard hat"], [[10, 10, 20, 20]])

    def test_a_long_first_label_studio_task(self, tmp_path):
        regions = [formats.studio_region("smoke", G) | {"score": 0.5}] * 600
        tasks = [{"id": 1, "annotations": [{"result": regions}], "data": {"image": "a.jpg"}}]
        assert len(fpeval.load_labels(write(tmp_path / "tasks.json", tasks)).labels) == 600

    def test_json_min_tasks_with_no_annotation_or_several(self, tmp_path):
        first, empty, _ = json.loads(formats.label_studio_min(tmp_path).read_text())
        newer = first | {"label": first["label"][:1], "annotation_id": 9, "updated_at": "2026"}
        undone = {"image": "c.jpg", "id": 7, "annotator": "", "annotation_id": None}
        point = overall(write(tmp_path / "t.json", [newer, first, empty, undone]), {})
        assert (boxes(point), sum(alarms(point))) == ((0, 0, 1), 2)
