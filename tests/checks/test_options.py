"""Options that cannot apply."""

import formats
import pytest
from scenes import (
    DIGITS,
    ROOT,
    V2,
    F,
    boxes,
    coco_labels,
    notes_of,
    overall,
    refused,
    result_row,
    write,
)

import fpeval

SAVED = ROOT / "tests/stored/predictions-v1.parquet"


FOUR = {f"val_000{n}.jpg": [] for n in range(4)}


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
