"""Guarantees on frames, few cameras, added negatives and small sets."""

import numpy as np
import pytest
import simulate
import simulate_sources as sources
from scenes import (
    DIGITS,
    V2,
    F,
    G,
    in_memory,
    inside,
    reason_of,
    refused,
)
from scipy import stats

import fpeval
from fpeval.core.budget import Budget
from fpeval.core.notes import Note
from fpeval.core.timeline import AlarmRule
from fpeval.decide import per_hour


def at_most(rate, trials):
    return stats.binom.ppf(0.99, trials, rate) / trials


def frames(seed=0, **footage):
    rng = np.random.default_rng(seed)
    return sources.arrays(*sources.draw_frames(sources.Footage(**footage), rng)[:4], rng)


@pytest.mark.parametrize("names", ["roboflow", "ffmpeg"])
def test_claims_on_frames_hold_and_would_not_without_seeing_dependence(names):
    footage = sources.Footage(600, 4, names=names)
    for broken, _ in sources.frame_trials(footage, 100).values():
        assert broken <= at_most(0.05, 100)
    assert sources.frame_trials(footage, 100, group_by="none")["max_fpr"][0] > 0.2


@pytest.mark.parametrize("by_label", [False, True])
def test_independent_images_keep_the_exact_conf(by_label):
    assert min(sources.independent_trials(300, 100, by_label=by_label).values()) >= 0.98


def test_frames_widen_intervals_gates_and_comparisons():
    data, pred = frames(frames=2000, clips=5)
    default, none = (fpeval.evaluate(data, pred, floor=0, group_by=by) for by in (None, "none"))
    wide, narrow = (result.at(0.4).points[None] for result in (default, none))
    for metric in ("fppi_interval", "recall_interval", "precision_interval"):
        assert np.ptp(getattr(wide.boxes, metric)) > 1.5 * np.ptp(getattr(narrow.boxes, metric))
    # Korn and Graubard's bound is Clopper and Pearson's on fewer trials.
    x, n = (
        v / wide.design_effect["fpr"] for v in (wide.images.fp, wide.images.fp + wide.images.tn)
    )
    assert wide.images.fpr_interval[1] == pytest.approx(stats.beta.ppf(0.975, x + 1, n - x), 1e-3)
    chosen = default.choose(max_fpr=0.1)
    assert chosen.point()["holds_for"] == "same sources"
    assert default.at(chosen.thresholds, max_fpr=0.1).passed
    assert not default.at(none.choose(max_fpr=0.1).conf, max_fpr=0.1).passed
    other = frames(frames=2000, clips=5, memory=0.9)[1] | {"score": np.roll(pred["score"], 50)}
    widths = [
        np.ptp(
            inside(fpeval.compare(data, pred, other, floor=0, group_by=by, same_conf=True))
            .rows[1]
            .interval
        )
        for by in (None, "none")
    ]
    assert widths[0] > 1.2 * widths[1]


def test_independent_images_are_promised_new_images():
    assert (
        fpeval.evaluate(DIGITS, V2, classes=9).choose(max_fpr=0.05).point("9")["holds_for"]
        == "new images"
    )


def test_eight_cameras():
    for broken, shipped, _ in sources.camera_trials(60, weather=0).values():
        assert broken <= at_most(0.05, 60)
        assert shipped > 0.7
    scene = frames(frames=2400, clips=8)
    refusal = fpeval.evaluate(*scene, floor=0, group_by="folder").choose(max_fpr=0.1)
    assert reason_of(refusal).facts["advice"].code == "add_same_sources"
    assert refusal.point()["holds_for"] is None
    with refused("needs `group_by=`"):
        fpeval.evaluate(*scene, same_sources=True)


class TestSmallSets:
    def choice(self, negatives, **budget):
        scores = np.random.default_rng(0).permutation(np.linspace(0.1, 0.9, negatives))
        found = [[(0, F, s)] for s in scores] + [[(0, G, 0.99)], []]
        return in_memory([[]] * negatives + [[(0, G)]] * 2, found, names=["smoke"]).choose(**budget)

    @pytest.mark.parametrize(("negatives", "alarms"), [(19, 0), (38, 0), (39, 1), (42, 1), (58, 1)])
    def test_the_conf_that_holds_on_average(self, negatives, alarms):
        choice = self.choice(negatives, max_fpr=0.05)
        assert (choice.feasible, choice.point()["basis"], choice.point()["images"]["fp"]) == (
            False,
            "average",
            alarms,
        )

    def test_the_tightest_budget_is_one_that_ships(self):
        assert self.choice(18, max_fpr=0.05).point()["basis"] == "empirical"
        assert self.choice(42, max_fpr=0.05).point()["tightest"] == {"fpr": 0.069}
        assert self.choice(42, max_fpr=0.069).feasible
        assert not self.choice(42, max_fpr=0.068).feasible

    def test_a_recall_that_no_conf_reaches(self):
        reason = reason_of(self.choice(10, min_recall=0.9))
        assert reason == Note("recall_out_of_reach", found=1, labels=2, recall=0.5)


def test_flicker():
    broken, shipped = sources.flicker_trials(3, 20, 60)
    assert (broken <= at_most(0.05, 60), shipped) == (True, 1)
    alarms = sources.flickering(3, np.random.default_rng(0))
    *_, decision = per_hour.choose(alarms, [AlarmRule(1, 1)], Budget(max_per_hour=2), 0)
    assert decision.reason.code == "other_rule_could_ship"


def test_the_gate_on_50_groups_catches_five_points():
    assert simulate.gate_trials(sources.GROUPS, 30, 0.05) >= 0.75
