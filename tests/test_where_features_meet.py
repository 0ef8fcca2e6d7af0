"""Faults that showed only where two features met. Each is expected to fail until it is mended."""

import re
import shutil
import subprocess
import sys
import threading

import pytest
from scenes import (
    DIGITS,
    V2,
    F,
    G,
    boxes,
    distinct_dataset,
    noise,
    picture,
    refused,
    result_row,
    text_run,
    write,
    write_clip,
    yolo_dataset,
)

import fpeval

T2 = V2.with_name("predict-test")


@pytest.mark.parametrize("own", [None, {"max_size": 15}])
def test_at_takes_thresholds_with_other_filters(tmp_path, own):
    chosen = fpeval.evaluate(DIGITS, V2, classes="9", filters={"min_size": 20}).choose(max_fpr=0.05)
    fpeval.save(chosen, tmp_path)
    stored = fpeval.Thresholds.load(tmp_path / "thresholds.yaml")
    reading = fpeval.evaluate(DIGITS, V2, classes="9", filters=own).at(stored, max_fpr=0.05)
    assert (reading.passed, reading.points["9"].boxes) == (True, chosen.points["9"].boxes)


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


def suggested(tmp_path, run, data, pred, *flags):
    """The filters that the report suggests, saved as it says."""
    import html

    run("evaluate", data, pred, "--out", tmp_path / "first", *flags)
    page = (tmp_path / "first/report.html").read_text()
    lines = re.search(r'<pre class="command">(.*?)</pre>', page, re.DOTALL)[1]
    return write(tmp_path / "filters.yaml", html.unescape(lines))


def specks(root, stems, seed=0):
    """Every second image has an object, and every one a tiny false box."""
    labels = {stem: [(0, G)] * (n % 2) for n, stem in enumerate(stems)}
    found = {
        stem: [(0, (70, 70, 75, 75), 0.9), *[(0, G, 0.8)] * len(own)]
        for stem, own in labels.items()
    }
    return distinct_dataset(root, labels, seed), text_run(root / "pred", found)


def test_a_suggested_filter_has_no_guarantee_though_an_image_is_also_in_train(tmp_path, run):
    _, pred = specks(tmp_path, [f"im{n}" for n in range(160)])
    data = distinct_dataset(tmp_path, {"copy": []}, split="train")
    filters = suggested(tmp_path, run, data, pred, "--max-fpr", 0.1)
    assert run("sweep", data, pred, "--max-fpr", 0.1, "--filters", filters).status == 1


def test_a_suggested_filter_has_no_guarantee_on_a_subset(tmp_path, run):
    stems = [f"im{n}" for n in range(160)]
    filters = suggested(tmp_path, run, *specks(tmp_path / "all", stems))
    part = specks(tmp_path / "part", stems[:100])
    assert run("sweep", *part, "--max-fpr", 0.1, "--filters", filters).status == 1


def test_no_groups_is_no_claim_on_new_groups(run):
    said = run("sweep", DIGITS, V2, "--class", 9, "--max-fpr", 0.05, "--group-by", "none").out
    assert "holds on new images with" in said


def footage(root, clips=("a",)):
    found = {f"{clip}_{n}": [(0, G, 0.8)] for clip in clips for n in (5, 25, 45)}
    for clip in clips:
        write_clip(root / f"clips/{clip}.avi", 60)
    return root / "clips", text_run(root / "pred", found)


def test_video_knows_that_it_has_the_review_of_its_thresholds(tmp_path):
    marks = write(tmp_path / "r.csv", "clip,class,start,end,mark\na.avi,0,0.4,0.5,false")
    given, options = footage(tmp_path), {"all_negative": True, "review": marks}
    chosen = fpeval.video(*given, max_per_hour=10_000, **options)
    again = fpeval.video(*given, thresholds=chosen.thresholds, **options)
    assert again.to_dict()["notes"] == chosen.to_dict()["notes"]


