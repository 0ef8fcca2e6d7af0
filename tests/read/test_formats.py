import contextlib
import json
import random
import re
import shutil

import formats
import numpy as np
import pytest
from formats import EXPECTED, NAMES
from scenes import (
    F,
    G,
    alarms,
    boxes,
    coco_labels,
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
from fpeval.read.documents import read_text
from fpeval.read.formats import FORMATS
from fpeval.read.predictions import results_json


def counts(data, pred, **options):
    document = (
        fpeval.evaluate(data, pred, **{"pred_names": NAMES, "image_size": (100, 100)} | options)
        .at()
        .to_dict()
    )
    assert document["counts"]["images"] == 3
    return {name.lower(): boxes(point) for name, point in document["classes"].items()}


def label_boxes(data, **options):
    labels = inside(fpeval.evaluate(data, {}, **options)).dataset.labels
    return labels.ltwh.round(6).tolist()


@pytest.mark.parametrize("pred", formats.PREDICTION_FORMATS)
@pytest.mark.parametrize("data", formats.LABEL_FORMATS)
def test_every_pair_of_formats_agrees_and_nothing_is_written(tmp_path, data, pred):
    root = tmp_path / 'it\'s [a] dé jà "vu"'
    paths = data(root / "data"), pred(root / "pred")
    before = {path: path.stat().st_mtime_ns for path in root.rglob("*")}
    assert counts(*paths) == EXPECTED
    assert before == {path: path.stat().st_mtime_ns for path in root.rglob("*")}


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: ("\n" + text.replace("\n", " \n\n") + "\n").encode(),
    ],
    ids=["BOM", "CRLF", "UTF-16", "blank lines"],
)
@pytest.mark.parametrize(
    "make",
    [f for f in formats.LABEL_FORMATS + formats.PREDICTION_FORMATS if f is not formats.parquet],
)
def test_any_text_file_as_editors_save_it(tmp_path, make, resave):
    path = make(tmp_path / "own")
    for file in (tmp_path / "own").rglob("*.*"):
        if file.suffix != ".jpg":
            file.write_bytes(resave(file.read_text()))
    pair = (
        (path, formats.csv(tmp_path))
        if make in formats.LABEL_FORMATS
        else (formats.coco(tmp_path), path)
    )
    assert counts(*pair) == EXPECTED


@pytest.mark.parametrize(
    "retype",
    [
        pytest.param(
            lambda t: re.sub(r"(\d)\.(\d)", r"\1,\2", t.replace(",", ";")), id="decimal commas"
        ),
        pytest.param(lambda t: re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', t), id="quoted decimal commas"),
        pytest.param(lambda t: "Run 7, night shift\n\n" + t, id="title"),
        pytest.param(lambda t: "sep=;\n" + t.replace(",", ";"), id="Excel's sep line"),
        pytest.param(
            lambda t: (
                t.replace(",", " , ").replace("confidence", "Confidence").replace("x1", "X1 (px)")
            ),
            id="spaces",
        ),
        pytest.param(
            lambda t: t.replace("smoke", " Smoke", 1).replace("fire", "FIRE"), id="letter case"
        ),
        pytest.param(
            lambda t: t + ",,,,,,\n" + t.partition("\n")[0], id="empty row, repeated header"
        ),
        pytest.param(lambda t: t.replace("007.jpg", "7"), id="lost zeros"),
        pytest.param(lambda t: t.replace("\na.jpg", "\nD:\\shots\\a.jpg"), id="Windows path"),
        pytest.param(
            lambda t: t.replace("0.9\n", "90%\n").replace("0.8\n", "tensor(0.8)\n"),
            id="dressed scores",
        ),
        pytest.param(
            lambda t: "\n".join(f"{n or ''},{line}," for n, line in enumerate(t.splitlines())),
            id="index column",
        ),
        pytest.param(lambda t: t + "b.jpg\n", id="a row for an empty image"),
    ],
)
def test_tables_as_people_type_them(tmp_path, retype):
    pred = formats.csv(tmp_path)
    assert counts(formats.coco(tmp_path), write(pred, retype(pred.read_text()))) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,class,x,y,w,h,score\na.jpg,smoke,20,20,20,20,0.9", "box_format="),
        ("image,class,x1,y1,x2,score\na.jpg,smoke,1,1,2,0.9", "incomplete"),
        ("image,class,x1,y1,x2,y2\na.jpg,smoke,1,1,5,5", "no score column"),
        (
            "image,class,x1,y1,x2,y2,score\na.jpg,smoke,1,1,5,5,99.7",
            "line 2: the score 99.7 is outside",
        ),
        ("image,class,x1,y1,x2,y2,score\n\na.jpg,smoke,1,1,5,5,", "line 3: the score is missing"),
        ("image,class,x1,y1,x2,y2,score\na.jpg,smoke,9,1,5,5,0.9", "line 2: .*negative width"),
        (
            "image;class;x1;y1;x2;y2;score\na.jpg;smoke;1;1;1,234;5;0.9",
            "line 2: .*decimal or a thousands",
        ),
        ("image,class,x1,y1,x2,y2,score\na.jpg,smoke,1,1,5,5,0,9", "line 2: 8 cells"),
        ("image,class,x1,y1,x2,y2,score\n,smoke,1,1,5,5,0.9", "line 2: the row has no image"),
        ("", "the file is empty"),
        ("epoch,time,train/box_loss\n1,2,3", "training log"),
    ],
)
def test_tables_that_cannot_be_read_say_why(tmp_path, text, message):
    with refused(message):
        overall(formats.coco(tmp_path), write(tmp_path / "p.csv", text))


