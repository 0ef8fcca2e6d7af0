import itertools

import pandas as pd
import pytest
from scenes import (
    DIGITS,
    G,
    reason_of,
    text_run,
    three_alarms,
    write,
    write_clip,
    yolo_row,
)

import fpeval


@pytest.fixture
def footage(tmp_path):
    """Ten seconds with alarms at 1.0-1.5 and 6.0-7.0, and five quiet ones."""
    write_clip(tmp_path / "clips/yard.avi", 100)
    write_clip(tmp_path / "clips/gate_2.mp4", 25, fps=5)
    frames = [*range(11, 16), *range(61, 71)]
    return tmp_path / "clips", text_run(
        tmp_path / "run", {f"yard_{n}": [(0, G, 0.8)] for n in frames}
    )


def test_duration_comes_from_the_clips(footage, run):
    events = run("video", *footage, "--all-negative", "--names", "smoke", "--json").json["classes"][
        "smoke"
    ]["events"]
    assert (events["false"], events["false_per_hour"], events["alarm_share"]) == pytest.approx(
        (2, 480, 0.1)
    )


@pytest.mark.parametrize(
    "truth",
    [
        "clip,class,start,end\nyard.avi,smoke,5.5,8.5\ngate_2,smoke,0,2",
        "Video; Class; Start (s); End (s)\nyard;Smoke;00:05,5;8,5\ngate_2.mp4;smoke;0;0:00:02\nyard;;;",
    ],
)
def test_truth_by_hand(footage, tmp_path, truth):
    result = fpeval.video(
        *footage, truth=write(tmp_path / "truth.csv", truth), names=["smoke"], rule="3/5"
    )
    events = result.to_dict()["overall"]["events"]
    expected = {
        "false": 1,
        "false_per_hour": 360,
        "alarm_share": 0.05,
        "caught_share": 0.5,
        "median_delay": 0.7,
    }
    assert {key: events[key] for key in expected} == pytest.approx(expected)
    assert result.events()["start"].tolist() == [1.2, 6.2]


