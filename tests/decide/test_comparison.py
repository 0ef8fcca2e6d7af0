import re
import shlex

import numpy as np
import pandas as pd
import pytest
import simulate
from scenes import (
    DIGITS,
    V1,
    V2,
    F,
    G,
    boxes,
    evaluate_json,
    failures_of,
    inside,
    notes_of,
    random_scenes,
    text_run,
    yolo_dataset,
)
from scipy import stats

import fpeval
from fpeval.api.compare import short_names
from fpeval.core.notes import Note
from fpeval.count.uncertainty.bootstrap import Resampled, denominators, draw_weights, images_drawn


def arrays(seed=0, **world):
    rng = np.random.default_rng(seed)
    scene = simulate.draw_scene(simulate.World(**world), rng)
    return simulate.as_arrays(scene, simulate.draw_scores(scene, rng))


def part(pred, keep):
    return {key: column[keep] for key, column in pred.items()}


def rows(comparison, name="overall"):
    return {row["metric"]: row for row in comparison.differences() if row["class"] == name}


@pytest.mark.parametrize(("classes", "images"), [(1, 40), (4, 150)])
def test_a_resample_equals_evaluating_its_images_afresh(tmp_path, classes, images):
    labels, results = random_scenes(seed=1, images=images, classes=classes)
    for row, score in zip(results, np.random.default_rng(0).permutation(len(results)), strict=True):
        row["score"] = (int(score) + 1) / 10_000
    ranked, weights = (
        inside(evaluate_json(tmp_path, labels, results)).by_class,
        draw_weights(images, range(5), seed=0),
    )
    totals = denominators(ranked, weights, images_drawn(ranked.groups, weights))
    resampled = Resampled(ranked, weights, totals)
    kept = resampled.counts["fppi"].most_within(0.5 * resampled.totals["fppi"])
    for n in range(5):
        drawn = np.arange(images).repeat(weights[:-1, n].astype(int)).tolist()

        def copies(table, key, drawn=drawn):
            return [
                row | {key: new}
                for new, old in enumerate(drawn)
                for row in table
                if row[key] == old
            ]

        again = labels | {
            "images": copies(labels["images"], "id"),
            "annotations": copies(labels["annotations"], "image_id"),
        }
        afresh = evaluate_json(tmp_path, again, copies(results, "image_id"))
        points = afresh.choose(max_fppi=0.5, empirical=True, scope="each").to_dict()["classes"]
        for cls, point in enumerate(points.values()):
            for metric, side in (("recall", "boxes"), ("fppi", "boxes"), ("fpr", "images")):
                assert resampled.rate(metric, kept)[cls, n] == pytest.approx(point[side][metric])
            assert resampled.ap()[cls, n] == pytest.approx(point["summary"]["ap"], abs=1e-12)
            assert resampled.lamr()[cls, n] == pytest.approx(point["summary"]["lamr"])


@pytest.mark.parametrize("rule", [{}, {"max_fpr": 0.1}, {"max_fppi": 0.3}, {"max_fppi": 50}])
@pytest.mark.parametrize(
    "rescale", [np.sqrt, np.square, lambda score: score / 2, lambda score: 0.5 + score / 2]
)
def test_rescaled_scores_make_no_difference(rule, rescale):
    data, pred = arrays(classes=2)
    comparison = fpeval.compare(
        data, pred, pred | {"score": rescale(pred["score"])}, resamples=100, **rule
    )
    assert {(r["delta"], tuple(r["interval"]), r["verdict"]) for r in comparison.differences()} == {
        (0, (0, 0), "unclear")
    }
    # As it stands, a rescaled run raises more alarms or finds less.
    assert comparison.passed == bool(rule)


@pytest.mark.parametrize(
    "rule", [{"max_fppi": 50}, {"conf": 0.1}, {"conf": 0.5, "same_conf": True}]
)
def test_a_higher_floor_makes_no_difference(rule):
    data, pred = arrays()
    comparison = fpeval.compare(data, pred, part(pred, pred["score"] > 0.3), resamples=100, **rule)
    document = comparison.to_dict()
    assert {row["delta"] for row in document["differences"]} == {0}
    assert min(run["overall"]["conf"] for run in document["runs"]) >= 0.3
    assert notes_of(comparison)["cut_to_floor"]["run"] == "run1"