@pytest.mark.parametrize(("box_format", "tp"), [("cxcywh", 1), ("xywh", 0)])
def test_box_format_settles_x_and_y(tmp_path, box_format, tp):
    pred = write(tmp_path / "p.csv", "image,class,x,y,w,h,score\na.jpg,smoke,20,20,20,20,0.9")
    assert overall(formats.coco(tmp_path), pred, box_format=box_format)["boxes"]["tp"] == tp


def test_the_odd_inverted_box_from_a_model_is_a_false_positive(tmp_path):
    rows = [(0, (30, 30, 10, 10), 0.9)] + [(0, F, n / 1000) for n in range(1, 30)]
    assert boxes(
        overall(yolo_dataset(tmp_path, {"a": [(0, G)]}), text_run(tmp_path / "run", {"a": rows}))
    ) == (0, 1, 1)


class TestYoloLabels:
    @pytest.mark.parametrize(
        "row",
        [
            "0 0.2 0.2 0.2 0.2", "0.0\t0.2  0.2 2e-1 0.2 ", "0,0.2,0.2,0.2,0.2", "0 0,2 0,2 0,2 0,2",
            "# drawn twice\n0 0.2 0.2 0.2 0.2\n0 0.20 0.2 0.2 0.2", "0 0.1 0.1 0.3 0.15 0.2 0.3",
        ],
    )  # fmt: skip
    def test_rows_that_mean_one_box(self, tmp_path, row):
        data = yolo_dataset(tmp_path, {"a": []})
        write(tmp_path / "labels/val/a.txt", row + "\n1 0.7 0.7 0.2 0.2")
        assert label_boxes(data) == [[0.1, 0.1, 0.2, 0.2], [0.6, 0.6, 0.2, 0.2]]

    @pytest.mark.parametrize(
        ("row", "message"),
        [
            ("0 0.2 0.2 0.2", "found 4 values"), ("0 0.2 0.2 0.2 0.2 0.9", "predictions"), ("2 0.2 0.2 0.2 0.2", "class 2"),
            ("0 20 20 20 20", "fractions"), ("0 nan 0.2 0.2 0.2", "finite"), ("0 0.2 x 0.2 0.2", "'x' is not a number"),
            ("smoke 0.2 0.2 0.2 0.2", "class number"), ("0.5 0.2 0.2 0.2 0.2", "whole number"),
        ],
    )  # fmt: skip
    def test_a_bad_row_is_named_and_never_drops_its_image(self, tmp_path, row, message):
        data = yolo_dataset(tmp_path, {"a": [(0, G)], "b": []})
        write(tmp_path / "labels/val/b.txt", f"0 0.2 0.2 0.2 0.2\n\n{row}")
        with refused(f"b.txt, line 3: .*{message}"):
            overall(data, {})

    def test_pose_rows_give_their_box(self, tmp_path):
        data = yolo_dataset(tmp_path / "data", {name: [] for name in "abc"})
        keypoints = "0.12 0.12 1 0.28 0.15 1 0.2 0.29 1"
        for name in "abc":
            write(tmp_path / f"data/labels/val/{name}.txt", f"0 0.2 0.2 0.2 0.2 {keypoints}")
            write(tmp_path / f"run/{name}.txt", f"0 0.2 0.2 0.2 0.2 {keypoints} 0.9")
        with refused(r"kpt_shape=\(3, 3\)"):
            overall(data, tmp_path / "run")
        write(data, data.read_text() + "kpt_shape: [3, 3]")
        assert boxes(overall(data, tmp_path / "run")) == (3, 0, 0)


