"""Every page says what its command said."""

import base64
import io
import json
from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pytest
from pages import field, opened
from PIL import Image
from scenes import DIGITS, V1, V2, F, G, coco_labels, result_row, text_run, write, write_clip

import fpeval

NINE = "--class", 9


@pytest.mark.parametrize(
    ("arguments", "status", "badge"),
    [
        (["evaluate", V2, *NINE], 0, "Figures"),
        (["evaluate", V2, *NINE, "--conf", 0.5, "--max-fpr", 0.05], 0, "Pass"),
        (["evaluate", V2, *NINE, "--max-fpr", 0.05], 1, "Fail"),
        (["sweep", V2, *NINE], 0, "Figures"),
        (["sweep", V2, *NINE, "--max-fpr", 0.05], 0, "Ship"),
        (["sweep", V2, *NINE, "--max-fpr", 0.01], 1, "No guarantee"),
        (["sweep", V2, *NINE, "--max-fpr", 0.05, "--empirical"], 0, "No guarantee"),
        (["sweep", V2, *NINE, "--max-fpr", 0.05, "--min-recall", 0.99], 1, "Fail"),
        (["compare", V1, V2, *NINE], 0, "Figures"),
        (["compare", V1, V2, *NINE, "--fail-if-worse"], 0, "Pass"),
        (["compare", V1, V2, "--class", 8, "--fail-if-worse"], 1, "Fail"),
    ],
)
def test_the_page_leads_with_the_outcome(browser, tmp_path, run, arguments, status, badge):
    outcome = run(arguments[0], DIGITS, *arguments[1:], "--out", tmp_path)
    document = json.loads((tmp_path / "results.json").read_text())
    points = [each["overall"] for each in document.get("runs", [document])]
    said = " ".join(outcome.out.split("\n\n")[1].split())
    assert outcome.status == status
    assert sum(p["boxes"]["fp"] for p in points) == len(
        pd.read_csv(tmp_path / "false_positives.csv")
    )
    with opened(browser, tmp_path) as page:
        assert said.startswith(page.inner_text("h1"))
        assert page.inner_text("#outcome").endswith(badge)
        assert field(page, "image_fp") == [str(p["images"]["fp"]) for p in points]
        assert field(page, "fppi_count") == [f"{p['boxes']['fp']} in 240 images" for p in points]
        if "--max-fpr" in arguments:
            assert f"{field(page, 'fpr')[0]} {field(page, 'fpr_interval')[0]}" in said
            assert page.inner_text("#status").startswith(("No", "Fails")) == (
                badge in ("Fail", "No guarantee")
            )
        assert all(
            word in page.inner_text("header") for word in ("Data", "Date", "Budget", "FPPI is")
        )
    with opened(browser, tmp_path, java_script_enabled=False) as page:
        assert page.locator("h1").is_visible()
        assert page.locator("#figures table").first.is_visible()
        assert ("at each conf" in page.inner_text("#figures")) == (
            arguments == ["sweep", V2, *NINE]
        )


