from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
import simulate
from scipy import stats

from fpeval import Budget
from fpeval.core.notes import Note
from fpeval.core.timeline import AlarmRule, Timeline, Truth
from fpeval.count.events import Alarms, FrameScores
from fpeval.decide import per_hour


def alarms_on(clips, cooldown=1.0, intervals=(), fps=10):
    """`clips` are lists of each frame's top score; `intervals` are (clip, start, end)."""
    timeline = Timeline.of([np.arange(len(clip) + 1) / fps for clip in clips])
    clip, start, end = np.array(intervals, float).reshape(-1, 3).T
    clip, scores = clip.astype(int), np.concatenate(clips).astype(np.float32)
    truth = Truth(0 * clip, clip, start + timeline.offsets[clip], end + timeline.offsets[clip])
    frames = np.flatnonzero(scores)
    return Alarms(timeline, [FrameScores(frames, scores[frames], frames, truth)], cooldown)


def pattern(text):
    return [0.9 * (frame == "x") for frame in text]


@pytest.mark.parametrize(
    ("clips", "rule", "cooldown", "spans"),
    [
        pytest.param(["....."], "1/1", 1, [], id="quiet"),
        pytest.param([".xx..x"], "1/1", 0, [(1, 3), (5, 6)], id="no cooldown"),
        pytest.param([".xx..x"], "1/1", 0.2, [(1, 3), (5, 6)], id="a gap of exactly the cooldown"),
        pytest.param([".xx..x"], "1/1", 0.21, [(1, 6)], id="a shorter gap"),
        pytest.param(["x.x.x...."], "3/5", 0, [(4, 5)], id="three of five"),
        pytest.param(
            ["xxx......"], "3/5", 0, [(2, 5)], id="it stays on while they are in the window"
        ),
        pytest.param(["..x", "x.."], "1/1", 9, [(2, 3), (3, 4)], id="clips never merge"),
        pytest.param(["..x", "x.."], "2/2", 9, [], id="nor share a window"),
    ],
)
def test_hand_worked(clips, rule, cooldown, spans):
    (events,) = alarms_on([pattern(clip) for clip in clips], cooldown).at(
        0.25, AlarmRule.parse(rule)
    )
    assert list(zip(events.first, events.stop, strict=True)) == spans


def frame_by_frame(clips, needed, window, cooldown, intervals, conf):
    """Times are whole frames, so nothing is rounded."""
    false, delays, alarm_frames, free_frames = 0, {}, 0, 0
    for number, scores in enumerate(clips):
        own, events = [i for i in intervals if i[0] == number], []
        for frame in range(len(scores)):
            on = sum(s > conf for s in scores[max(frame + 1 - window, 0) : frame + 1]) >= needed
            free = not any(start <= frame < end for _, start, end in own)
            alarm_frames, free_frames = alarm_frames + (on and free), free_frames + free
            if on and events and (events[-1][1] == frame or frame - events[-1][1] < cooldown):
                events[-1][1] = frame + 1
            elif on:
                events.append([frame, frame + 1])
        for first, stop in events:
            hit = [i for i in own if i[1] < stop and first < i[2]]
            false += not hit
            for interval in hit:
                delays.setdefault(interval, max(first - interval[1], 0))
    return (
        false,
        [delays.get(interval, np.nan) for interval in intervals],
        alarm_frames,
        free_frames,
    )


@pytest.mark.parametrize("seed", range(150))
def test_equals_a_frame_by_frame_oracle(seed):
    rng = np.random.default_rng(seed)
    clips = [rng.integers(10, size=rng.integers(2, 60)) / 10 for _ in range(rng.integers(1, 4))]
    window, cooldown, conf = rng.integers(1, 8), rng.integers(6), rng.integers(3, 9) / 10 + 0.05
    needed = rng.integers(1, window + 1)
    intervals = [
        (clip, *np.sort(rng.choice(len(clips[clip]) + 1, 2, replace=False)))
        for clip in rng.integers(len(clips), size=rng.integers(4))
    ]
    in_seconds = [(clip, start / 10, end / 10) for clip, start, end in intervals]
    alarm = alarms_on(clips, float(Fraction(int(cooldown), 10)), in_seconds)
    (events,) = alarm.at(conf, AlarmRule(needed, window))
    false, delays, alarm_frames, free_frames = frame_by_frame(
        clips, needed, window, cooldown, intervals, conf
    )
    assert events.false.sum() == false
    assert 10 * events.delay == pytest.approx(delays, nan_ok=True, abs=1e-6)
    assert (
        10 * alarm.free_seconds([(events.rises, events.falls)]),
        36000 * alarm.free_hours,
    ) == pytest.approx((alarm_frames, free_frames), abs=1e-6)


def test_on_one_clip_the_interval_is_poissons():
    alarm = alarms_on([pattern(("x" + "." * 599) * 3)], fps=1)
    bounds = [alarm.rate_bound(alarm.at(0.25, AlarmRule(1, 1)), level) for level in (0.025, 0.975)]
    assert bounds == pytest.approx([stats.chi2.ppf(0.025, 6), stats.chi2.ppf(0.975, 8)])


def test_intervals_cover_when_clips_differ():
    assert simulate.hourly_trials(clips=30, per_hour=2, spread=2, trials=400) >= 0.93


def choose(scores, limit, rules=("1/1",), intervals=(), empirical=False):
    alarms, budget = (
        alarms_on([scores], 1, intervals, fps=1),
        Budget(max_per_hour=limit, empirical=empirical),
    )
    conf, rule, decision = per_hour.choose(
        alarms, [*map(AlarmRule.parse, rules)], budget, floor=0.01
    )
    return SimpleNamespace(
        conf=conf, rule=rule, reason=decision.reason, confidence=decision.limits[0].confidence
    )


def test_the_lowest_conf_whose_bound_holds():
    scores = np.zeros(10 * 3600)
    scores[::360] = np.linspace(0.99, 0.1, 100)
    allowed = max(k for k in range(100) if stats.chi2.ppf(0.95, 2 * k + 2) / 2 / 10 <= 5)
    scores[::360] = scores[::360].reshape(10, 10).T.ravel()
    assert (scores > choose(scores, 5).conf).sum() == allowed
    assert (scores > choose(scores, 5, empirical=True).conf).sum() == 50


@pytest.mark.parametrize("intervals", [(), [(0, 100, 200)]])
@pytest.mark.parametrize("empirical", [False, True])
def test_an_alarm_that_is_always_on_is_never_chosen(intervals, empirical):
    scores = np.full(5 * 3600, 0.3)
    scores[100:200] = 0.9
    assert 0.3 < choose(scores, 2, intervals=intervals, empirical=empirical).conf < 0.9


def test_too_little_footage_says_how_much_is_enough():
    reason = choose(np.zeros(3600), 1).reason
    assert (reason.code, round(reason.facts["needed"], 2), reason.facts["hours"]) == (
        "too_few_hours",
        3,
        1,
    )
    assert choose(np.zeros(3 * 3600), 1).reason is None


def test_the_rule_that_catches_most_wins():
    scores = np.zeros(10 * 3600)
    scores[::100], scores[1010:1030] = 0.9, 0.6
    setting = choose(scores, 1, ["1/1", "3/5"], [(0, 1010, 1030)])
    assert (str(setting.rule), setting.reason, setting.confidence) == ("3/5", None, 0.975)
    assert choose(scores, 1, ["1/1"], [(0, 1010, 1030)]).reason.facts["reason"] == Note(
        "every_conf_catches_nothing"
    )
