"""Checks on public data sets and real models' output, in the folder that FPEVAL_REAL_DATA names.

The expected figures are pycocotools' or the sources' own published ones.
"""

from dataclasses import replace

import numpy as np
import pytest
from scenes import alarms, boxes, inside, write

import fpeval
from fpeval.core.tables import DIFFICULT, new_rows


def test_faster_rcnn_on_coco(real):
    folder = real / "coco200-fasterrcnn/derived"
    document = (
        fpeval.evaluate(folder / "instances.json", folder / "fasterrcnn_results.json")
        .at(0.25)
        .to_dict()
    )
    person, car = document["classes"]["person"], document["classes"]["car"]
    assert (boxes(person), alarms(person)) == ((306, 221, 62), (94, 10, 96, 0))
    assert (boxes(car), alarms(car)) == ((43, 73, 18), (14, 11, 175, 0))
    assert (boxes(document["overall"]), round(document["overall"]["summary"]["ap"], 4)) == (
        (885, 1300, 329),
        0.6088,
    )


@pytest.mark.parametrize(
    ("kind", "match", "published"),
    [("bbox", "box", (0.505, 0.697)), ("segm", "mask", (0.320, 0.562))],
)
def test_cocos_published_ap(real, kind, match, published):
    folder = real / "cocoapi-fakebbox100"
    files = (
        folder / "instances_val2014_100.json",
        folder / f"instances_val2014_fake{kind}100_results.json",
    )
    summary = fpeval.evaluate(*files, map=True, match=match).summary()
    assert (round(summary["map"], 3), round(summary["ap"], 3)) == published


def test_blood_cells_from_text(real):
    point = (
        fpeval.evaluate(real / "bccd/data.yaml", real / "bccd-runs/v2/predict-test", split="test")
        .at()
        .point("Platelets")
    )
    assert (boxes(point), alarms(point)) == ((64, 32, 5), (37, 10, 23, 2))


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_weights_give_the_counts_of_their_saved_text(real, version):
    results = [
        fpeval.evaluate(
            real / "bccd/data.yaml", real / "bccd-runs" / version / pred, split="test", head=head
        )
        for pred, head in (("best.pt", "nms"), ("predict-test", None))
    ]
    for conf in (0.05, 0.25, 0.5):
        for name in results[0].names:
            from_weights, from_text = (result.at(conf).point(name) for result in results)
            assert (boxes(from_weights), alarms(from_weights)) == (
                boxes(from_text),
                alarms(from_text),
            )


def test_ids_from_0(real):
    reading = fpeval.evaluate(
        real / "ultra-catdog-2023/data.yaml", real / "ultra-catdog-2023/runs/detect/val"
    ).at()
    assert [boxes(reading.point(name)) for name in ("cat", "dog")] == [(13, 10, 4), (20, 9, 5)]


def test_ids_from_1_on_the_test_split(real):
    files = real / "ultra-ewaste-2025/data.yaml", real / "ultra-ewaste-2025/runs/detect/val28"
    assert round(fpeval.evaluate(*files, split="test").summary()["ap"], 4) == 0.6444
    with pytest.raises(fpeval.InputError, match="split='test'"):
        fpeval.evaluate(*files)


@pytest.mark.parametrize(
    ("data", "preds", "options", "verdict"),
    [
        ("bccd/data.yaml", ["bccd-runs/v1/predict-val", "bccd-runs/v2/predict-val"], {}, "better"),
        (
            "coco-person-two-detectors/instances.json",
            [f"coco-person-two-detectors/{n}_results.json" for n in ("fasterrcnn", "yolov3")],
            {},
            "worse",
        ),
        (
            "ultra-ewaste-2025/data.yaml",
            [f"ultra-ewaste-2025/runs/detect/val{n}" for n in (28, 33)],
            {"split": "test", "drop_unknown": True},
            "better",
        ),
    ],
)
def test_real_pairs(real, data, preds, options, verdict):
    comparison = fpeval.compare(real / data, *(real / pred for pred in preds), **options)
    overall = {
        row["metric"]: row["verdict"]
        for row in comparison.differences()
        if row["class"] == "overall"
    }
    assert (overall["recall"], overall["ap"]) == (verdict, verdict)
    at_a_budget = fpeval.compare(
        real / data, *(real / pred for pred in preds), max_fppi=1, **options
    )
    assert at_a_budget.passed == (verdict == "better")


