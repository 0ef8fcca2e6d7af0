"""What is deployed keeps the very boxes that were certified, however it holds them."""

import subprocess
import sys

import numpy as np
import pytest
from scenes import DIGITS, ROOT, F, G, refused, write

import fpeval

RENAMED = [f"digit {n}" for n in (1, 0, *range(2, 10))]
ZONE = {"polygon": [[0, 0], [1, 0], [1, 0.5], [0, 0.4]], "camera": "gate", "class": "3"}
CASES = {
    "renamed classes": {"pred_names": RENAMED, "filters": {"min_size": {"digit 0": 30}}},
    "swapped classes": {"pred_names": [str(9 - n) for n in range(10)]},
    "the NMS head": {"head": "nms", "nms_iou": 0.4},
    "the NMS-free head": {"head": "nms-free"},
    "filters with cameras": {"filters": {"zones": [ZONE, ZONE | {"class": None, "camera": "1"}], "suppress": {"iou": 0.3}}},
    "an ONNX export": {"max_det": 20},
}  # fmt: skip


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """They are not square, so that padding matters; and lie below a folder named like a camera."""
    from PIL import Image

    root = tmp_path_factory.mktemp("site") / "gate/scenes"
    for number, source in enumerate(sorted(DIGITS.parent.glob("images/val/*"))[:18]):
        (folder := root / ["gate", "1", "yard"][number % 3]).mkdir(parents=True, exist_ok=True)
        Image.open(source).resize((128, 72)).save(folder / source.name)
    return root


@pytest.fixture(scope="module")
def dynamic_export(weights, tmp_path_factory):
    from ultralytics import YOLO

    copy = write(tmp_path_factory.mktemp("export") / "tiny.pt", weights.read_bytes())
    return YOLO(copy).export(format="onnx", imgsz=96, dynamic=True, simplify=False)


def used_before(model, image):
    """A model object that has served another job, with every setting that sticks."""
    model.predict(
        image, nms=False, augment=False, agnostic_nms=True, classes=[0], max_det=3, rect=False
    )
    return model


@pytest.mark.parametrize("case", CASES)
def test_the_deployed_counts_equal_the_certified_ones(request, weights, scenes, tmp_path, case):
    import supervision as sv
    from ultralytics import YOLO

    model = request.getfixturevalue("dynamic_export") if "ONNX" in case else weights
    result = fpeval.evaluate(scenes, model, all_negative=True, **CASES[case])
    choice = result.choose(max_fppi=0.5, scope="each", empirical=True)
    fpeval.save(choice, tmp_path)
    thresholds = fpeval.Thresholds.load(tmp_path / "thresholds.yaml")
    certified = [
        choice.points[name].boxes.fp for name in CASES[case].get("pred_names", result.names)
    ]
    assert sum(certified) > 20 and len(set(choice.confs.values())) > 2

    images = sorted(scenes.glob("*/*.jpg"))
    yolo = used_before(YOLO(model), images[0])
    results = [yolo.predict(image, **thresholds.predict_arguments)[0] for image in images]
    kept = {kind: [] for kind in ("Results", "Detections", "array", "tensor", "lists")}
    for image, one in zip(images, results, strict=True):
        # A camera as its owner might type it.
        camera = {"gate": "Gate", "1": 1}.get(image.parent.name, "yard")
        known = {"camera": camera, "image_size": (128, 72)}
        kept["Results"] += thresholds.apply(one).boxes.cls.tolist()
        kept["Detections"] += thresholds.apply(
            sv.Detections.from_ultralytics(one), **known
        ).class_id.tolist()
        kept["array"] += thresholds.apply(one.boxes.data.numpy(), names=yolo.names, **known)[
            :, 5
        ].tolist()
        kept["tensor"] += thresholds.apply(one.boxes.data, **known)[:, 5].numpy().tolist()
        kept["lists"] += [row[5] for row in thresholds.apply(one.boxes.data.tolist(), **known)]
        alarms = fpeval.Monitor(thresholds, camera=camera).update(
            one.boxes.data.numpy(), 0, image_size=(128, 72)
        )
        assert set(alarms) == set(
            choice.false_positives()["class"][
                choice.false_positives()["image"] == str(image.relative_to(scenes))
            ]
        )
    for kind, classes in kept.items():
        assert np.bincount(np.array(classes, int), minlength=10).tolist() == certified, kind

    # The file alone says how the classes were renamed.
    gate = fpeval.evaluate(scenes, model, all_negative=True, thresholds=thresholds).at()
    assert {n: p.boxes.fp for n, p in gate.points.items()} == {
        n: p.boxes.fp for n, p in choice.points.items()
    }