class TestDatasetLayouts:
    @pytest.mark.parametrize(
        "entries",
        [
            "val: images/val", "validation: ./images/val/", "val: ../images/val", "val: [images/val]", "val: list.txt",
            "val: images\\val", "path: /home/ann/smoke\nval: images/val", "val: C:\\Users\\ann\\smoke\\images\\val",
            "path: ../datasets/smoke\nval: images/val", "val: smoke-3/images/val", "train: &all images/val\nval: *all",
            "val: images/val\ntest:\ndownload: |\n  raise SystemExit",
        ],
    )  # fmt: skip
    def test_each_form_of_split(self, tmp_path, entries):
        data = formats.yolo(tmp_path / "data")
        write(
            data.with_name("list.txt"),
            "./images/val/a.jpg\nimages/val/b.jpg\n/old/images/val/007.jpg\n./images/val/a.jpg",
        )
        assert (
            counts(write(data, f"{entries}\nnames: {{1: fire, 0: smoke}}"), formats.csv(tmp_path))
            == EXPECTED
        )

    @pytest.mark.parametrize("folder", ["", "images", "images/val", "labels/val"])
    def test_a_bare_folder(self, tmp_path, folder):
        formats.yolo(tmp_path / "data").unlink()
        assert counts(tmp_path / "data" / folder, formats.text(tmp_path / "run")) == EXPECTED

    def test_roboflows_own_folder_comes_before_a_neighbours(self, tmp_path):
        formats.yolo(tmp_path / "plain")
        for kind in ("images", "labels"):
            shutil.copytree(tmp_path / f"plain/{kind}/val", tmp_path / f"export/valid/{kind}")
        picture(tmp_path / "valid/images/other.jpg")
        write(
            tmp_path / "export/data.yaml",
            "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: [smoke, fire]",
        )
        assert counts(tmp_path / "export", formats.csv(tmp_path)) == EXPECTED

    def test_labels_beside_images_with_classes_txt(self, tmp_path):
        folder = formats.darknet(tmp_path / "data") / "obj_train_data"
        (tmp_path / "data/obj.names").rename(folder / "classes.txt")
        assert counts(folder, formats.csv(tmp_path)) == EXPECTED

    def test_names_that_yaml_would_turn_into_other_things(self, tmp_path):
        data = write(formats.yolo(tmp_path), "val: images/val\nnames: [no, on, 010]")
        pred = {"a": [(*G, 0.9, 0)]}
        result = fpeval.evaluate(data, pred, pred_names=["False", "True"])
        assert (result.names, boxes(result.at().point("no"))) == (["no", "on", "010"], (1, 0, 1))

    def test_a_missing_split_is_never_replaced_by_another_folder(self, tmp_path):
        data = write(formats.yolo(tmp_path), "val: test/images\nnames: [smoke, fire]")
        with refused("cannot find 'test/images'"):
            overall(data, {})


