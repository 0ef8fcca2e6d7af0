"""The public functions as an editor, a notebook and a careless caller meet them."""

import builtins
import doctest
import inspect
import os
import pickle
import re

import formats
import numpy as np
import pytest
from scenes import (
    DIGITS,
    ROOT,
    V1,
    V2,
    F,
    G,
    boxes,
    coco_labels,
    notes_of,
    overall,
    refused,
    result_row,
    text_run,
    write,
    write_clip,
)

import fpeval

FUNCTIONS = [
    fpeval.evaluate,
    fpeval.compare,
    fpeval.video,
    fpeval.predict,
    fpeval.mine,
    fpeval.save,
    fpeval.load_labels,
    fpeval.load_predictions,
    fpeval.Result.at,
    fpeval.Result.choose,
]
SAVED = ROOT / "tests/stored/predictions-v1.parquet"
FOUR = {f"val_000{n}.jpg": [] for n in range(4)}


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_keywords_are_named_and_documented_with_an_example_that_runs(function, project):
    parameters = inspect.signature(function).parameters
    assert all(each.kind != each.VAR_KEYWORD for each in parameters.values())
    text = function.__doc__ + fpeval.evaluate.__doc__ * ("As in `evaluate`" in function.__doc__)
    assert parameters.keys() - {"self"} <= set(re.findall(r"\w+", text))
    example = doctest.DocTestParser().get_doctest(
        function.__doc__, {"fpeval": fpeval}, function.__name__, None, 0
    )
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)


def test_errors_name_keywords_in_python_and_flags_on_the_command_line(run):
    other = V2.with_name("predict-test")
    with refused("Pass `split='test'`, or `split='val'`"):
        fpeval.evaluate(DIGITS, other)
    assert "Pass --split test, or --split val" in run("evaluate", DIGITS, other).err
    assert "add --all-negative." in run("evaluate", ROOT / "docs", V2).err


def test_no_error_of_the_library_is_written_with_a_flag():
    import ast

    for path in (ROOT / "src/fpeval").rglob("*.py"):
        calls = [
            node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)
        ]
        raised = [
            ast.unparse(call)
            for call in calls
            if getattr(call.func, "id", "") in ("InputError", "refuse")
        ]
        assert path.parent.name == "cli" or not re.findall(r"--[a-z]+", " ".join(raised)), path


def test_numpy_integers_are_classes():
    result = fpeval.evaluate(DIGITS, V2, classes=np.array([9, 3]))
    assert (
        result.names == ["9", "3"] == [*fpeval.evaluate(DIGITS, V2, classes=np.int64(9)).names, "3"]
    )
    assert result.at().point(np.uint8(9)) == result.at().point("9")
    assert result.summary(np.int32(3)) == result.summary("3")


def test_results_are_frozen_and_can_be_pickled(tmp_path):
    clip, pred = (
        write_clip(tmp_path / "a.avi", 5),
        text_run(tmp_path / "run", {"a_2": [(0, G, 0.8)]}),
    )
    result = fpeval.evaluate(DIGITS, V2, classes=["9", "3"])
    assert pickle.loads(pickle.dumps(result)).at().to_dict() == result.at().to_dict()
    choice = result.choose(max_fpr=0.1)
    for each in (
        result.sweep(),
        choice,
        fpeval.compare(DIGITS, V1, V2, classes=9),
        fpeval.video(clip, pred, all_negative=True),
    ):
        assert each.to_dict() == pickle.loads(pickle.dumps(each)).to_dict()
    assert pickle.loads(pickle.dumps(choice.thresholds)) == choice.thresholds
    for owner, field in (
        (result, "run"),
        (choice, "applied"),
        (choice.thresholds, "scope"),
        (choice.points["9"].boxes, "fp"),
    ):
        with pytest.raises(AttributeError):
            setattr(owner, field, None)


@pytest.mark.parametrize("make", formats.LABEL_FORMATS)
@pytest.mark.parametrize("pred", [formats.text, formats.results_json])
def test_loaded_tables_are_evaluated_without_touching_a_file(tmp_path, monkeypatch, make, pred):
    paths, names = (make(tmp_path / "data"), pred(tmp_path / "pred")), {"pred_names": formats.NAMES}
    expected = fpeval.evaluate(*paths, image_size=(100, 100), **names).at()
    expected = expected.to_dict(), expected.false_positives()["x2"].tolist()
    labels, found = (
        fpeval.load_labels(paths[0], image_size=(100, 100)),
        fpeval.load_predictions(paths[1]),
    )
    with monkeypatch.context() as patch:
        for owner, name in (
            (builtins, "open"),
            (os, "open"),
            (os, "stat"),
            (os, "lstat"),
            (os, "scandir"),
        ):
            patch.setattr(owner, name, None)
        readings = [fpeval.evaluate(labels, found, **names).at() for _ in range(2)]
        seen = [
            (reading.to_dict(), reading.false_positives()["x2"].tolist()) for reading in readings
        ]
    assert seen == [expected] * 2


