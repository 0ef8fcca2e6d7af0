import numpy as np
import pytest
import simulate
from scenes import DIGITS, V2, F, G, alarms, boxes, in_memory, inside, reason_of
from scipy import stats

import fpeval


def detector(negative_scores, hit_scores=(0.999,), **options):
    labels = [[]] * len(negative_scores) + [[(0, G)]] * len(hit_scores)
    found = [[(0, F, score)] for score in negative_scores] + [
        [(0, G, score)] for score in hit_scores
    ]
    return in_memory(labels, found, names=["smoke"], **options)


@pytest.mark.parametrize(("budget", "enough"), [(0.05, 59), (0.01, 299), (0.001, 2995)])
def test_the_fewest_negatives_that_suffice(budget, enough):
    assert detector(np.linspace(0.1, 0.9, enough)).choose(max_fpr=budget).feasible
    short = detector(np.linspace(0.1, 0.9, enough - 1)).choose(max_fpr=budget)
    point = short.point("smoke")
    assert (short.feasible, point["basis"], point["guaranteed"]) == (False, "average", False)
    facts = reason_of(short).facts
    assert (facts["needed"], facts["have"], facts["advice"].code) == (
        enough,
        enough - 1,
        "add_negatives",
    )


@pytest.mark.parametrize("seed", range(20))
def test_fpr_is_held_by_the_neyman_pearson_order_statistic(seed):
    rng = np.random.default_rng(seed)
    n, budget, confidence = (
        rng.integers(500, 3000),
        rng.choice([0.01, 0.05, 0.3]),
        rng.choice([0.8, 0.95, 0.99]),
    )
    scores = np.sort(rng.uniform(0.01, 0.99, n).round(rng.choice([2, 7])).astype(np.float32))
    k = next(k for k in range(1, n + 1) if stats.binom.sf(k - 1, n, 1 - budget) <= 1 - confidence)
    choice = detector(scores).choose(max_fpr=budget, confidence=confidence)
    assert choice.point()["images"]["fp"] == (scores > scores[k - 1]).sum()
    assert np.float32(choice.conf) >= scores[k - 1]


@pytest.mark.parametrize("empirical", [False, True])
@pytest.mark.parametrize(
    "budget",
    [
        {"max_fpr": 0.1},
        {"max_fppi": 0.2},
        {"min_recall": 0.6},
        {"min_precision": 0.7},
        {"max_fpr": 0.3, "max_fppi": 0.5, "min_recall": 0.5},
    ],
)
def test_each_chosen_conf_typed_back_gives_its_counts_and_passes_the_gate(budget, empirical):
    result = fpeval.evaluate(DIGITS, V2, classes="9")
    chosen = result.choose(**budget, empirical=empirical).to_dict()["classes"]["9"]
    assert chosen["feasible"]
    assert chosen["guaranteed"] is not empirical
    assert len(repr(chosen["conf"])) <= 8
    assert chosen["conf"] >= inside(result).floor.conf
    again = result.at(float(repr(chosen["conf"])), **budget, empirical=empirical)
    assert (boxes(again.point()), alarms(again.point())) == (boxes(chosen), alarms(chosen))
    assert again.passed


def test_limits_on_false_alarms_take_the_lowest_conf_and_recall_the_highest():
    result = detector([0.2, 0.4, 0.6, 0.8], [0.3, 0.5, 0.7, 0.9])
    assert boxes(result.choose(max_fpr=0.25, empirical=True).point()) == (2, 1, 2)
    assert boxes(result.choose(max_fppi=0.25, empirical=True).point()) == (3, 2, 1)
    assert boxes(result.choose(min_recall=0.25, empirical=True).point()) == (1, 0, 3)
    assert boxes(result.choose(min_recall=0.25, max_fpr=0.5, empirical=True).point()) == (3, 2, 1)
    assert boxes(result.choose(min_precision=0.6, empirical=True).point()) == (3, 2, 1)


def test_a_false_box_at_the_very_top_does_not_end_the_search_for_precision():
    choice = detector(
        [0.9999, 0.9998, *np.linspace(0.01, 0.2, 300)], np.linspace(0.3, 0.99, 300)
    ).choose(min_precision=0.9)
    assert choice.feasible
    assert choice.point()["boxes"]["tp"] == 300