def test_each_run_is_read_at_the_baselines_false_positives_and_as_evaluate_reads_it():
    document = fpeval.compare(DIGITS, V1, V2, resamples=200).to_dict()
    budget = fpeval.evaluate(DIGITS, V1).at(0.25).point("9")["boxes"]["fp"]
    recall = next(
        r for r in document["differences"] if (r["class"], r["metric"]) == ("9", "recall")
    )
    for run, pred, side in zip(document["runs"], (V1, V2), ("baseline", "value"), strict=True):
        point = run["classes"]["9"]
        assert (point["boxes"]["fp"], point["boxes"]["recall"]) == (budget, recall[side])
        assert boxes(fpeval.evaluate(DIGITS, pred).at(point["conf"]).point("9")) == boxes(point)
    ap = next(r for r in document["differences"] if (r["class"], r["metric"]) == ("overall", "ap"))
    assert (ap["value"], ap["verdict"]) == (
        pytest.approx(document["runs"][1]["overall"]["summary"]["ap"]),
        "better",
    )
    assert document == fpeval.compare(DIGITS, V1, V2, resamples=200).to_dict()


def test_changes_and_mcnemar_by_hand():
    data = [[(*G, 0)]] * 3 + [[]] * 20
    hit, false = [(*G, 0.9, 0)], [(*F, 0.9, 0)]
    old = [hit, hit, []] + [false] * 3 + [[]] * 17
    new = [hit, [], hit] + [[]] + [false] * 12 + [[]] * 7
    comparison = fpeval.compare(data, old, new, same_conf=True, floor=0)
    document = comparison.to_dict()
    change = document["changes"][-1]
    assert change["false_positives"] == {"new": 10, "fixed": 1, "shared": 2}
    assert change["objects"] == {"lost": 1, "gained": 1}
    assert change["false_alarms"]["mcnemar_p"] == pytest.approx(stats.binomtest(1, 11).pvalue)
    listed = comparison.changes().columns()
    assert listed["image"][np.isin(listed["change"], ["fixed", "lost", "gained"])].tolist() == [
        "3",
        "1",
        "2",
    ]
    assert [row["runs_agree"] for row in document["likely_missing_labels"]] == [True] * 2 + [
        False
    ] * 10
    assert rows(comparison)["fpr"]["verdict"] == "worse"
    assert not comparison.passed


@pytest.mark.parametrize("rescale", [np.sqrt, np.square])
def test_the_gate_holds_each_run_at_its_conf_unless_a_budget_will_choose_it_again(rescale):
    data, pred = arrays()
    runs = data, pred, pred | {"score": rescale(pred["score"])}
    failed = fpeval.compare(*runs, floor=0, fail_if_worse=True)
    worse = failures_of(failed)[0].facts
    assert worse["metric"] == ("fppi" if rescale is np.sqrt else "recall")
    assert worse["where"] == Note("at_conf", conf=0.25)
    assert inside(failed).passing_confs == pytest.approx([0.25, rescale(0.25)], abs=0.02)
    assert fpeval.compare(*runs, floor=0, conf=inside(failed).passing_confs).passed
    assert fpeval.compare(*runs, floor=0, conf=0.25, max_fppi=0.3).passed
    assert not fpeval.compare(*runs, floor=0, same_conf=True).passed


def test_more_false_alarms_at_the_conf_fail_whatever_the_recall_and_the_printed_command_passes(run):
    failed = run("compare", DIGITS, V1, V2, "--conf=0.25", "--fail-if-worse", "--class", 8)
    assert failed.status == 1
    assert failed.out.split("\n\n")[1].startswith(
        "FAIL: v2 is worse in FPPI at conf 0.25: 8 (0.075 against 0.01667)"
    )
    (command,) = re.findall(r"^  fpeval (.*)", failed.out, re.MULTILINE)
    assert run(*shlex.split(command)).status == 0


