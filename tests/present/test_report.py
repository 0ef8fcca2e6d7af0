import json

import pandas as pd
import pytest
from pages import field, opened
from PIL import Image
from scenes import (
    DIGITS,
    V1,
    V2,
    F,
    G,
    coco_labels,
    picture,
    result_row,
    text_run,
    write,
    write_clip,
    yolo_dataset,
)

import fpeval

MARKUP, FORMULA = "</script><b>x", "=1+1"


def test_the_sliders_counts_equal_evaluate(browser, tmp_path, run):
    run(
        "sweep",
        DIGITS,
        V2,
        "--max-fppi",
        0.5,
        "--metadata",
        DIGITS.with_name("cameras.csv"),
        "--out",
        tmp_path,
    )
    with opened(browser, tmp_path) as page:
        assert page.inner_text("h1").startswith("Ship conf")
        assert page.get_by_text("By camera").is_visible()
        for name, conf in (("9", "0.07"), ("9", "0.5"), ("3", "0.29"), ("All classes", "0.83")):
            page.select_option("#class", label=name)
            page.fill("#conf", conf)
            document = run("evaluate", DIGITS, V2, "--conf", conf, "--json").json
            point = document["classes"].get(name, document["overall"])
            for key in ("tp", "fp", "tn", "fn"):
                assert field(page, f"image_{key}") == [str(point["images"][key])]
            assert field(page, "fppi_count") == [f"{point['boxes']['fp']} in 240 images"]
            assert field(page, "recall_count")[0].startswith(f"{point['boxes']['tp']} of")
            assert all(
                float(s) >= float(conf)
                for s in page.locator("#gallery b span:last-child").all_inner_texts()
            )
            dot = page.evaluate(
                "Chart.getChart(document.querySelector('canvas')).data.datasets[1].data[0]"
            )
            assert dot == pytest.approx(
                {"x": point["boxes"]["recall"], "y": point["boxes"]["precision"]}, rel=1e-4
            )


def test_the_gallery_by_keyboard_on_a_narrow_screen(browser, tmp_path, run):
    boxes = run(
        "evaluate", DIGITS, V1, "--class", 9, "--conf", 0.5, "--out", tmp_path, "--json"
    ).json["overall"]["boxes"]
    with opened(browser, tmp_path, width=360) as page:
        assert page.locator("#gallery img").count() == min(boxes["fp"], 18) > 0
        page.locator("#gallery .tile").first.press("Enter")
        assert page.evaluate("document.querySelector('dialog[open] img').clientWidth") > 100
        page.keyboard.press("Escape")
        page.locator("#types [value=background]").press("Enter")
        assert page.locator("#gallery .tile").count() == boxes["fp_types"]["background"]
        page.locator("#tabs [value=missed]").press("Enter")
        assert page.inner_text("#shown") == f"Showing 18 of {boxes['fn']}."
        page.locator("#conf").press("ArrowRight")
        assert page.inner_text("#conf-value") == "0.51"


def test_a_comparison(browser, tmp_path, run):
    document = run(
        "compare", DIGITS, V1, V2, "--class", 9, "--max-fpr", 0.05, "--out", tmp_path, "--json"
    ).json
    assert json.loads((tmp_path / "results.json").read_text()) == document
    changed = document["changes"][0]["false_positives"] | document["changes"][0]["objects"]
    assert pd.read_csv(tmp_path / "changes.csv")["change"].value_counts().to_dict() == {
        k: n for k, n in changed.items() if n
    }
    with opened(browser, tmp_path) as page:
        assert "v2 is better than v1" in page.inner_text("h1")
        assert field(page, "image_fp") == [
            str(each["overall"]["images"]["fp"]) for each in document["runs"]
        ]
        for tab in ("new", "fixed"):
            page.click(f"#tabs [value={tab}]")
            assert page.locator("#gallery img").count() == changed[tab]


def test_a_video(browser, tmp_path, run):
    clip = write_clip(tmp_path / "<b>.avi", 60)
    pred = text_run(tmp_path / "run", {f"<b>_{n}": [(0, G, 0.8)] for n in (5, 30, 55)})
    truth = write(tmp_path / "truth.csv", "clip,class,start,end\n<b>,0,2,4")
    run("video", clip, pred, "--truth", truth, "--out", tmp_path / "out")
    with opened(browser, tmp_path / "out", width=400) as page:
        assert [page.locator(f".track .{kind}").count() for kind in ("false", "true", "truth")] == [
            2,
            1,
            1,
        ]
        assert page.locator(".tile img").count() == 2
        assert page.inner_text(".timeline p").startswith("<b>.avi")


