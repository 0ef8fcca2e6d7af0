"""The review loop, in a real browser."""

import pandas as pd
import pytest
from pages import opened
from scenes import DIGITS, V2, F, G, inside, text_run, write_clip, yolo_dataset

import fpeval


def download(page, press, path):
    with page.expect_download() as started:
        press(page.locator("#download"))
    started.value.save_as(path)
    return pd.read_csv(path, dtype={"class": str})


@pytest.mark.parametrize("touch", [False, True])
def test_mark_undo_reload_download_and_run_again(browser, tmp_path, run, touch):
    command = "evaluate", DIGITS, V2, "--class", 9, "--json", "--out"
    before = run(*command, tmp_path / "one").json["overall"]["boxes"]
    false = pd.read_csv(tmp_path / "one/false_positives.csv")
    false = false[false["type"] != "duplicate"]

    def press(button):
        return button.tap() if touch else button.press("Enter")

    def mark(page, *words):
        for word in words:
            button = page.locator("#undo" if word == "z" else f"#marking [value={word}]")
            button.tap() if touch else page.keyboard.press(word[0])

    with opened(browser, tmp_path / "one", 390 if touch else 1280, has_touch=touch) as page:
        assert page.inner_text("#left").startswith(f"{len(false)} left")
        press(page.locator("#start"))
        assert page.locator("#views img").count() == 2
        mark(page, "real", "real", "z", "false")
        page.reload()
        assert page.inner_text("#left").startswith(f"{len(false) - 2} left")
        press(page.locator("#start"))
        mark(page, "unsure", "real")
        press(page.locator("#close"))
        marks = download(page, press, tmp_path / "review.csv")
    assert marks["mark"].tolist() == ["real", "false", "unsure", "real"]
    assert marks[["image", "x1"]].values.tolist() == false[["image", "x1"]][:4].values.tolist()

    after = run(*command, tmp_path / "two", "--review", tmp_path / "review.csv").json
    assert (after["overall"]["boxes"]["fp"], after["overall"]["boxes"]["tp"]) == (
        before["fp"] - 2,
        before["tp"],
    )
    with opened(browser, tmp_path / "two", has_touch=touch) as page:
        assert page.inner_text("#left").startswith(f"{len(false) - 4} left")
        press(page.locator("#start"))
        mark(page, "false")
        press(page.locator("#close"))
        assert (
            download(page, press, tmp_path / "next.csv")["image"].tolist()
            == false["image"][:5].tolist()
        )


def test_near_identical_boxes_of_a_clip_and_names_that_look_like_formulas(browser, tmp_path, run):
    stems = [f"=clip,{clip}_{n}" for clip in "ab" for n in range(3)]
    data = yolo_dataset(
        tmp_path / "set", {"x": [(0, G)]} | {stem: [] for stem in stems}, ["-smoke"]
    )
    command = (
        "evaluate",
        data,
        text_run(tmp_path / "run", {s: [(0, F, 0.9)] for s in stems}),
        "--json",
    )
    run(*command, "--out", tmp_path / "out")
    with opened(browser, tmp_path / "out") as page:
        page.click("#start")
        assert "2 near-identical" in page.inner_text("#twins")
        page.keyboard.type("ar")
        page.click("#close")
        assert set(download(page, lambda b: b.click(), tmp_path / "r.csv")["class"]) == {"'-smoke"}
    assert run(*command, "--review", tmp_path / "r.csv").json["overall"]["boxes"]["fp"] == 3


def test_false_events(browser, tmp_path, run):
    pred = text_run(tmp_path / "run", {f"a_{n}": [(0, G, n / 100)] for n in (30, 55)})
    command = (
        "video",
        write_clip(tmp_path / "a.avi", 60),
        pred,
        "--all-negative",
        "--floor",
        0,
        "--json",
    )
    run(*command, "--out", tmp_path / "out")
    with opened(browser, tmp_path / "out") as page:
        page.click("#start")
        page.keyboard.type("rf")
        assert download(page, lambda b: b.click(), tmp_path / "r.csv")["start"].tolist() == [
            5.4,
            2.9,
        ]
    assert run(*command, "--review", tmp_path / "r.csv").json["overall"]["events"]["false"] == 1


def test_the_page_counts_the_same_likely_objects_as_the_headline(browser, tmp_path):
    reading = fpeval.evaluate(DIGITS, V2, classes="9").at()
    fpeval.save(reading, tmp_path)
    with opened(browser, tmp_path) as page:
        assert inside(reading).review.pending == 2
        assert "(2 with the score of a real object)" in page.inner_text("#left")