class TestTextPredictions:
    def read(self, tmp_path, text, **options):
        data = yolo_dataset(tmp_path / "data", {"a": [(0, G)]})
        result = fpeval.evaluate(
            data, write(tmp_path / "run/labels/a.txt", text).parents[1], **options
        )
        return inside(result).detections.score.tolist(), boxes(result.at(0).point())

    @pytest.mark.parametrize(
        ("text", "options"),
        [
            ("0 0.2 0.2 0.2 0.2 0.5", {}),
            ("0 0.2 0.2 0.2 0.2 5e-01 17", {}),
            ("0 0.1 0.1 0.3 0.1 0.3 0.3 0.1 0.3 0.5", {}),
            ("0 0.1 0.1 0.3 0.1 0.3 0.3 0.1 0.3 0.5 4", {}),
            ("0 0.5 0.2 0.2 0.2 0.2", {"score_column": 2}),
            ("smoke 0.5 10 10 30 30 ", {"score_column": 2, "box_format": "xyxy"}),
        ],
    )
    def test_layouts(self, tmp_path, text, options):
        assert self.read(tmp_path, text, **options) == ([0.5], (1, 0, 0))

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ("0 0.2 0.2 0.2 0.2", "save_conf=True"),
            ("0 0.1 0.1 0.3 0.1 0.3 0.3", "no score"),
            ("0 0.2 0.2 0.2 0.2 1\n0 0.2 0.2 0.2 0.2 2", "track ids"),
            ("0 0.2 0.2 0.2 0.2 1", "track ids"),
            ("0 0.99 0.5 0.5 0.2 0.2", "score_column=2"),
            ("0 0.9 10 10 30 30", "box_format="),
        ],
    )
    def test_refusals(self, tmp_path, text, message):
        with refused(message):
            self.read(tmp_path, text)

    def test_a_folder_that_was_predicted_into_twice(self, tmp_path):
        pred = text_run(tmp_path / "run", {stem: rows * 2 for stem, rows in formats.FOUND.items()})
        with refused("every row is there 2 times"):
            overall(formats.yolo(tmp_path / "data"), pred)

    def test_a_run_that_saved_nothing_gets_the_command(self, tmp_path):
        picture(tmp_path / "runs/detect/predict/a.jpg")
        with refused("yolo predict .* save_txt=True save_conf=True"):
            overall(formats.yolo(tmp_path / "data"), tmp_path / "runs/detect/predict")

    def test_val_output_is_pointed_out(self, tmp_path):
        data = yolo_dataset(tmp_path / "data", {"a": [(0, G)]})
        for name, rows in (("one", [(0, G, 0.7)]), ("two", [(0, G, 0.7), (1, G, 0.4)])):
            result = fpeval.evaluate(data, text_run(tmp_path / name, {"a": rows}))
            assert (
                result.at().point("fire")["boxes"]["fp"]
                == ("val_output" in notes_of(result))
                == len(rows) - 1
            )