def test_a_dynamic_export_runs_at_the_size_that_it_was_made_for(scenes, dynamic_export, weights):
    def ran(model, **options):
        document = fpeval.evaluate(scenes, model, all_negative=True, **options).at(0.5).to_dict()
        return document["settings"]["model"]["settings"]["imgsz"], document["overall"]["boxes"][
            "fp"
        ]

    assert ran(dynamic_export) == ran(weights, imgsz=96)
    assert ran(dynamic_export, imgsz=64) == ran(weights, imgsz=64) != ran(weights, imgsz=96)


SMOKE = fpeval.Thresholds(classes={"smoke": 0.5}, filters={"zones": [{"polygon": ZONE["polygon"]}]})
ROWS = np.array([[*F, 0.6, 0], [*F, 0.4, 0], [*G, 0.9, 0], [*F, 0.3, 1]])
KNOWN = {"names": ["smoke", "fire"], "image_size": (100, 100)}


def test_each_kind_comes_back_as_it_went_in():
    import supervision as sv

    expected = ROWS[[0, 3]].tolist()
    assert [kept.tolist() for kept in SMOKE.apply([ROWS, ROWS[:0]], **KNOWN)] == [expected, []]
    assert next(SMOKE.apply(iter([ROWS]), **KNOWN)).tolist() == expected
    assert (SMOKE.apply([], **KNOWN), len(SMOKE.apply(sv.Detections.empty(), **KNOWN))) == ([], 0)
    tracked = sv.Detections(ROWS[:, :4], None, ROWS[:, 4], ROWS[:, 5].astype(int), np.arange(4))
    assert SMOKE.apply(tracked, **KNOWN).tracker_id.tolist() == [0, 3]


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (ROWS, {"names": None}, "give its `names=`"),
        (ROWS, {"image_size": None}, "`image_size="),
        (ROWS, {"names": ["fog", "fire"]}, "is for 'smoke', but the model's classes are fog, fire"),
        (ROWS, {"names": ["smoke"]}, "class 1, but the model has only smoke"),
        (np.c_[ROWS, ROWS[:, 5]], {}, r"not of shape \(4, 7\)"),
        (ROWS[None], {}, r"not of shape \(1, 4, 6\)"),
        (ROWS[:, [0, 1, 2, 3, 5, 4]], {}, "class 0.6 is not a whole number"),
        (ROWS * [1, 1, 1, 1, np.nan, 1], {}, "the score is missing"),
        ("frame.jpg", {}, "not this str"),
    ],
)
def test_what_cannot_be_applied_says_why(given, options, message):
    with refused(message):
        SMOKE.apply(given, **KNOWN | options)
    with refused(message):
        fpeval.Monitor(SMOKE).update(given, 0, **KNOWN | options)


def test_results_of_another_model_or_of_a_classifier_are_refused():
    import supervision as sv
    import torch
    from ultralytics.engine.results import Results

    pixels, two = (
        np.zeros((9, 9, 3), np.uint8),
        fpeval.Thresholds(classes={"smoke": 0.5, "fire": 0.5}),
    )
    with refused("is for 'fire'"):
        two.apply(Results(pixels, "a.jpg", {0: "smoke", 1: "flame"}, torch.tensor(ROWS)))
    with refused("draws no boxes"):
        two.apply(Results(pixels, "a.jpg", {0: "smoke", 1: "fire"}, probs=torch.tensor([0.9, 0.1])))
    reordered = Results(pixels, "a.jpg", {0: "fire", 1: "smoke"}, torch.tensor(ROWS))
    with refused("call class 0 'fire'"):
        fpeval.Thresholds(classes={"smoke": 0.5}, model_names=("smoke", "fire")).apply(
            sv.Detections.from_ultralytics(reordered)
        )