def test_the_explorer(browser, tmp_path, run):
    facts = pd.DataFrame(
        {"image": [f"val_{n:04}.jpg" for n in range(240)], "spot": np.arange(240) // 3}
    )
    facts.to_csv(tmp_path / "facts.csv", index=False)
    run("evaluate", DIGITS, V2, "--metadata", tmp_path / "facts.csv", "--out", tmp_path)
    with opened(browser, tmp_path) as page:
        page.select_option("#class", label="3")
        page.fill("#conf", "0.9")
        page.reload()
        assert (page.input_value("#class"), page.inner_text("#conf-value")) == ("3", "0.9")
        page.click("#tabs [value=missed]")
        missed = fpeval.evaluate(DIGITS, V2).at(0.9).points["3"].boxes.fn
        assert page.inner_text("#shown") == f"Showing 18 of {missed}."
        page.locator("#more").press("Enter")
        assert page.evaluate("[...gallery.children].indexOf(document.activeElement)") == 18
        top, bar = (page.locator(each).bounding_box() for each in (":focus", ".controls"))
        assert top["y"] >= bar["y"] + bar["height"]
        page.keyboard.press("Enter")
        page.click("#close")
        assert not page.locator("#viewer").is_visible()
        table = page.locator(".sheet", has_text="By spot, for all 10 target classes at conf 0.25")
        table.get_by_role("button", name="FPPI").click()
        rates = [
            float(t.split()[0]) for t in table.locator("td[data-label=FPPI]").all_inner_texts()
        ]
        assert (len(rates), rates) == (80, sorted(rates, reverse=True))


def test_the_gallery_is_an_unbroken_ranking_and_says_what_it_lacks(browser, tmp_path, run):
    names = [(n, f"c{n}") for n in range(1, 41)]
    data = write(
        tmp_path / "l.json", coco_labels({f"{n}.jpg": [(1, G)] for n in range(200)}, names)
    )
    scores = np.random.default_rng(0).uniform(0.3, 1, (200, 40)).round(3)
    rows = [result_row(i + 1, c + 1, F, float(s)) for (i, c), s in np.ndenumerate(scores)]
    outcome = run(
        "evaluate",
        data,
        write(tmp_path / "p.json", rows),
        "--as-is",
        "--class",
        "c1",
        *(f"--class=c{n}" for n in range(2, 41)),
        "--out",
        tmp_path,
    )
    assert "--images" in outcome.err
    assert len(outcome.out.splitlines()) < 35
    assert "25 more rows" in outcome.out
    with opened(browser, tmp_path) as page:
        assert page.locator("header").bounding_box()["height"] < 900
        page.select_option("#class", label="c7")
        shown = [float(t) for t in page.locator("#gallery b span:last-child").all_inner_texts()]
        assert shown == sorted(scores[:, 6], reverse=True)[:18]
        assert "of 200. The page holds the first" in page.inner_text("#shown")
        assert "--images" in page.inner_text("#what-fires")


def test_each_runs_changes_equal_the_csv(browser, tmp_path, run):
    run("compare", DIGITS, V1, V2, V1, "--name=a", "--name=b", "--name=c", "--out", tmp_path)
    changes = pd.read_csv(tmp_path / "changes.csv")
    with opened(browser, tmp_path) as page:
        page.select_option("#class", label="All classes")
        for name in "bc":
            page.select_option("#run-picker", label=name)
            for tab in ("new", "fixed", "lost", "gained"):
                page.click(f"#tabs [value={tab}]")
                while page.locator("#more").is_visible():
                    page.click("#more")
                count = ((changes["run"] == name) & (changes["change"] == tab)).sum()
                assert page.locator("#gallery img").count() == count
                assert page.inner_text("#shown") == f"Showing {count} of {count}."


def test_a_phone_and_paper(browser, tmp_path, run):
    run("sweep", DIGITS, V2, "--max-fppi", 0.5, "--conf", "0.05:0.95:0.01", "--out", tmp_path)
    with opened(browser, tmp_path, 390, has_touch=True) as page:
        cut = "[...document.querySelectorAll('td, .card *')].filter(e => e.getBoundingClientRect().right > 390).length"
        small = "[...document.querySelectorAll('button, select, input')].filter(e => e.offsetHeight && e.offsetHeight < 44).length"
        assert (page.evaluate(cut), page.evaluate(small)) == (0, 0)
    with opened(browser, tmp_path, 690) as page:
        page.emulate_media(media="print")
        assert (
            page.evaluate("getComputedStyle(document.querySelector('h1')).color")
            == "rgb(23, 33, 43)"
        )
        spilling = "[...document.querySelectorAll('.sheet, .chart')].filter(e => e.scrollHeight > e.clientHeight + 2).length"
        assert page.evaluate(spilling) == 0


class TestVideo:
    @pytest.mark.parametrize(
        ("suffix", "codec"),
        [("ts", "libx264"), ("mpg", "mpeg2video"), ("mp4", "libx264"), ("mkv", "libx264")],
    )
    def test_a_thumbnail_is_of_the_frame_that_was_counted(
        self, browser, tmp_path, run, suffix, codec
    ):
        """Each frame's number is burned in as its shade, and two seconds drop out."""
        with av.open(tmp_path / f"a.{suffix}", "w") as file:
            stream = file.add_stream(codec, rate=25, width=64, height=64)
            for n in range(120):
                frame = av.VideoFrame.from_ndarray(np.full((64, 64, 3), 2 * n, np.uint8))
                frame.pts, frame.time_base = n + 50 * (n > 40), Fraction(1, 25)
                file.mux(stream.encode(frame))
            file.mux(stream.encode())
        pred = text_run(tmp_path / "run", {"a_71": [(0, G, 0.9)]})
        run(
            "video",
            tmp_path / f"a.{suffix}",
            pred,
            "--all-negative",
            "--names",
            "smoke",
            "--out",
            tmp_path / "out",
        )
        with opened(browser, tmp_path / "out") as page:
            source = page.get_attribute("#gallery img", "src").partition(",")[2]
            assert np.mean(Image.open(io.BytesIO(base64.b64decode(source)))) == pytest.approx(
                140, abs=3
            )
            assert page.locator(".axis span").count() > 1
            page.click(".track a")
            assert page.inner_text(".tile:target").startswith("smoke")
            page.click(".tile")
            assert page.locator("#viewer").is_visible()

    def test_a_budget_that_fails_for_one_class_and_a_stuck_alarm(self, browser, tmp_path, run):
        clip = write_clip(tmp_path / "a.avi", 100)
        pred = text_run(tmp_path / "run", {f"a_{n}": [(1, G, 0.9)] for n in range(1, 101)})
        truth = write(tmp_path / "t.csv", "clip,class,start,end\na,fire,0,1")
        command = (
            "video",
            clip,
            pred,
            "--truth",
            truth,
            "--names",
            "smoke,fire",
            "--out",
            tmp_path / "out",
        )
        assert run(*command).status == 0
        with opened(browser, tmp_path / "out") as page:
            assert page.inner_text("h1").startswith("The alarm is stuck on: 'fire' for 100%")
        assert run(*command, "--scope", "each", "--max-per-hour", 5000).status == 1
        with opened(browser, tmp_path / "out") as page:
            assert page.inner_text("h1").startswith("No conf to ship for 'fire'")
            assert page.get_by_role("cell", name="chosen").count() == 2