def test_what_ships_for_the_blood_cells(real, run):
    sweep = "sweep", real / "bccd", real / "bccd-runs/v2/predict-val", "--max-fppi", 1
    assert "starves 'Platelets' (0 of 83 found, against 76 at its own conf)" in run(*sweep).out
    assert (
        "Conf 0.61 finds the same 87 objects of 'WBC' here with 1 false positive, not 29."
        in run(*sweep, "--class", "WBC").out
    )


def test_eighty_classes_ship_within_one_budget(real):
    folder = real / "coco200-fasterrcnn/derived"
    result = fpeval.evaluate(folder / "instances.json", folder / "fasterrcnn_results.json")
    assert result.at(result.choose(max_fppi=0.5).thresholds).points[None].boxes.fppi < 0.5


def test_white_cells_are_found_alike_with_fewer_false_boxes(real, run):
    runs = [real / f"bccd-runs/{version}/predict-val" for version in ("v1", "v2")]
    gate = "--class", "WBC", "--fail-if-worse"
    better = run("compare", real / "bccd", *runs, *gate)
    assert (better.status, "v2 is better than v1 for 'WBC'" in better.out) == (0, True)
    assert (
        "Conf 0.25 stays for 'WBC': v2 finds 87 of 87 with 5 false boxes; v1 87 of 87 with 65"
        in better.out
    )
    assert "0.002" not in better.out
    assert run("compare", real / "bccd", *runs[::-1], *gate).status == 1
    for order in (runs, runs[::-1]):
        outcome = run("compare", real / "bccd", *order, "--max-fpr", 0.05, "--fail-if-worse")
        assert (outcome.status, "'Platelets'" in outcome.out.split("\n\n")[1].splitlines()[0]) == (
            1,
            True,
        )


def label_rows(data, sizes=None, **options):
    dataset = inside(fpeval.evaluate(data, {}, **options)).dataset
    stems = [name.rpartition("/")[2].removesuffix(".jpg") for name in dataset.images.names]
    labels = dataset.labels
    if dataset.normalised:
        labels = labels.scaled(np.array([sizes[stem] for stem in stems]))
    rows = zip(labels.image, labels.cls, labels.ltwh.round(2).tolist(), strict=True)
    return sorted((stems[image], dataset.names[cls], *box) for image, cls, box in rows), dataset


@pytest.mark.parametrize(
    "other",
    [
        "cvat_format",
        "yolo_format",
        "coco_format_v1/instances_default.json",
        "coco_format_v2",
        "openimages_format/all_bounding_boxes.csv",
    ],
)
def test_one_set_of_labels_in_each_format(real, other):
    expected, voc = label_rows(real / "padilla-formats/gts/pascalvoc_format")
    assert (len(expected), (voc.labels.kind == DIFFICULT).sum()) == (273, 38)
    sizes = {
        name.removesuffix(".jpg"): size
        for name, size in zip(voc.images.names, voc.images.sizes, strict=True)
    }
    assert label_rows(real / "padilla-formats/gts" / other, sizes)[0] == expected


def test_one_set_of_detections_in_each_format(real):
    folder = real / "padilla-formats"
    text = {"score_column": 2, "pred_names": folder / "voc.names"}
    layouts = {
        "coco_format/coco_dets.json": {},
        "rel_xywh": text,
        "abs_xywh": text | {"box_format": "xywh"},
        "abs_xyx2y2": text | {"box_format": "xyxy"},
    }
    results = [
        fpeval.evaluate(folder / "gts/cvat_format", folder / "dets" / name, **options)
        for name, options in layouts.items()
    ]
    assert {(len(inside(result).detections), boxes(result.at().point())) for result in results} == {
        (452, boxes(results[0].at().point()))
    }
    with pytest.raises(fpeval.InputError, match="score_column=2"):
        fpeval.evaluate(folder / "gts/cvat_format", folder / "dets/rel_xywh")


