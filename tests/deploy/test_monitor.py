"""Alarms in deployment, on clocks that are not as steady as a clip's."""

import numpy as np
import pytest
from scenes import F, refused

import fpeval

SMOKE, NOTHING = [[*F, 0.9, 0]], []


def monitor(rule="1/1", cooldown=1):
    classes = {"smoke": fpeval.Entry(0.5, rule)}
    return fpeval.Monitor(
        fpeval.Thresholds(classes=classes, model_names=("smoke",), cooldown=cooldown)
    )


def alarms_at(watching, frames):
    return [seconds for seconds, rows in frames if watching.update(rows, seconds)]


def steady(start, rows, step=0.1, count=10):
    return [(round(start + n * step, 6), rows) for n in range(count)]


@pytest.mark.parametrize("last", [SMOKE, NOTHING])
def test_a_clock_that_restarts_begins_a_new_clip(last):
    frames = [*steady(5000, SMOKE), (5001, last), *steady(0, SMOKE)]
    assert alarms_at(monitor(), frames) == [5000, 0]


@pytest.mark.parametrize(("pause", "cooldown", "expected"), [(60, 1, [0.2, 61.2]), (2, 1, [0.2, 3.2]), (2, 30, [0.2]), (0.5, 0, [0.2])])  # fmt: skip
def test_a_dropout_ends_the_alarm_that_was_on(pause, cooldown, expected):
    frames = [*steady(0, SMOKE), *steady(1 + pause, SMOKE)]
    assert alarms_at(monitor("3/5", cooldown), frames) == expected


@pytest.mark.parametrize("step", [1 / 1000, 1 / 30, 5])
def test_slow_or_uneven_frames_are_no_dropout(step):
    times = np.cumsum(np.random.default_rng(0).uniform(0.5, 2, 200) * step)
    assert len(alarms_at(monitor(cooldown=0), [(time, SMOKE) for time in times])) == 1


@pytest.mark.parametrize("seconds", [float("nan"), float("inf"), None, "now"])
def test_a_time_that_is_no_time_is_refused_and_changes_nothing(seconds):
    watching = monitor()
    assert alarms_at(watching, steady(0, SMOKE, count=2)) == [0]
    with refused("`seconds=` must be"):
        watching.update(NOTHING, seconds)
    assert alarms_at(watching, [*steady(0.2, NOTHING, count=20), (2.2, SMOKE)]) == [2.2]