def test_a_class_that_the_certified_model_lacked_too_is_no_error(project):
    write("data.yaml", f"val: images/val\nnames: {[*range(10), 'spare']}")
    thresholds = (
        fpeval.evaluate("data.yaml", "best.pt").choose(max_fppi=50, empirical=True).thresholds
    )
    assert "spare" in thresholds.classes
    assert len(thresholds.apply(np.array([[*F, 1, 9]]))) == 1
    assert fpeval.evaluate("data.yaml", "best.pt", thresholds=thresholds).at().confs[
        "9"
    ] == thresholds.of("9")


def test_deployment_imports_no_torch():
    code = f"""
import sys, numpy, fpeval
thresholds = fpeval.Thresholds.load({str(ROOT / "tests/stored/thresholds-v3.yaml")!r})
rows = numpy.array([[50, 50, 70, 70, 1, 9]])
assert fpeval.Monitor(thresholds, camera="gate").update(rows, 0, image_size=(96, 96)) == ["nine"]
assert len(thresholds.apply(rows, camera="yard", image_size=(96, 96))) == 1 and thresholds.predict_arguments
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"torch", "ultralytics", "cv2", "pyarrow", "scipy"}.isdisjoint(loaded)


LEFT = fpeval.Zone(polygon=((0, 0), (0.3, 0), (0.3, 1), (0, 1)), camera=1)
BOXES = np.array([[10, 10, 50, 50, 0.9, 0], [600, 10, 630, 60, 0.9, 0]])


def deployed(rows=BOXES, size=(640, 480), **filters):
    thresholds = fpeval.Thresholds(classes={"smoke": 0.5}, filters=fpeval.Filters(**filters))
    return thresholds.apply(rows, names=["smoke"], image_size=size, camera=1).tolist()


def test_a_slip_that_would_change_a_filter_is_refused(tmp_path):
    assert deployed(zones=(LEFT,)) == BOXES[1:].tolist()
    with refused("name 'smoek'"):
        deployed(min_size={"smoek": 45})
    with refused("these are fractions"):
        deployed(BOXES / [640, 480, 640, 480, 1, 1], min_size=8)
    with refused("give width, then height"):
        deployed(size=(480, 640), zones=(LEFT,))
    with refused("would drop every box"):
        deployed(min_ratio={"smoke": 3}, max_ratio=1)
    zoned = fpeval.Thresholds(
        classes={"smoke": 0.5}, filters=fpeval.Filters(zones=(LEFT,)), cameras=("2", "3")
    )
    with refused("has zones for 1, but its `cameras` are 2"):
        fpeval.Thresholds.load(write(tmp_path / "t.yaml", zoned.to_yaml()))


@pytest.mark.parametrize(("make", "message"), [
    (lambda: fpeval.Filters(min_size={2: 45}), "by name"),
    (lambda: fpeval.Filters(min_size="8"), "`min_size` must be"),
    (lambda: fpeval.Filters(suppress=0.4), "`suppress=` must be"),
    (lambda: fpeval.Thresholds(classes={2: 0.5}), "classes' names"),
    (lambda: fpeval.Thresholds(classes={"a": 0.5}, others=25), "`others=` must be"),
    (lambda: fpeval.Thresholds(classes={"a": 0.5}, inference={"head": "free"}), "`head=` must be"),
    (lambda: fpeval.Monitor("thresholds.yaml"), "Thresholds.load"),
    (lambda: fpeval.save(fpeval.Thresholds(classes={"a": 0.5}), "out"), "not Thresholds"),
])  # fmt: skip
def test_what_is_built_by_hand_is_checked(make, message):
    with refused(message):
        make()
