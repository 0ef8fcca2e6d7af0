"""What a held-out split gets."""

import shutil

from scenes import (
    DIGITS,
    V2,
    F,
    G,
    alarms,
    boxes,
    distinct_dataset,
    picture,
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