@pytest.mark.parametrize("with_images", [False, True])
def test_users_names_stay_text(browser, tmp_path, run, with_images):
    names = [MARKUP, FORMULA, "[red]$a^$|\x1b[2J@you"]
    files = ["=cmd.jpg", "<img src=x onerror=alert(1)>.jpg"]
    data = write(
        tmp_path / "l.json",
        coco_labels({file: [(1, G)] for file in files}, list(enumerate(names, 1))),
    )
    pred = write(
        tmp_path / "p.json",
        [result_row(image, cls, F, 0.9) for image in (1, 2) for cls in (1, 2, 3)],
    )
    for file in files * with_images:
        picture(tmp_path / file)
    targets = [argument for name in names for argument in ("--class", name)]
    terminal = run("sweep", data, pred, *targets, "--out", tmp_path / "out").out
    assert MARKUP in terminal
    assert "[red]$a^$|\\x1b[2J" in terminal
    markdown = run("compare", data, pred, pred, *targets, "--markdown").out
    assert "&lt;/script&gt;&lt;b&gt;x" in markdown
    assert not any(live in markdown for live in ("<b>", "\x1b", "@you", "$|"))
    table = pd.read_csv(tmp_path / "out/false_positives.csv")
    assert (set(table["class"]) - set(names), table["image"][0]) == ({"'=1+1"}, "'=cmd.jpg")
    assert "'=1+1" in set(pd.read_csv(tmp_path / "out/curves.csv")["class"])
    with opened(browser, tmp_path / "out") as page:
        assert page.locator("#class option").all_inner_texts()[:2] == names[:2]
        assert MARKUP in page.inner_text("h1")
        assert page.locator("#gallery b span:first-child").all_inner_texts() == [MARKUP] * 2
        assert page.locator("img").count() == 2 * with_images


@pytest.mark.parametrize("command", ["evaluate", "sweep", "compare"])
@pytest.mark.parametrize(
    "found", [{}, {"a": [(0, F, 0.9), (0, G, 0)]}], ids=["quiet", "false boxes"]
)
@pytest.mark.parametrize("labels", [[], [(0, G)]], ids=["only negatives", "only positives"])
def test_reports_in_which_much_is_undefined(browser, tmp_path, run, command, found, labels):
    data, pred = yolo_dataset(tmp_path / "data", {"a": labels}), text_run(tmp_path / "run", found)
    if not labels:
        write(tmp_path / "data/labels/val/a.txt", "")
    preds = [pred] * (2 if command == "compare" else 1)
    assert run(command, data, *preds, "--max-fppi", 1, "--out", tmp_path / "out").status in (0, 1)
    with opened(browser, tmp_path / "out") as page:
        page.fill("#conf", "0.5")
        assert field(page, "fpr" if labels else "recall")[0] == "n/a"
        assert field(page, "fppi_count")[0] == f"{len(found)} in 1 images"


def test_the_files_agree_with_the_document(tmp_path, run):
    document = run("sweep", DIGITS, V2, "--out", tmp_path, "--json").json
    point = document["overall"]
    false, images, curves = (
        pd.read_csv(tmp_path / f"{name}.csv") for name in ("false_positives", "images", "curves")
    )
    assert false["type"].value_counts().to_dict() == {
        k: n for k, n in point["boxes"]["fp_types"].items() if n
    }
    assert false[["x2", "y2"]].max().between(90, 96).all()
    assert images[["tp", "fp", "fn"]].sum().to_dict() == {
        key: point["boxes"][key] for key in ("tp", "fp", "fn")
    }
    assert (images["outcome"] == "tn").sum() == point["images"]["tn"]
    assert (
        curves[curves["class"] == "9"]["fp"].tolist()
        == fpeval.evaluate(DIGITS, V2).curve("9")["fp"].tolist()
    )
    for name in ("precision_recall", "recall_fppi", "roc", "conf"):
        # The curve is drawn in the palette's blue.
        assert (0, 114, 178) in {
            colour
            for _, colour in Image.open(tmp_path / f"{name}.png").convert("RGB").getcolors(10**6)
        }


def test_the_reports_size_does_not_grow_with_the_detections(tmp_path):
    import numpy as np
    import simulate

    sizes, rng = [], np.random.default_rng(0)
    for images in (3000, 30_000):
        scene = simulate.draw_scene(simulate.World(images=images, classes=3), rng)
        fpeval.save(
            fpeval.evaluate(*simulate.as_arrays(scene, simulate.draw_scores(scene, rng))).at(),
            tmp_path,
        )
        sizes.append((tmp_path / "report.html").stat().st_size)
    assert sizes[1] < 1.05 * sizes[0]