class TestJson:
    @pytest.mark.parametrize("extra", [{}, {"note": "a},{b"}, {"parts": [{"a": 1}, {"b": 2}]}])
    def test_reading_in_pieces_equals_reading_whole(self, tmp_path, monkeypatch, extra):
        rows = [result_row(1 + n % 2, 1, (n, 0, n + 1.5, 7), n / 5000) | extra for n in range(5000)]
        data = write(tmp_path / "l.json", coco_labels({"a.jpg": [], "b.jpg": []}))
        monkeypatch.setattr(results_json, "PIECE_BYTES", 1500)
        found = inside(
            fpeval.evaluate(data, write(tmp_path / "p.json", json.dumps(rows, indent=1)))
        ).detections
        rows.sort(key=lambda row: row["image_id"])
        assert found.ltwh.tolist() == [row["bbox"] for row in rows]
        assert found.score.tolist() == [np.float32(row["score"]) for row in rows]
        del rows[4321]["score"]
        with refused(r"`score` - at `\$\[4321\]`"):
            fpeval.evaluate(data, write(tmp_path / "p.json", rows))

    def test_annotation_id_0_string_ids_and_ignore(self, tmp_path):
        labels = coco_labels({"a.jpg": [(1, G), (1, (50, 50, 99, 99))]})
        labels["annotations"][1] |= {"ignore": 1, "image_id": "1"}
        pred = write(tmp_path / "p.json", [result_row("1", 1, G, 0.9), result_row(1, "1", F, 0.9)])
        point = overall(write(tmp_path / "l.json", labels), pred)
        assert (boxes(point), point["boxes"]["ignored"]) == ((1, 0, 0), 1)

    @pytest.mark.parametrize("bbox", [[1], [1, 2, 3], [1, 2, 3, 4, 5]])
    def test_a_bbox_of_another_length(self, tmp_path, bbox):
        labels, rows = coco_labels({"a.jpg": [(1, G)] * 2}), [result_row(1, 1, G, 0.9)] * 2
        data, pred = write(tmp_path / "l.json", labels), write(tmp_path / "p.json", rows)
        labels["annotations"][1]["bbox"], rows[1] = bbox, rows[1] | {"bbox": bbox}
        with refused(r"annotations\[1\]: `bbox` must have four numbers"):
            fpeval.evaluate(write(tmp_path / "bad.json", labels), pred)
        with refused(r"length 4.* at `\$\[1\].bbox`"):
            fpeval.evaluate(data, write(tmp_path / "bad.json", rows))

    def test_the_shortest_rows_fit_the_room_that_is_kept_for_them(self, tmp_path, monkeypatch):
        monkeypatch.setattr(results_json, "PIECE_BYTES", 1500)
        text = "[" + ",".join(['{"image_id":1,"category_id":1,"score":0}'] * 5000) + "]"
        with refused("detection 1: the box is missing"):
            fpeval.load_predictions(write(tmp_path / "p.json", text))

    def test_oriented_results_have_no_bbox(self, tmp_path):
        row = {
            "image_id": "a",
            "file_name": "a.jpg",
            "category_id": 1,
            "score": 0.9,
            "poly": [20, 10, 30, 20, 20, 30, 10, 20],
        }
        assert boxes(
            overall(yolo_dataset(tmp_path, {"a": [(0, G)]}), write(tmp_path / "p.json", [row]))
        ) == (1, 0, 0)

    def test_images_with_no_categories_are_negatives(self, tmp_path):
        data = write(tmp_path / "l.json", coco_labels({"a.jpg": []}, []))
        assert alarms(overall(data, {"a.jpg": [(*G, 0.9, 0)]})) == (0, 1, 0, 0)

    def test_swapped_arguments(self, tmp_path):
        with refused("DATA comes first"):
            overall(formats.results_json(tmp_path), formats.coco(tmp_path))


