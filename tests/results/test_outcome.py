"""What is certified is what is written, shown, gated and deployed."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import simulate
import yaml
from scenes import (
    DIGITS,
    V1,
    V2,
    F,
    G,
    boxes,
    in_memory,
    inside,
    picture,
    refused,
    text_run,
    write,
)

import fpeval

BUDGETS = [
    ("max-fppi", 0.3),
    ("max-fpr", 0.25),
    ("min-recall", 0.4),
    ("min-precision", 0.7),
    ("max-fppi", 0.15),
]


def recount(scene, scores, confs):
    """(tp, fp, false alarms) for each class in `confs` and for all together, without fpeval."""
    limit = np.array([confs.get(f"c{n}", np.inf) for n in range(scene.world.classes)], np.float32)
    hit, false = scores.hit > limit[scene.object_class], scores.false > limit[scene.clutter_class]
    counts = {}
    for name, names in {**{name: [name] for name in confs}, "overall": confs}.items():
        own, stray = (
            np.isin(cls, [int(n[1:]) for n in names])
            for cls in (scene.object_class, scene.clutter_class)
        )
        alarms = set(scene.clutter_image[false & stray]) - set(scene.object_image[own])
        counts[name] = (int((hit & own).sum()), int((false & stray).sum()), len(alarms))
    return counts


def as_files(folder, scene, scores):
    data, pred = simulate.as_arrays(scene, scores)

    def table(rows):
        corners = dict(zip(("x1", "y1", "x2", "y2"), rows["boxes"].T, strict=True))
        return pd.DataFrame(
            {"image": rows["image"], "class": [f"c{n}" for n in rows["class"]], **corners}
        )

    pd.concat([table(data), pd.DataFrame({"image": data["images"]})]).to_csv(
        folder / "labels.csv", index=False
    )
    table(pred).assign(score=pred["score"].astype(float)).to_csv(folder / "found.csv", index=False)
    return folder / "labels.csv", folder / "found.csv"


def table_rows(text, title):
    """The cells of a terminal or Markdown table, by its first column."""
    lines = re.search(rf"{title}\**\n+.*\n.*\n((?:.+\n)+)", text)[1].splitlines()
    rows = [re.split(r" \| | {2,}", line.strip("| ")) for line in lines]
    return {row[0]: row[1:] for row in rows}


@pytest.mark.parametrize("seed", range(15))
def test_every_output_equals_a_recount_from_the_file_that_ships(seed, tmp_path, run):
    rng = np.random.default_rng(seed)
    scene = simulate.draw_scene(simulate.World(images=500, classes=int(rng.integers(2, 5))), rng)
    scores = simulate.draw_scores(scene, rng)
    limit, value = BUDGETS[seed % 5]
    inputs = *as_files(tmp_path, scene, scores), "--floor", 0, f"--{limit}", value
    named = ["--class", "c1", "--class", "c0"] * (seed % 2)
    scope = [None, "total", "each"][seed % 3]
    sweep, out = ("sweep", *inputs, *named, *["--scope", scope] * bool(scope)), tmp_path / "out"

    terminal = run(*sweep, "--out", out)
    assert terminal.status == 0
    file = yaml.safe_load((out / "thresholds.yaml").read_text())
    confs = {name: entry["conf"] for name, entry in file["classes"].items()}
    assert file["scope"] == (scope or ("each" if named else "total"))
    assert len(set(confs.values())) == (1 if file["scope"] == "total" else len(confs))
    assert ("for each class" in terminal.out.split("\n\n")[1]) == (file["scope"] == "each")
    expected = recount(scene, scores, confs)

    def counted(point):
        return point["boxes"]["tp"], point["boxes"]["fp"], point["images"]["fp"]

    gate = run("evaluate", *inputs, "--thresholds", out / "thresholds.yaml", "--json")
    assert gate.status == 0
    for document in (json.loads((out / "results.json").read_text()), gate.json):
        points = document["classes"] | {"overall": document["overall"]}
        assert {name: counted(point) for name, point in points.items()} == expected
        assert {name: point["conf"] for name, point in document["classes"].items()} == confs
        assert document["settings"]["scope"] == file["scope"]

    for text in (terminal.out, run(*sweep, "--markdown").out):
        images, found = table_rows(text, "Images"), table_rows(text, "Boxes")
        first = (
            (found[n][2].split()[0] for n in expected),
            (found[n][0] for n in expected),
            (images[n][1].split()[0] for n in expected),
        )
        assert [tuple(map(int, row)) for row in zip(*first, strict=True)] == list(expected.values())
        assert {name: float(images[name][0]) for name in confs} == confs

    false, images = (pd.read_csv(out / f"{name}.csv") for name in ("false_positives", "images"))
    assert [(false["class"] == name).sum() for name in confs] == [
        expected[name][1] for name in confs
    ]
    assert (images["tp"].sum(), images["fp"].sum(), (images["outcome"] == "fp").sum()) == expected[
        "overall"
    ]
    page = json.loads(
        re.search(r'type="application/json">(.*?)</script>', (out / "report.html").read_text())[1]
    )
    shown = {
        target["name"] or "overall": counted(target["runs"][0]["point"])
        for target in page["targets"]
    }
    assert shown == {name: tuple([n] for n in counts) for name, counts in expected.items()}


def test_the_digits_ship_the_one_conf_that_was_certified():
    choice = fpeval.evaluate(DIGITS, V2).choose(max_fppi=0.1)
    assert {*choice.confs.values(), *choice.thresholds.confs.values(), choice.conf} == {0.688}
    assert choice.points[None].boxes.fppi == 0.05


def test_a_gate_takes_its_scope_from_the_flag_then_the_file_then_the_classes(tmp_path, run):
    run("sweep", DIGITS, V2, "--max-fppi", 0.1, "--scope", "each", "--out", tmp_path)
    file = tmp_path / "thresholds.yaml"
    classes = yaml.safe_load(file.read_text())["classes"]
    old = write(tmp_path / "v1.yaml", yaml.dump({"format_version": 1, "classes": classes}))

    def gate(*flags):
        outcome = run("evaluate", DIGITS, V2, "--max-fppi", 0.1, "--json", "--thresholds", *flags)
        return outcome.status, outcome.json["settings"]["scope"]

    assert gate(file) == (0, "each")
    assert gate(file, "--scope", "total") == gate(old) == (1, "total")
    assert gate(old, "--class", 9, "--class", 8) == (0, "each")
    assert "FPPI is 0.6" in run("evaluate", DIGITS, V2, "--max-fppi", 0.1, "--thresholds", old).out


def test_a_class_that_fails_is_the_headline_and_has_no_conf():
    labels = [[]] * 100 + [[(0, G), (1, F)]]
    found = [[(1, G, 0.9)]] * 9 + [[]] * 91 + [[(0, G, 0.95), (1, F, 0.5)]]
    choice = in_memory(labels, found).choose(max_fpr=0.05, scope="each")
    assert choice.thresholds.confs["fire"] is None
    assert (choice.point()["feasible"], choice.point("smoke")["feasible"]) == (False, True)


def test_the_headline_states_the_budget_or_its_failure(run):
    def headline(*flags):
        return " ".join(run(*flags[:1], DIGITS, V2, *flags[1:]).out.split("\n\n")[1].split())

    assert headline("sweep", "--class", 9, "--max-fpr", 0.05).startswith(
        "Ship conf 0.492 for '9': FPR <= 5% holds"
    )
    both = "--class", 3, "--class", 9, "--max-fpr", 0.016
    assert headline("sweep", *both).startswith("No conf to ship for '9'")
    assert "Ship" not in headline("sweep", *both)
    assert headline("evaluate", *both, "--conf", 0.7).startswith(
        "FAIL for '9' (FPR <= 1.6% for each class)"
    )
    assert "Together the classes give FPPI 0.60" in headline(
        "sweep", "--max-fppi", 0.1, "--scope", "each"
    )


def test_a_starved_class_and_a_quieter_conf_are_found():
    labels = [[(0, G), (1, F)]] * 40 + [[]] * 160
    found = [[(0, G, 0.9), (1, F, 0.3)]] * 40 + [[(0, F, 0.4 + n / 1000)] for n in range(160)]
    result = in_memory(labels, found)
    choice = result.choose(max_fppi=0.2)
    assert [(s.name, s.found, s.found_at_own_conf) for s in inside(choice).starved] == [
        ("fire", 0, 40)
    ]
    quieter = inside(choice).quieter[None]
    assert (
        boxes(result.at(quieter.conf).point()) == (40, quieter.false_positives, 40) == (40, 0, 40)
    )
    assert choice.points[None].boxes.fp > 20
    assert not inside(in_memory(labels, found).choose(max_fppi=0.2, scope="each")).starved


@pytest.mark.parametrize("command", ["evaluate", "sweep", "compare"])
def test_a_dead_model_passes_nothing_on_negatives_alone(tmp_path, run, command):
    for n in range(80):
        picture(tmp_path / f"clean/{n}.jpg")
    dead, alive = (
        text_run(tmp_path / "dead", {}),
        text_run(tmp_path / "alive", {"0": [(0, G, 0.02)]}),
    )
    limit = ["--fail-if-worse"] if command == "compare" else ["--max-fpr", 0.05]
    flags = "--all-negative", "--floor", 0.01, *limit
    before = command, tmp_path / "clean", *[alive] * (command == "compare")
    outcome = run(*before, dead, *flags)
    assert (outcome.status, "--all-processed" in outcome.out) == (1, True)
    assert [
        run(*before, dead, *flags, "--all-processed").status,
        run(*before, alive, *flags).status,
    ] == [0, 0]


@pytest.mark.parametrize("option", ["max_fpr", "max_fppi"])
@pytest.mark.parametrize("classes", [3, 80])
def test_the_joint_rate_of_what_ships_holds(classes, option):
    shares = simulate.shipped_trials(classes, option, trials=150)
    assert shares["broken"] <= 0.05
    assert shares["feasible"] > 0.9


class TestOutFolder:
    SWEEP = "sweep", DIGITS, V2, "--class", 9, "--max-fpr"

    def test_another_commands_files_are_moved_aside(self, tmp_path, run):
        run(*self.SWEEP, 0.05, "--out", tmp_path)
        shipped = (tmp_path / "thresholds.yaml").read_text()
        write(tmp_path / "notes.txt", "mine")
        outcome = run("evaluate", DIGITS, V1, "--out", tmp_path)
        assert {path.name for path in (tmp_path / "earlier-1").iterdir()} == {
            "thresholds.yaml",
            "curves.csv",
        }
        assert (tmp_path / "earlier-1/thresholds.yaml").read_text() == shipped
        assert "Moved an earlier command's curves.csv, thresholds.yaml" in outcome.err
        assert [(tmp_path / name).exists() for name in ("thresholds.yaml", "notes.txt")] == [
            False,
            True,
        ]

    def test_thresholds_are_never_replaced_by_different_ones(self, tmp_path, run):
        for budget in (0.05, 0.05, 0.1, 0.2):
            run(*self.SWEEP, budget, "--out", tmp_path)
        files = [*sorted(tmp_path.glob("*/thresholds.yaml")), tmp_path / "thresholds.yaml"]
        assert [fpeval.Thresholds.load(file).budget.max_fpr for file in files] == [0.05, 0.1, 0.2]

    def test_an_input_is_never_lost(self, tmp_path, run):
        run(*self.SWEEP, 0.05, "--out", tmp_path)
        assert (
            run(
                "evaluate",
                DIGITS,
                V2,
                "--thresholds",
                tmp_path / "thresholds.yaml",
                "--out",
                tmp_path,
            ).status
            == 0
        )
        assert (tmp_path / "thresholds.yaml").exists()
        listed = (tmp_path / "images.csv").read_text()
        assert (
            run(
                "evaluate", DIGITS, V1, "--metadata", tmp_path / "images.csv", "--out", tmp_path
            ).status
            == 0
        )
        assert (tmp_path / "earlier-2/images.csv").read_text() == listed
        assert not (tmp_path / "thresholds.yaml").exists()

    def test_python_says_so_too(self, tmp_path, caplog):
        result = fpeval.evaluate(DIGITS, V2, classes="9")
        fpeval.save(result.choose(max_fpr=0.05), tmp_path)
        assert tmp_path / "earlier-1/thresholds.yaml" in fpeval.save(result, tmp_path).moved
        assert "Moved" in caplog.text


@pytest.mark.parametrize("scope", ["total", "each"])
def test_apply_and_the_deploy_line_give_the_counts_with_real_weights(
    scope, weights, tmp_path, run, monkeypatch
):
    from ultralytics import YOLO
    from ultralytics.cfg import entrypoint

    monkeypatch.chdir(tmp_path)
    for source in sorted((DIGITS.parent / "images/val").iterdir())[:40]:
        write(tmp_path / "IMAGES" / source.name, source.read_bytes())
    inputs = "IMAGES", weights, "--all-negative", "--max-fppi", 2, "--empirical"
    settings = "--imgsz", "128x64", "--nms-iou", 0.4, "--max-det", 40
    printed = run("sweep", *inputs, *settings, "--scope", scope, "--out", "ship").out
    document = json.loads((tmp_path / "ship/results.json").read_text())
    expected = [point["boxes"]["fp"] for point in document["classes"].values()]
    assert sum(expected) > 50

    def counts(results):
        return np.bincount(
            np.concatenate([r.boxes.cls for r in results]).astype(int), minlength=10
        ).tolist()

    thresholds = fpeval.Thresholds.load("ship/thresholds.yaml")
    assert (
        counts(thresholds.apply(YOLO(weights).predict("IMAGES", **thresholds.predict_arguments)))
        == expected
    )
    deploy = re.findall(r"^  (\S.*)", printed.partition("Deploy")[2], re.MULTILINE)
    if scope == "total":
        entrypoint(
            shlex.join(
                [
                    *shlex.split(deploy[0]),
                    "save=False",
                    "save_txt=True",
                    f"project={tmp_path}",
                    "name=run",
                ]
            )
        )
        rows = [
            row for file in tmp_path.glob("run/labels/*") for row in file.read_text().splitlines()
        ]
        assert np.bincount([int(row[0]) for row in rows], minlength=10).tolist() == expected
    else:
        names = {"fpeval": fpeval, "YOLO": YOLO, "SOURCE": "IMAGES"}
        exec("\n".join(deploy), names)
        assert counts(names["results"]) == expected

    gate = run("evaluate", *inputs, "--thresholds", "ship/thresholds.yaml", "--json")
    assert (gate.status, gate.json["settings"]["model"]) == (0, document["settings"]["model"])
    with refused(r"measured at imgsz \(128, 64\), but this run at 96"):
        fpeval.evaluate("IMAGES", weights, all_negative=True).at(thresholds, max_fppi=2)