def test_a_truncated_clip_counts_only_what_was_decoded(footage):
    path = footage[0] / "yard.avi"
    write(path, path.read_bytes()[: path.stat().st_size // 2])
    document = fpeval.video(*footage, all_negative=True).to_dict()
    assert (document["counts"]["truncated"], document["overall"]["events"]["false"]) == (
        ["yard.avi"],
        1,
    )
    assert 9 < document["counts"]["hours"] * 3600 < 10


def test_a_stride_that_was_not_given(tmp_path):
    clip = write_clip(tmp_path / "a.avi", 400)
    pred = text_run(tmp_path / "run", {f"a_{n}": [(0, G, 0.8)] for n in range(1, 101)})
    with pytest.raises(fpeval.InputError, match="stride=4"):
        fpeval.video(clip, pred, all_negative=True)
    assert fpeval.video(clip, pred, all_negative=True, stride=4).events()["end"].tolist() == [40]
    (pred / "labels/a_100.txt").unlink()
    assert fpeval.video(clip, pred, all_negative=True).events()["end"].tolist() == [9.9]


def test_an_unreadable_clip(footage, run):
    write(footage[0] / "broken.mp4", "no video")
    assert "broken.mp4 cannot be read" in run("video", *footage, "--all-negative").err
    assert (
        run("video", *footage, "--all-negative", "--skip-unreadable", "--json").json["counts"][
            "clips"
        ]
        == 2
    )


@pytest.mark.parametrize(
    ("flags", "truth", "message"),
    [
        ([], None, "--truth FILE"),
        (["--all-negative", "--rule", "5/3"], None, "N/M"),
        (["--all-negative", "--stride", 2], None, "only 50 frames at --stride 2"),
        ([], "other,0,1,2", "line 2: no clip 'other'"),
        ([], "yard,0,3,2", "line 2: times must be"),
        ([], "yard,0,30,40", "line 2: it starts after the clip's 10 seconds"),
        ([], "yard,dog,1,2", "no class 'dog'"),
    ],
)
def test_refusals(footage, tmp_path, run, flags, truth, message):
    if truth:
        flags = ["--truth", write(tmp_path / "truth.csv", f"clip,class,start,end\n{truth}")]
    outcome = run("video", *footage, *flags)
    assert outcome.status == 2
    assert message in outcome.err


def test_a_budget_that_the_footage_cannot_show(footage, tmp_path, run):
    outcome = run(
        "video", *footage, "--all-negative", "--max-per-hour", 1, "--out", tmp_path / "out"
    )
    assert outcome.status == 1
    assert "needs at least 3 hours" in outcome.out
    assert run("video", *footage, "--all-negative", "--out", tmp_path / "out").status == 0
    assert pd.read_csv(tmp_path / "out/events.csv")["peak_frame"].tolist() == [10, 60]


def test_a_false_smoke_alarm_does_not_catch_a_fire(footage, tmp_path, run):
    write(footage[1] / "labels/yard_64.txt", f"{yolo_row(0, G, 0.8)}\n{yolo_row(1, G, 0.2)}")
    truth = write(tmp_path / "truth.csv", "clip,class,start,end\nyard,fire,5.5,8.5")
    arguments = (
        "video",
        *footage,
        "--truth",
        truth,
        "--names",
        "smoke,fire",
        "--json",
        "--out",
        tmp_path / "out",
    )
    for conf, caught in ((0.25, 0), (0.199, 1)):
        document = run(*arguments, "--conf", conf).json
        events, listed = document["overall"]["events"], pd.read_csv(tmp_path / "out/events.csv")
        assert (events["false"], events["caught"], events["total"]) == (2, caught, 2 + caught)
        assert (listed["false"].sum(), len(listed)) == (2, 2 + caught)
        assert pd.read_csv(tmp_path / "out/intervals.csv")["delay"].count() == caught
        assert "2 of 2, each at its highest" in (tmp_path / "out/report.html").read_text()


def test_classes_do_not_add_up_to_one_alarm(tmp_path):
    clip = write_clip(tmp_path / "a.avi", 10)
    pred = text_run(tmp_path / "run", {f"a_{n}": [(n % 3, G, 0.8)] for n in (1, 2, 3)})
    assert fpeval.video(clip, pred, all_negative=True, rule="2/3").points[None].events.total == 0


def test_a_dead_model_holds_no_budget(footage, tmp_path):
    dead = {"pred": text_run(tmp_path / "dead", {}), "all_negative": True, "max_per_hour": 1000}
    assert reason_of(fpeval.video(footage[0], **dead)).code == "maybe_dead"
    assert fpeval.video(footage[0], **dead, all_processed=True).passed


@pytest.mark.parametrize(
    ("scope", "stride", "cooldown"), [("total", 1, 0.3), ("each", 2, 0), ("total", 3, 1)]
)
def test_what_video_ships_passes_its_gate_and_alarms_alike_in_deployment(
    weights, tmp_path, run, scope, stride, cooldown
):
    import cv2
    from ultralytics import YOLO

    frames = [
        cv2.imread(str(path)) for path in sorted((DIGITS.parent / "images/val").iterdir())[:150]
    ]
    clip, out = write_clip(tmp_path / "yard.avi", frames), tmp_path / "out"
    inputs = "video", clip, weights, "--all-negative", "--max-per-hour", 3000, "--json"
    settings = (
        "--rule",
        "2/3",
        "--rule",
        "2/4",
        "--stride",
        stride,
        "--cooldown",
        cooldown,
        "--imgsz",
        64,
    )
    chosen = run(*inputs, *settings, "--scope", scope, "--out", out)
    gate = run(*inputs, "--thresholds", out / "thresholds.yaml")
    assert (chosen.status, gate.status, gate.json["passed"]) == (0, 0, True)
    for key in ("conf", "rule", "events"):
        assert gate.json["overall"][key] == chosen.json["overall"][key]
    assert run(*inputs, "--thresholds", out / "thresholds.yaml", "--max-per-hour", 100).status == 1

    thresholds = fpeval.Thresholds.load(out / "thresholds.yaml")
    monitor, results = (
        fpeval.Monitor(thresholds),
        YOLO(weights).predict(clip, stream=True, **thresholds.predict_arguments),
    )
    times = ((n * stride - 1) / 10 for n in itertools.count(1))
    raised = [
        (int(name), time)
        for result, time in zip(results, times, strict=False)
        for name in monitor.update(result, time)
    ]
    listed = pd.read_csv(out / "events.csv")
    assert sorted(raised) == sorted(zip(listed["class"], listed["start"], strict=True))
    assert len(raised) == chosen.json["overall"]["events"]["total"] > 0


def test_video_knows_that_it_has_the_review_of_its_thresholds(tmp_path):
    marks = write(tmp_path / "r.csv", "clip,class,start,end,mark\na.avi,0,0.4,0.5,false")
    given, options = three_alarms(tmp_path), {"all_negative": True, "review": marks}
    chosen = fpeval.video(*given, max_per_hour=10_000, **options)
    again = fpeval.video(*given, thresholds=chosen.thresholds, **options)
    assert again.to_dict()["notes"] == chosen.to_dict()["notes"]


@pytest.mark.parametrize(("side", "events"), [(6, 3), (7, 0)])
def test_sizes_apply_to_the_text_predictions_of_a_clip(tmp_path, side, events):
    """The boxes are a fifth of 32 pixels."""
    result = fpeval.video(*three_alarms(tmp_path), all_negative=True, filters={"min_size": side})
    assert result.points[None].events.false == events