class TestLabellingTools:
    def test_voc_difficult_absorbs_by_iou_and_parts_are_not_objects(self, tmp_path):
        box = "<bndbox><ymax>60</ymax><xmin>0</xmin><ymin>0</ymin><xmax>60</xmax></bndbox>"
        part = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>"
        write(
            tmp_path / "Annotations/a.xml",
            f"<annotation><object>{part}<name>smoke</name><difficult>1</difficult>{box}</object></annotation>",
        )
        for name in "ab":
            picture(tmp_path / f"JPEGImages/{name}.jpg")
        point = overall(
            tmp_path, {"a": [(0, 0, 60, 60, 0.9, 0), (0, 0, 60, 50, 0.8, 0), (*G, 0.7, 0)]}
        )
        assert (boxes(point), point["boxes"]["ignored"], alarms(point)) == (
            (0, 1, 0),
            2,
            (0, 0, 1, 0),
        )

    def test_cvat_shapes(self, tmp_path):
        shapes = (
            '<box label="a" xtl="40" ytl="45" xbr="60" ybr="55" rotation="90"/><box label="a" outside="1"/>'
            '<polygon label="a" points="1,2;9,2;5,8"/><ellipse label="a" cx="50" cy="50" rx="10" ry="5"/>'
            '<mask label="a" left="3" top="4" width="2" height="2" rle="1, 3"/><tag label="a"/>'
        )
        data = write(
            tmp_path / "a.xml",
            f'<annotations><image name="x.jpg" width="99" height="99">{shapes}</image></annotations>',
        )
        assert label_boxes(data, match="mask") == [
            [45, 40, 10, 20],
            [1, 2, 8, 6],
            [40, 45, 20, 10],
            [3, 4, 2, 2],
        ]
        with refused("CVAT for video"):
            label_boxes(write(data, "<annotations><track/></annotations>"))

    def test_label_studio_tasks(self, tmp_path):
        turned = formats.studio_region("a", (50, 20, 60, 40), rotation=90) | {"original_width": 200}
        other = {"result": [formats.studio_region("a", F)]}
        tasks = [
            {
                "data": {"img": "/data/local-files/?d=shots/x%20y.jpg"},
                "annotations": [
                    other | {"was_cancelled": True},
                    {"result": [turned], "ground_truth": True},
                    other,
                ],
                "predictions": [other],
            },
            {"data": {"img": "unseen.jpg"}, "annotations": []},
            {"data": {"img": "clean.jpg"}, "annotations": [{"result": []}]},
        ]
        data = write(tmp_path / "tasks.json", tasks)
        assert label_boxes(data) == [[0.4, 0.2, 0.1, 0.2]]
        assert alarms(
            overall(data, {"x y.jpg": [(80, 20, 100, 40, 0.9, 0)], "unseen.jpg": [(*G, 0.9, 0)]})
        ) == (1, 0, 1, 0)

    def test_a_table_of_boxes_takes_its_empty_images_from_the_folder(self, tmp_path):
        data = formats.label_csv(tmp_path)
        write(data, data.read_text().replace("b.jpg,,,,,\n", ""))
        for stem in formats.LABELS:
            picture(tmp_path / f"images/{stem}.jpg")
        assert counts(data, formats.csv(tmp_path)) == EXPECTED


def test_a_footer_is_no_negative_image(tmp_path):
    data = formats.label_csv(tmp_path)
    with refused("line 6: this is not an image's file name"):
        overall(write(data, data.read_text() + "Exported on Monday\n"), {})