def test_the_terminal_is_not_the_page(tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Open report.html" in " ".join(run("evaluate", DIGITS, V2, "--out", ".").out.split())


def test_python_is_shown_no_flag():
    result = fpeval.evaluate(DIGITS, V2, device="0")
    for shown in (result.sweep(), result.choose(max_fpr=0.001), result.choose(max_fppi=0.1)):
        assert not re.findall(r"--[a-z]+", repr(shown) + str(shown.to_dict()))


def test_the_command_line_is_shown_no_keyword(tmp_path, run):
    for n in range(200):
        noise(tmp_path / f"quiet/q{n}.jpg", n)
    added = "--negatives", tmp_path / "quiet", "--negatives-pred", text_run(tmp_path / "none", {})
    outcome = run("evaluate", DIGITS, V2, *added)
    assert "--negatives-pred has no prediction" in outcome.err


def test_a_campaign_is_no_camera(tmp_path):
    data, pred = specks(tmp_path, [f"im{n}" for n in range(20)])
    rows = "".join(f"im{n}.jpg,spring,gate\n" for n in range(20))
    facts = write(tmp_path / "facts.csv", f"image,campaign,camera\n{rows}")
    (spot,) = fpeval.evaluate(data, pred, metadata=facts).at().causes()["repeat_offenders"]
    assert spot["camera"] == "gate"


def test_an_unreadable_image_is_skipped_with_a_json_of_predictions(tmp_path):
    data = yolo_dataset(tmp_path, {"a": [(0, G)], "b": [(0, G)]})
    write(tmp_path / "images/val/b.jpg", "no picture")
    pred = write(tmp_path / "predictions.json", [result_row(n, 0, G, 0.9) for n in "ab"])
    with refused("skip_unreadable"):
        fpeval.evaluate(data, pred)
    assert boxes(fpeval.evaluate(data, pred, skip_unreadable=True).at().point()) == (1, 0, 0)


@pytest.mark.parametrize(("side", "events"), [(6, 3), (7, 0)])
def test_sizes_apply_to_the_text_predictions_of_a_clip(tmp_path, side, events):
    """The boxes are a fifth of 32 pixels."""
    result = fpeval.video(*footage(tmp_path), all_negative=True, filters={"min_size": side})
    assert result.points[None].events.false == events


def test_mining_clips_takes_so_many_from_each(tmp_path):
    mined = fpeval.mine(*footage(tmp_path, "ab"), tmp_path / "o", all_negative=True, per_group=2)
    assert sorted(name[0] for name in mined.images) == ["a", "a", "b", "b"]


def test_added_negatives_do_not_loosen_the_fppi_of_a_comparison(tmp_path):
    for n in range(240):
        picture(tmp_path / f"quiet/q{n}.jpg", shade=n)
    runs, options = (V2.parents[1] / "v1/predict-val", V2), {"classes": "9", "max_fppi": 0.05}
    added = {"negatives": tmp_path / "quiet", "negatives_pred": [text_run(tmp_path / "n", {})] * 2}
    plain = fpeval.compare(DIGITS, *runs, **options).differences()[0]
    mixed = fpeval.compare(DIGITS, *runs, **options, **added, all_processed=True).differences()[0]
    assert (mixed["baseline"], mixed["value"]) == (plain["baseline"], plain["value"])


def test_weights_that_are_replaced_midway_are_not_mixed(project, monkeypatch):
    import torch

    from fpeval.read.predictions import saved

    load = saved.load

    def load_then_replace(*arguments, **keywords):
        checkpoint = torch.load("old.pt", weights_only=False)
        torch.save(checkpoint | {"epoch": 7}, "best.pt")
        return load(*arguments, **keywords)

    monkeypatch.setattr(saved, "load", load_then_replace)
    with refused("best.pt .*is not what it was"):
        fpeval.evaluate("data.yaml", "best.pt", negatives="empty-scenes")


def test_two_commands_at_once_lose_no_thresholds(tmp_path):
    from fpeval.present.folder import write_folder

    both_writing = threading.Barrier(2, timeout=2)

    def save(text):
        def writer(path):
            path.write_text(text)
            both_writing.wait()

        write_folder(tmp_path, {"thresholds.yaml": writer})

    threads = [threading.Thread(target=save, args=[text]) for text in ("first", "second")]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert {path.read_text() for path in tmp_path.rglob("thresholds.yaml")} == {"first", "second"}


def test_an_edit_made_while_a_command_writes_is_kept(tmp_path):
    from fpeval.present.folder import write_folder

    def write_and_edit(path):
        path.write_text("new")
        write(tmp_path / "a.csv", "edited")

    write_folder(tmp_path, {"a.csv": lambda path: path.write_text("old")})
    write_folder(tmp_path, {"a.csv": write_and_edit})
    assert {path.read_text() for path in tmp_path.rglob("a.csv")} == {"new", "edited"}


def test_shards_that_are_being_read_are_not_evicted(project, monkeypatch, tmp_path):
    import os

    from fpeval.read.predictions import saved

    expected = fpeval.evaluate("data.yaml", "best.pt").at().point()
    load = saved.load

    def evict_then_load(*arguments, **keywords):
        monkeypatch.setattr(saved, "load", load)
        for shard in (tmp_path / ".cache").rglob("*.parquet"):
            os.utime(shard, (0, 0))
        fpeval.evaluate("data.yaml", "best.pt", imgsz=64)
        return load(*arguments, **keywords)

    monkeypatch.setenv("FPEVAL_CACHE_GB", "0")
    monkeypatch.setattr(saved, "load", evict_then_load)
    assert fpeval.evaluate("data.yaml", "best.pt").at().point() == expected


def test_mining_into_the_working_folder(tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("mine", DIGITS, V2, "--split", "val", "--top", 3, "--out", ".").status == 0
    assert len(list(tmp_path.glob("images/train/*.jpg"))) == 3


PILE = """
import re, sys, numpy as np, fpeval
rng, count = np.random.default_rng(0), int(sys.argv[1])
pile = np.c_[rng.random((count, 4)) + [10, 10, 60, 60], rng.random(count), np.zeros(count)]
options = {"filters": {"suppress": {"iou": 0.5}}}
if sys.argv[2:]:
    rows = "".join("0,0,{},{},{},{},real\\n".format(*box) for box in pile[:, :4])
    open(sys.argv[2], "w").write("image,class,x1,y1,x2,y2,mark\\n" + rows)
    options = {"review": sys.argv[2]}
found = fpeval.evaluate([[]], [pile], floor=0, **options).at(0).to_dict()["overall"]["boxes"]
print(found["fp"], found["ignored"], int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) // 1024)
"""


@pytest.mark.parametrize(("count", "marks"), [(50_000, False), (50_000, True)])
def test_a_pile_of_boxes_takes_little_memory(tmp_path, count, marks):
    arguments = [str(count), *[tmp_path / "r.csv"] * marks]
    printed = subprocess.check_output([sys.executable, "-c", PILE, *arguments])
    false, ignored, megabytes = map(int, printed.split())
    assert (false, ignored) == ((count - 1, 1) if marks else (1, 0))
    assert megabytes < 500


ZONE = "{polygon: [[0, 0], [1, 0], [1, 1], [0, 1]], camera: %s}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("min_size: 3\nmin_size: 30", "line 2: .*min_size.* twice"),
        ("zones: [%s]" % (ZONE % '"null"'), "camera 'null'"),
        ("min-size: 3", "unknown key `min-size`.*min_size, max_size"),
    ],
)
def test_a_filters_file_is_not_misread(tmp_path, text, message):
    with refused(message):
        fpeval.evaluate(DIGITS, V2, filters=write(tmp_path / "f.yaml", text))


def test_numbers_and_booleans_are_read_as_yaml_spells_them(tmp_path):
    typed = write(tmp_path / "f.yaml", "suppress: {iou: .3, across_classes: yes}")
    meant = {"suppress": {"iou": 0.3, "across_classes": True}}
    first, second = (fpeval.evaluate(DIGITS, V2, filters=f).at().to_dict() for f in (typed, meant))
    assert first == second


def test_a_conf_for_each_class_is_a_dict():
    result = fpeval.evaluate(DIGITS, V2, classes="9")
    assert result.at({"9": 0.5}).point("9") == result.at(0.5).point("9")


def test_a_size_may_be_written_as_on_the_command_line(tmp_path):
    shutil.copytree(DIGITS.parent / "labels/val", tmp_path / "labels")
    first, second = (
        fpeval.evaluate(tmp_path, V2, image_size=size, drop_unknown=True).at().causes()
        for size in ("640x480", (640, 480))
    )
    assert first == second