@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_voc_agrees_with_its_yolo_conversion(real, split):
    rows, voc = label_rows(real / "bccd/voc", split=split)
    sizes = {
        name.removesuffix(".jpg"): size
        for name, size in zip(voc.images.names, voc.images.sizes, strict=True)
    }
    # The conversion dropped boxes with no area, and we count a repeated YOLO row once.
    assert (
        sorted({row for row in rows if row[4] * row[5]})
        == label_rows(real / "bccd", sizes, split=split)[0]
    )


PAIRS = [
    *(("bccd", f"bccd-runs/{v}/predict-{s}", s) for v in ("v1", "v2") for s in ("val", "test")),
    (
        "coco200-fasterrcnn/derived/instances.json",
        "coco200-fasterrcnn/derived/fasterrcnn_results.json",
        None,
    ),
    *(
        (
            "coco-person-two-detectors/instances.json",
            f"coco-person-two-detectors/{model}_results.json",
            None,
        )
        for model in ("yolov3", "fasterrcnn")
    ),
    (
        "cocoapi-fakebbox100/instances_val2014_100.json",
        "cocoapi-fakebbox100/instances_val2014_fakebbox100_results.json",
        None,
    ),
    ("ultra-catdog-2023", "ultra-catdog-2023/runs/detect/val", "val"),
    ("ultra-ewaste-2025", "ultra-ewaste-2025/runs/detect/val28", "test"),
    ("ultra-ppe", "ultra-ppe/runs/detect/val", "val"),
]


@pytest.mark.parametrize("floor", [0, 0.25, 0.5])
@pytest.mark.parametrize(("data", "pred", "split"), PAIRS)
def test_no_check_stops_a_correct_pair(real, data, pred, split, floor):
    """As if it had been saved at `floor`, so that images with nothing above that are absent."""
    found = fpeval.load_predictions(real / pred)
    kept = found.detections.take(found.detections.score > floor)
    listed = np.bincount(kept.image, minlength=len(found.images)) > 0
    images = found.images.take(np.flatnonzero(listed))
    found = replace(found, images=images, detections=kept.renumbered("image", new_rows(listed)))
    result = fpeval.evaluate(real / data, found, split=split)
    assert inside(result.at(0.5, max_fppi=1)).decisions


def test_frames_of_four_clips_are_seen(real):
    result = fpeval.evaluate(real / "ultra-ppe", real / "ultra-ppe/runs/detect/val", classes="Mask")
    point = result.choose(max_fpr=0.05).point("Mask")
    assert (point["holds_for"], point["design_effect"]["fpr"] > 1.25) == ("same sources", True)


@pytest.mark.parametrize("head", ["nms", "nms-free"])
def test_bccd_deploys_what_was_certified_under_another_name(real, tmp_path, head):
    from ultralytics import YOLO

    weights, images = real / "bccd-runs/v2/best.pt", real / "bccd/images/val"
    model = YOLO(weights)
    names = [name.replace("RBC", "red cell") for name in model.names.values()]
    data = write(tmp_path / "data.yaml", f"val: {images}\nnames: {names}")
    choice = fpeval.evaluate(data, weights, pred_names=names, head=head).choose(
        max_fppi=1, scope="each"
    )
    thresholds = fpeval.Thresholds.load(write(tmp_path / "t.yaml", choice.thresholds.to_yaml()))
    model.predict(next(images.iterdir()), nms=False if head == "nms" else None)
    kept = thresholds.apply(model.predict(images, **thresholds.predict_arguments))
    deployed = np.bincount(np.concatenate([each.boxes.cls.int() for each in kept]))
    certified = [choice.points[name].boxes.tp + choice.points[name].boxes.fp for name in names]
    assert deployed.tolist() == certified