def test_no_conf_is_offered_for_a_run_that_is_worse_at_every_conf():
    assert inside(fpeval.compare(DIGITS, V2, V1, fail_if_worse=True)).passing_confs is None


@pytest.mark.parametrize("rule", [{}, {"max_fppi": 1}])
def test_fewer_false_alarms_at_equal_recall_are_better(rule):
    data = [[(*G, 0)]] * 80
    noisy = [[(*G, 0.8, 0), (*F, 0.9 if n % 2 else 0.02, 0)] for n in range(80)]
    quiet = [[(*G, 0.8, 0), (*F, 0.9 if n < 3 else 0.01 + n / 1000, 0)] for n in range(80)]
    forward, back = (
        fpeval.compare(data, *runs, floor=0, **rule) for runs in ((noisy, quiet), (quiet, noisy))
    )
    row = rows(forward)["fppi_at_recall"]
    assert (row["baseline"], row["value"], row["verdict"]) == (40 / 80, 3 / 80, "better")
    assert (rows(forward)["recall"]["verdict"], forward.passed) == ("unclear", True)
    worse = {
        (each.facts["metric"], each.facts["where"].code)
        for each in failures_of(back)
        if each.facts.get("where")
    }
    assert ("fppi", "at_equal_recall" if rule else "at_equal_recall_from") in worse
    assert [each.point.conf for each in inside(forward).replacements] == [0.25] * (not rule)


@pytest.mark.parametrize("seed", range(5))
def test_a_replacement_is_the_highest_conf_that_finds_as_much(seed):
    rng = np.random.default_rng(seed)
    scene = simulate.draw_scene(simulate.World(images=100), rng)
    old, new = simulate.draw_scores(scene, rng), simulate.draw_scores(scene, rng, 3)
    new = simulate.Scores(new.hit**3, new.false**3)
    (offer,) = inside(
        fpeval.compare(*simulate.as_arrays(scene, old, new), floor=0, resamples=100)
    ).replacements
    kept = [scores[scores > np.float32(offer.point.conf)] for scores in (new.hit, new.false)]
    assert len(kept[1]) <= (old.false > 0.25).sum()
    assert offer.point.conf == 0.25 or kept[0].min() < kept[1].min(initial=1)


@pytest.mark.parametrize(
    "flags",
    [[], ["--scope", "each"], ["--max-fppi", 0.2], ["--class", 9, "--class", 3], ["--same-conf"]],
)
def test_what_changed_overall_is_the_sum_of_the_csv(tmp_path, run, flags):
    *classes, overall = run(
        "compare", DIGITS, V1, V2, *flags, "--resamples", 100, "--json", "--out", tmp_path
    ).json["changes"]
    listed = pd.read_csv(tmp_path / "changes.csv")["change"]
    false = pd.read_csv(tmp_path / "false_positives.csv")["run"]
    for part in ("false_positives", "objects"):
        for kind, count in overall[part].items():
            assert count == (listed == kind).sum() == sum(row[part][kind] for row in classes)
    assert (false == "v2").sum() == listed.isin(["new", "shared"]).sum()


def test_what_cannot_be_judged_neither_passes_nor_leads(tmp_path, run):
    data = yolo_dataset(tmp_path / "data", {f"{n}": [(n % 2, G)] for n in range(60)})
    pred = text_run(tmp_path / "run", {f"{n}": [(n % 2, G, 0.9)] for n in range(60)})
    arguments = "compare", data, pred, pred, "--max-fpr", 0.05, "--fail-if-worse"
    outcome = run(*arguments)
    assert (outcome.status, "n/a against" in outcome.out) == (1, False)
    assert "for 'smoke', 'fire' in recall" in outcome.out.split("\n\n")[1].splitlines()[0]
    assert run(*arguments, "--scope", "each").status == 0
    negatives = [[]] * 50, [[(*G, 0.9, 0)]] * 50, [[(*G, 0.9, 0)]] * 50
    assert [fpeval.compare(*negatives, **rule).passed for rule in ({}, {"max_fppi": 2})] == [
        True,
        False,
    ]