class TestWithoutBoxes:
    SCORES = "id,class,score\na,smoke,0.2\na,smoke,0.9\nb,smoke,0.1\nc,smoke,0.6\nc,smoke,0.7\n"

    def truths(self, root):
        for name in ("smoke/a", "smoke/b", "no_smoke/c", "empty/d"):
            picture(root / f"folders/{name}.jpg")
        trap = coco_labels(
            {"a.jpg": [(1, G)], "b.jpg": [(1, G)], "c.jpg": [(0, G)], "d.jpg": [(0, G)]},
            [(0, "empty"), (1, "smoke")],
        )
        boxed = write(
            root / "boxed.json",
            trap | {"annotations": trap["annotations"][:2], "categories": trap["categories"][1:]},
        )
        for annotation in trap["annotations"]:
            del annotation["bbox"]
        table = write(
            root / "truth.csv", "image,class\na.jpg,smoke\nb.jpg,smoke\nc.jpg,\nd.jpg,none"
        )
        return root / "folders", table, write(root / "trap.json", trap), boxed

    def test_every_kind_of_truth_gives_the_image_level_figures(self, tmp_path):
        for truth in self.truths(tmp_path):
            document = (
                fpeval.evaluate(truth, write(tmp_path / "scores.csv", self.SCORES)).at().to_dict()
            )
            point = document["classes"]["smoke"]
            assert (alarms(point), point["summary"]["roc_auc"], point["summary"]["ap"]) == (
                (1, 1, 1, 1),
                0.75,
                None,
            )
            assert "boxes" not in point

    def test_budgets_comparisons_and_reports(self, tmp_path, run):
        truth, scores = self.truths(tmp_path)[0], write(tmp_path / "scores.csv", self.SCORES)
        chosen = run(
            "sweep",
            truth,
            scores,
            "--max-fpr",
            0,
            "--empirical",
            "--json",
            "--out",
            tmp_path / "out",
        )
        assert alarms(chosen.json["overall"]) == (1, 0, 2, 1)
        boxed = text_run(tmp_path / "run", {"a": [(0, G, 0.9), (0, F, 0.1)], "b": [(0, F, 0.8)]})
        compared = run(
            "compare", truth, scores, boxed, "--same-conf", "--json", "--out", tmp_path / "out"
        ).json
        assert {row["metric"]: row["delta"] for row in compared["differences"]} == {
            "recall": 0.5,
            "fpr": -0.5,
        }
        assert "1 of 2" in run("sweep", truth, scores).out
        assert run("evaluate", truth, scores, "--max-fppi", 1).status == 2


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_accents_in_any_encoding_that_excel_writes(tmp_path, encoding):
    data = write(tmp_path / "l.json", coco_labels({"Straße €.jpg": [(1, G)]}, [(1, "fumée")]))
    text = "image;class;x1;y1;x2;y2;score;Größe, in m\nStraße €.jpg;fumée;10;10;30;30;0,9;1"
    assert boxes(overall(data, write(tmp_path / "p.csv", text.encode(encoding)))) == (1, 0, 0)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_no_text_is_too_short_or_too_odd_to_be_read_as_written(tmp_path, encoding):
    rng, letters = random.Random(0), "a, 1\n\x01é€ßü©" + "\u200b火😀\xa0" * (encoding != "cp1252")
    for length in [0, 1, 2, 3, 10, 300] * 40:
        text = "".join(rng.choices(rng.sample(letters, rng.randint(1, 5)), k=length))
        # In Windows-1252, a few pairs of symbols have the bytes of one letter of UTF-8.
        data = text.encode(encoding)
        if encoding != "cp1252" or data.decode(errors="ignore").encode() != data:
            assert read_text(write(tmp_path / "any.txt", data)) == text


class TestNamedFormats:
    def test_files_whose_names_do_not_tell(self, tmp_path):
        data = formats.coco(tmp_path).rename(tmp_path / "labels.dat")
        pred = formats.csv(tmp_path).rename(tmp_path / "found.out")
        with refused("found.out: its format is not one that is recognised.*`pred_format=`"):
            counts(data, pred, format="coco")
        assert counts(data, pred, format="coco", pred_format="table") == EXPECTED
        with refused("`format=` must be ndjson or labelme or"):
            counts(data, pred, format="excel", pred_format="table")

    def test_a_folder_that_holds_two_formats(self, tmp_path):
        data, pred = formats.yolo(tmp_path / "data").parent, formats.text(tmp_path / "run")
        write(
            data / "images/val/labels.json", coco_labels({"a.jpg": [], "b.jpg": [], "007.jpg": []})
        )
        write(pred / "predictions.json", [])
        assert counts(data, pred, pred_format="yolo") == EXPECTED
        assert counts(data, pred, pred_format="yolo", format="coco") == {
            "smoke": (0, 3, 0),
            "fire": (0, 1, 0),
        }
        assert counts(data, pred) == {"smoke": (0, 0, 2), "fire": (0, 0, 1)}

    @pytest.mark.parametrize("entry", FORMATS, ids=lambda entry: f"{entry.keyword}={entry.name}")
    def test_the_wrong_name_gives_the_right_figures_or_a_clear_error(self, tmp_path, entry):
        makers = formats.LABEL_FORMATS if entry.keyword == "format" else formats.PREDICTION_FORMATS
        for make in makers:
            own = make(tmp_path / make.__name__)
            pair = (
                (own, formats.csv(tmp_path))
                if entry.keyword == "format"
                else (formats.coco(tmp_path), own)
            )
            with contextlib.suppress(fpeval.InputError):
                assert counts(*pair, **{entry.keyword: entry.name}) == EXPECTED