@pytest.mark.parametrize(
    ("budget", "code", "facts"),
    [
        ({"max_fpr": 0.01, "empirical": True}, "every_conf_finds_nothing", {"labels": 100}),
        ({"max_fpr": 0.05}, "every_conf_finds_nothing", {"labels": 100}),
        ({"max_fpr": 0.5, "min_recall": 0.9}, "no_conf_meets", {}),
        ({"max_fpr": 0}, "perfect_limit", {}),
        ({"max_fppi": 0.001}, "too_few_trials", {"needed": 2996, "have": 200}),
        ({"min_recall": 0.99}, "too_few_trials", {"needed": 299, "have": 100}),
    ],
)
def test_why_a_budget_cannot_be_met(budget, code, facts):
    choice = detector(np.linspace(0.6, 0.9, 100), np.linspace(0.1, 0.5, 100)).choose(**budget)
    assert not choice.feasible
    assert reason_of(choice).code == code
    assert reason_of(choice).facts.items() >= facts.items()
    with pytest.raises(fpeval.InputError, match="its budget was not met"):
        choice.thresholds.of("smoke")


def test_the_data_that_are_said_to_be_enough_are():
    def choice(times):
        return detector([0.95] * 3 * times + [0.1] * 97 * times, [0.9]).choose(max_fpr=0.05)

    assert (reason_of(choice(1)).code, reason_of(choice(1)).facts["growth"]) == (
        "more_would_show",
        5,
    )
    assert choice(5).feasible
    assert not choice(3).feasible


def test_too_few_groups_give_no_guarantee():
    def choice(groups):
        data = {f"{group}/{frame}.jpg": [] for group in range(groups) for frame in range(20)}
        return fpeval.evaluate(data, {}, group_by="folder", floor=0, all_processed=True).choose(
            max_fpr=0.2
        )

    assert choice(30).feasible
    assert reason_of(choice(29)).code == "too_few_groups"


def test_named_classes_decide_and_otherwise_overall():
    labels = [[]] * 100 + [[(0, G), (1, F)]]
    found = [[(1, G, 0.9)]] * 3 + [[]] * 97 + [[(0, G, 0.95), (1, F, 0.5)]]
    assert in_memory(labels, found).choose(max_fpr=0.05).feasible
    assert in_memory(labels, found, classes="smoke").choose(max_fpr=0.05).feasible
    assert not in_memory(labels, found, classes=["smoke", "fire"]).choose(max_fpr=0.05).feasible


def test_the_shared_conf_covers_any_class_firing():
    found = [[(n % 2, F, 0.5 + n / 1000)] for n in range(100)]
    result = in_memory([[]] * 100, found)
    total, each = (result.choose(max_fpr=0.1, empirical=True, scope=s) for s in (None, "each"))
    assert [point.images.fp for point in total.points.values()] == [5, 5, 10]
    assert [point.images.fp for point in each.points.values()] == [10, 10, 20]
    assert (each.conf, total.conf > max(each.confs.values())) == (None, True)


def test_gates():
    result = detector([0.5] * 3 + [0.1] * 97, [0.9])
    assert not result.at(0.25, max_fpr=0.05).passed
    assert result.at(0.25, max_fpr=0.05, empirical=True).passed
    assert result.at(0.6, max_fpr=0.05).passed
    assert reason_of(result.at(0.95, max_fpr=0.05)).code == "finds_nothing"
    blind = detector([0.5] * 3 + [0.4] * 97, [0.9], floor=None).at(0.25, max_fppi=5)
    assert (blind.passed, blind.point()["below_floor"]) == (False, True)


def allowing_for_chance(rate, trials):
    return stats.binom.ppf(0.99, trials, rate) / trials


@pytest.mark.parametrize("option", simulate.BUDGETS)
@pytest.mark.parametrize(
    "world", ["independent images", "tied scores", "bursts with one score", "30 groups of about 20"]
)
def test_budgets_hold_on_new_images(world, option):
    shares = simulate.budget_trials(simulate.WORLDS[world], option, trials=150)
    assert shares["broken"] <= allowing_for_chance(0.05, 150)
    assert shares["feasible"] > 0.1
    assert shares["empirical"] > 0.35 or world == "tied scores"


@pytest.mark.parametrize(
    "world", ["independent images", "overdispersed counts", "30 groups of about 20"]
)
def test_intervals_cover(world):
    assert min(simulate.interval_trials(simulate.WORLDS[world], trials=400).values()) >= 0.93