def test_loaded_labels_know_their_unreadable_images(tmp_path):
    data = formats.yolo(tmp_path)
    write(tmp_path / "images/val/broken.jpg", "no picture")
    with refused("broken.jpg cannot be read"):
        fpeval.evaluate(fpeval.load_labels(data), {})


@pytest.mark.parametrize(
    "option",
    [{"imgsz": 64}, {"nms_iou": 0.3}, {"max_det": 5}, {"half": True}, {"head": "nms"}, {"class_offset": 1}, {"names": list("abcdefghij")}],
    ids=lambda option: next(iter(option)),
)  # fmt: skip
def test_an_option_that_cannot_apply_is_refused_unless_a_config_file_has_it(option, tmp_path, run):
    ((keyword, value),) = option.items()
    with refused(f"`{keyword}=` cannot apply: "):
        fpeval.evaluate(DIGITS, V2, **option)
    flag = f"--{keyword.replace('_', '-')}"
    typed = [] if value is True else [",".join(value) if keyword == "names" else value]
    assert f"{flag} cannot apply" in run("sweep", DIGITS, V2, flag, *typed).err
    outcome = run(
        "evaluate",
        DIGITS,
        V2,
        "--json",
        "--config",
        write(tmp_path / "c.yaml", f"{keyword}: {value}"),
    )
    assert (outcome.status, f"note: {flag} was not used" in outcome.err) == (0, True)
    assert outcome.json["overall"] == overall(DIGITS, V2)


def test_more_options_that_cannot_apply(tmp_path):
    coco, table = formats.coco(tmp_path), formats.csv(tmp_path)
    scores = write(tmp_path / "s.csv", "image,class,score\na.jpg,smoke,0.9")
    for data, pred, option in (
        (coco, table, {"split": "test"}),
        (coco, table, {"box_format": "cxcywh"}),
        (coco, table, {"score_column": 2}),
        (coco, table, {"kpt_shape": (3, 3)}),
        (coco, table, {"pred_names": ["cat", "dog"]}),
        (coco, scores, {"match_iou": 0.3}),
        (FOUR, SAVED, {"floor": 0.01}),
        (FOUR, SAVED, {"imgsz": 640}),
        (fpeval.load_labels(DIGITS), V2, {"split": "test"}),
        (DIGITS, V2, {"stride": 2}),
    ):
        with refused(f"`{next(iter(option))}=` cannot apply"):
            fpeval.evaluate(data, pred, **option)
    with refused("`negatives=` cannot apply: `video` counts events"):
        fpeval.video("clips", "best.pt", all_negative=True, negatives="more")
    with refused("`conf=` cannot apply: a budget chooses"):
        fpeval.video("clips", "best.pt", all_negative=True, conf=0.3, max_per_hour=1)
    with pytest.raises(TypeError, match="imgsize"):
        fpeval.evaluate(DIGITS, V2, imgsize=64)


def test_what_changes_no_figure_is_let_through():
    assert overall(FOUR, SAVED, imgsz=96) == overall(FOUR, SAVED)
    assert notes_of(fpeval.evaluate(DIGITS, V2, device="0"))["not_used"]["keyword"] == "device"


def test_box_format_serves_coco_results_unless_another_input_needs_it(tmp_path):
    coco = write(tmp_path / "l.json", coco_labels({"a.jpg": [(1, F)]}))
    corners = write(tmp_path / "p.json", [result_row(1, 1, F, 0.9) | {"bbox": F}])
    assert [boxes(overall(coco, corners, box_format=f)) for f in (None, "xyxy")] == [
        (0, 1, 1),
        (1, 0, 0),
    ]
    assert boxes(overall(coco, fpeval.load_predictions(corners, box_format="xyxy"))) == (1, 0, 0)
    table = write(tmp_path / "l.csv", "image,class,x,y,w,h\na.jpg,smoke,70,70,20,20")
    proper = write(corners, [result_row("a", 0, F, 0.9)])
    assert boxes(overall(table, proper, box_format="cxcywh")) == (1, 0, 0)


def test_pred_names_rename_a_models_classes_by_position():
    swapped = fpeval.evaluate(FOUR, SAVED, names=DIGITS, pred_names=list("9876543210")).at()
    plain = fpeval.evaluate(FOUR, SAVED).at()
    counts = [[reading.points[str(n)].boxes.fp for n in range(10)] for reading in (swapped, plain)]
    assert counts[0] == counts[1][::-1] != counts[1]
    with refused("has 2 names, but .* has 10 classes"):
        fpeval.evaluate(FOUR, SAVED, pred_names=["a", "b"])