@pytest.mark.parametrize("rule", [{}, {"max_fpr": 0.1}, {"same_conf": True}])
def test_three_runs_or_more_are_ranked_against_the_best(rule):
    rng = np.random.default_rng(0)
    scene = simulate.draw_scene(simulate.World(), rng)
    runs = [simulate.draw_scores(scene, rng, skill) for skill in (0.3, 2, -0.5, 2)]
    ranking = inside(
        fpeval.compare(*simulate.as_arrays(scene, *runs), floor=0, run_names=list("abcd"), **rule)
    ).ranking
    assert (sorted(ranking.order[:2]), ranking.order[2:], ranking.tied) == (
        ["b", "d"],
        ["a", "c"],
        ranking.order[1:2],
    )


def test_the_ranking_is_one_table(run):
    printed = run(
        "compare", DIGITS, V1, V2, V2, "--class", 9, "--name", "a", "--name", "b", "--name", "c"
    ).out
    assert "b is the best of 3 runs for '9'.\nc cannot be told from it." in printed
    assert printed.count("\n──") == 1


def test_a_dead_model_fails_even_where_the_loss_is_not_significant():
    comparison = fpeval.compare([[(*G, 0)], []], [[(*G, 0.9, 0)], []], [[], []])
    assert rows(comparison)["recall"]["verdict"] == "unclear"
    assert failures_of(comparison) == [Note("run_finds_nothing", run="run2", name="0")]


def test_one_class_of_eighty_that_gets_worse_is_caught():
    data, pred = arrays(images=6000, classes=80)
    gone = (
        (pred["class"] == 7)
        & (np.arange(len(pred["class"])) < len(data["class"]))
        & (np.arange(len(pred["class"])) % 3 == 0)
    )
    comparison = fpeval.compare(data, pred, part(pred, ~gone), floor=0, resamples=300)
    worse = failures_of(comparison)[0].facts
    assert (worse["metric"], worse["figures"][0].facts["name"]) == ("recall", "7")


def test_an_fpr_budget_needs_negatives():
    with pytest.raises(fpeval.InputError, match="no FPR to equalise"):
        fpeval.compare([[(*G, 0)]], [[]], [[]], max_fpr=0.1)


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (
            ["runs/detect/train/weights/best.pt", "runs/detect/train2/weights/best.pt"],
            ["train", "train2"],
        ),
        (["m/best.pt", "m/best.onnx"], ["best.pt", "best.onnx"]),
        (["a/val", "a/val"], ["val#1", "val#2"]),
    ],
)
def test_short_names(paths, names):
    assert short_names(paths) == names


@pytest.mark.parametrize(
    ("world", "same_conf"), [("independent images", False), ("overdispersed counts", True)]
)
def test_difference_intervals_cover(world, same_conf):
    assert (
        min(simulate.difference_trials(simulate.WORLDS[world], 100, same_conf=same_conf).values())
        >= 0.93
    )


@pytest.mark.parametrize("classes", [1, 20])
def test_equally_good_models_seldom_trip_the_gate(classes):
    assert simulate.gate_trials(simulate.World(classes=classes), trials=60) <= 0.05


def test_a_ten_point_loss_on_500_objects_is_caught():
    assert simulate.gate_trials(simulate.World(), trials=100, loss=0.1) >= 0.9


def test_resampling_a_few_classes_at_a_time_changes_nothing(monkeypatch):
    from fpeval.decide import measuring

    whole = inside(fpeval.compare(DIGITS, V2, V1, resamples=200)).paired.measured
    monkeypatch.setattr(measuring, "FIGURES_AT_ONCE", 400)
    pieces = inside(fpeval.compare(DIGITS, V2, V1, resamples=200)).paired.measured
    assert whole.fails.any() and (whole.fails == pieces.fails).all()
    np.testing.assert_allclose([whole.low, whole.high], [pieces.low, pieces.high], atol=1e-12)
