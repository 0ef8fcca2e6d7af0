"""What a held-out split gets."""

import shutil

import pytest
from scenes import (
    DIGITS,
    V2,
    F,
    G,
    alarms,
    boxes,
    distinct_dataset,
    notes_of,
    picture,
    refused,
    text_run,
    write,
    yolo_dataset,
)

import fpeval

T2 = V2.with_name("predict-test")


def test_the_held_out_split_gets_the_filters_that_ship():
    choice = fpeval.evaluate(DIGITS, V2, classes="9", filters={"min_size": 20}).choose(max_fpr=0.1)
    tested = choice.tested_on(fpeval.evaluate(DIGITS, T2, classes="9", split="test"))
    assert round(tested.to_dict()["test"]["overall"]["boxes"]["recall"], 3) == 0.697


def test_a_review_goes_with_a_held_out_split(tmp_path, run):
    marks = write(tmp_path / "r.csv", "image,class,x1,y1,x2,y2,mark\nval_0000.jpg,9,1,1,9,9,false")
    sweep = "sweep", DIGITS, V2, "--class", 9, "--max-fpr", 0.05, "--json"
    held_out = "--test-split", "test", "--test-pred", T2
    reviewed = run(*sweep, *held_out, "--review", marks)
    assert reviewed.status == 0
    assert reviewed.json["test"]["overall"] == run(*sweep, *held_out).json["test"]["overall"]


def test_marks_do_not_land_on_held_out_images_of_the_same_name(tmp_path, run):
    labels = {f"{n}": [(0, G)] for n in range(10)}
    own, other = (distinct_dataset(tmp_path / f"set{n}", labels, seed=n) for n in range(2))
    pred = text_run(tmp_path / "p", {stem: [(0, G, 0.8), (0, F, 0.9)] for stem in labels})
    rows = "".join(f"{stem}.jpg,smoke,60,60,80,80,real\n" for stem in labels)
    marks = write(tmp_path / "r.csv", f"image,class,x1,y1,x2,y2,mark\n{rows}")
    held_out = "--test-data", other, "--test-pred", pred
    found = run("sweep", own, pred, "--max-fppi", 1, "--review", marks, *held_out, "--json").json
    assert (boxes(found["overall"]), boxes(found["test"]["overall"])) == ((10, 0, 0), (10, 10, 0))


def test_held_out_figures_leave_out_images_seen_in_both(tmp_path, run):
    yolo_dataset(tmp_path, {"a": [(0, G)], "b": []})
    data = yolo_dataset(tmp_path, {"c": [(0, G)], "d": [], "copy": []}, split="test")
    for shade, path in enumerate(sorted(tmp_path.glob("images/*/*.jpg"))):
        picture(path, shade=40 * shade)
    shutil.copy(tmp_path / "images/val/b.jpg", tmp_path / "images/test/copy.jpg")
    val = text_run(tmp_path / "v", {"a": [(0, G, 0.9)], "b": [(0, G, 0.5)]})
    test = text_run(tmp_path / "t", {"c": [(0, G, 0.4)], "d": [(0, G, 0.8)], "copy": [(0, G, 0.5)]})
    arguments = "sweep", data, val, "--max-fpr", 0, "--empirical", "--json", "--test-split", "test"
    held_out = run(*arguments, "--test-pred", test).json["test"]
    assert (held_out["left_out"], alarms(held_out["overall"])) == (1, (0, 1, 0, 1))
    assert "--test-pred" in run(*arguments).err


def two_splits(root, test_prefix="t"):
    """Every image has an object and a false box. The first test image is also in train."""
    for seed, (split, prefix) in enumerate([("val", "v"), ("test", test_prefix)]):
        labels = {f"{prefix}{n}": [(0, G)] for n in range(10)}
        data = distinct_dataset(root, labels, seed, split)
        text_run(root / split, {stem: [(0, G, 0.8), (0, F, 0.9)] for stem in labels})
    write(root / "images/train/a.jpg", (root / f"images/test/{test_prefix}0.jpg").read_bytes())
    write(data, "train: images/train\n" + data.read_text())
    return data, root / "val"


def test_held_out_figures_leave_out_what_the_model_was_trained_on(tmp_path):
    result = fpeval.evaluate(*two_splits(tmp_path))
    choice = result.choose(max_fppi=5, test_split="test", test_pred=tmp_path / "test")
    assert boxes(choice.test.point()) == (9, 9, 0)
    assert notes_of(choice)["test_in_training"] == {"images": 1}


@pytest.mark.parametrize(("test_prefix", "groups"), [("t", 2), ("v", 9)])
def test_metadata_groups_the_held_out_split_only_if_its_rows_are_for_it(
    tmp_path, test_prefix, groups
):
    rows = [f"{prefix}{n}.jpg,site{n % 2}" for prefix in "vt" for n in range(10)]
    facts = write(tmp_path / "facts.csv", "\n".join(["image,site", *rows]))
    result = fpeval.evaluate(*two_splits(tmp_path, test_prefix), metadata=facts, group_by="site")
    choice = result.choose(max_fppi=5, test_split="test", test_pred=tmp_path / "test")
    assert choice.test.to_dict()["counts"]["groups"] == groups
    assert ("test_ungrouped" in notes_of(choice)) == (groups == 9)


def test_the_held_out_split_is_matched_as_the_choice_was():
    def tested(**options):
        choice = fpeval.evaluate(DIGITS, V2, classes="9", match_iou=0.9).choose(max_fpr=0.1)
        return choice.tested_on(fpeval.evaluate(DIGITS, T2, classes="9", split="test", **options))

    assert tested().test.point() == tested(match_iou=0.9).test.point()


@pytest.mark.parametrize(
    ("asked", "message"),
    [({"test_pred": T2}, "needs `test_split=`"), ({"test_split": "test"}, "with `test_pred=`"), ({"test_split": "val", "test_pred": V2}, "the one that the conf was chosen on")],
)  # fmt: skip
def test_a_held_out_split_that_is_half_given(asked, message):
    with refused(message):
        fpeval.evaluate(DIGITS, V2).choose(max_fppi=1, **asked)


def test_a_slip_in_the_test_split_names_that_option():
    with refused("Pass `test_split=`"):
        fpeval.evaluate(DIGITS, V2, classes=9).choose(max_fpr=0.1, test_split="tset", test_pred=V2)
