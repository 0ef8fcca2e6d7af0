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
    V1,
    V2,
    G,
    refused,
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
