"""Every pair of features, through each command that takes it and through Python, against a recount.

A new feature gets a name in FEATURES, its keywords in `keywords`, and its meaning in `world.py`.
"""

from itertools import combinations, groupby

import numpy as np
import pytest
from scenes import text_run, write, write_clip
from scipy.stats import beta
from world import CAMERAS, NAMES, World, recount, shipped

import fpeval
from fpeval.core.options import EVERY_OPTION, flag_of

FEATURES = ["filters", "review", "negatives", "leakage", "groups", "scope", "held_out", "thresholds", "masks"]  # fmt: skip
MAX_FPR, MAX_FPPI = 0.3, 0.15
every_pair = pytest.mark.parametrize("features", list(combinations(FEATURES, 2)), ids="+".join)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return World(tmp_path_factory.mktemp("world"), seed=0)


def data_of(world, features):
    return world.root / ("leaky.yaml" if "leakage" in features else "data.yaml")


def keywords(world, features, versions=("v2",)):
    """For reading and matching."""
    root = world.root
    by_feature = {
        "filters": {"filters": root / "filters.yaml"},
        "review": {"review": root / "review.csv"},
        "negatives": {
            "negatives": root / "images/negatives",
            "negatives_pred": [root / version / "negatives" for version in versions],
        },
        "groups": {"group_by": "folder"},
        "masks": {"match": "mask"},
    }
    chosen = [by_feature.get(feature, {}) for feature in features]
    return {"floor": 0.01} | {key: value for own in chosen for key, value in own.items()}


def scope_of(features):
    return {"scope": "each"} if "scope" in features else {}


def flags(*dicts):
    words = []
    for name, value in (item for own in dicts for item in own.items()):
        for each in value if isinstance(value, list) else [value]:
            words += [flag_of(name, EVERY_OPTION[name]), *([] if each is True else [each])]
    return words


def figures(document):
    """Notes and reasons are spelled for their reader. All else must be equal."""
    if isinstance(document, list):
        return [figures(item) for item in document]
    if isinstance(document, dict):
        worded = ("notes", "reason", "failures")
        return {key: figures(item) for key, item in document.items() if key not in worded}
    return document


def images_of(world, features, *, held_to_a_budget):
    leaves_out = held_to_a_budget and "leakage" in features
    own = [picture for picture in world.val if not (leaves_out and picture.in_train)]
    return own + (world.negatives if "negatives" in features else [])


def confs_in(document):
    return {name: point["conf"] for name, point in document["classes"].items()}


def counts_in(point):
    images = point["images"]
    alarms = {"false_alarms": images["fp"], "negatives": images["fp"] + images["tn"]}
    return {key: point["boxes"][key] for key in ("tp", "fp", "fn")} | alarms


def assert_recounted(document, some, features, version="v2"):
    confs = confs_in(document)
    assert document["counts"]["images"] == len(some)
    assert counts_in(document["overall"]) == recount(some, version, confs, features)
    for cls, name in enumerate(NAMES):
        assert counts_in(document["classes"][name]) == recount(
            some, version, confs, features, [cls]
        )


def assert_guarantee_is_earned(document, some, features):
    """No bound may be tighter than the exact one for independent images."""
    for classes in [[0], [1]] if "scope" in features else [[0, 1]]:
        counts = recount(some, "v2", confs_in(document), features, classes)
        alarms, negatives = counts["false_alarms"], counts["negatives"]
        assert beta.ppf(0.95, alarms + 1, negatives - alarms) <= MAX_FPR


@every_pair
def test_evaluate(world, run, features):
    given = data_of(world, features), world.root / "v2/val"
    options = keywords(world, features)
    result = fpeval.evaluate(*given, **options)
    for limits in ({}, {"max_fpr": MAX_FPR}):
        limits |= scope_of(features)
        printed = run("evaluate", *given, "--conf", 0.3, "--json", *flags(options, limits))
        reading = result.at(0.3, **limits)
        assert figures(printed.json) == figures(reading.to_dict())
        assert printed.status == (not reading.passed)
        some = images_of(world, features, held_to_a_budget="max_fpr" in limits)
        assert_recounted(printed.json, some, features)
    if "groups" in features:
        assert printed.json["counts"]["groups"] == CAMERAS + 12 * ("negatives" in features)


@every_pair
def test_sweep_and_what_it_ships(world, run, tmp_path, features):
    data = data_of(world, features)
    given = data, world.root / "v2/val"
    options = keywords(world, features)
    budget = {"max_fpr": MAX_FPR} | scope_of(features)
    held_out = {"test_split": "test", "test_pred": world.root / "v2/test"}
    held_out = held_out if "held_out" in features else {}
    printed = run("sweep", *given, "--json", *flags(options, budget, held_out))
    choice = fpeval.evaluate(*given, **options).choose(**budget, **held_out)
    assert (printed.status, choice.feasible) == (0, True)
    assert figures(printed.json) == figures(choice.to_dict())
    some = images_of(world, features, held_to_a_budget=True)
    assert_recounted(printed.json, some, features)
    assert_guarantee_is_earned(printed.json, some, features)
    assert choice.thresholds.scope == ("each" if "scope" in features else "total")

    new = [picture for picture in world.test if not ("leakage" in features and picture.in_train)]
    unreviewed = set(features) - {"review"}
    if held_out:
        assert confs_in(printed.json["test"]) == choice.confs
        assert_recounted(printed.json["test"], new, unreviewed)
        match = keywords(world, {"masks"} & unreviewed)
        by_hand = choice.tested_on(
            fpeval.evaluate(data, held_out["test_pred"], split="test", **match)
        )
        assert_recounted(by_hand.to_dict()["test"], new, unreviewed)

    if "thresholds" in features:
        # The file alone must carry the filters, the confs and the scope.
        file = write(tmp_path / "thresholds.yaml", choice.thresholds.to_yaml())
        plain = keywords(world, set(features) - {"filters"})
        gate = run(
            "evaluate", *given, "--json", *flags(plain, {"thresholds": file, "max_fpr": MAX_FPR})
        )
        reading = fpeval.evaluate(*given, **plain).at(fpeval.Thresholds.load(file), max_fpr=MAX_FPR)
        assert (gate.status, confs_in(gate.json)) == (0, choice.confs)
        assert figures(gate.json) == figures(reading.to_dict())
        assert_recounted(gate.json, some, features)


@every_pair
def test_compare(world, run, features):
    given = data_of(world, features), world.root / "v1/val", world.root / "v2/val"
    options = keywords(world, features, ("v1", "v2")) | scope_of(features)
    options |= {"max_fppi": MAX_FPPI, "resamples": 100}
    printed = run("compare", *given, "--json", *flags(options)).json
    assert figures(printed) == figures(fpeval.compare(*given, **options).to_dict())
    some = images_of(world, features, held_to_a_budget=False)
    recalls = []
    for version, document in zip(("v1", "v2"), printed["runs"], strict=True):
        confs = dict.fromkeys(NAMES, document["overall"]["conf"])
        counts = recount(some, version, confs, features)
        assert counts_in(document["overall"]) == counts
        assert counts["fp"] <= MAX_FPPI * len(some)
        assert recount(world.val, version, confs, features)["fp"] <= MAX_FPPI * len(world.val)
        recalls.append(counts["tp"] / (counts["tp"] + counts["fn"]))
    (row,) = (
        r for r in printed["differences"] if (r["class"], r["metric"]) == ("overall", "recall")
    )
    assert [row["baseline"], row["value"]] == pytest.approx(recalls)


@pytest.mark.parametrize("features", list(combinations(["review", "negatives", "leakage", "groups", "masks"], 2)), ids="+".join)  # fmt: skip
def test_mine(world, run, tmp_path, features):
    given = data_of(world, features), world.root / "v2/val"
    options = keywords(world, features) | {"split": "val", "trust_labels": True, "per_group": 1}
    printed = run("mine", *given, "--json", "--out", tmp_path / "one", *flags(options)).json
    assert printed["images"] == fpeval.mine(*given, tmp_path / "other", **options).images
    confs = dict.fromkeys(NAMES, 0.25)
    some = images_of(world, features, held_to_a_budget=False)
    false = {picture.name: recount([picture], "v2", confs, features)["fp"] for picture in some}
    mined = [name.removeprefix("images/val/") for name in printed["images"]]
    assert printed["false_positives"] == sum(false[name] for name in mined)

    def group(name):
        return name.rpartition("/")[0] if "groups" in features else name

    assert sorted(map(group, mined)) == sorted({group(n) for n in false if false[n]})


@pytest.mark.parametrize("features", list(combinations(["filters", "review", "scope", "thresholds"], 2)), ids="+".join)  # fmt: skip
def test_video(world, run, tmp_path, features):
    """Each camera's pictures are the frames of a clip, a second apart."""
    clips = {camera: list(own) for camera, own in groupby(world.val[:30], lambda p: p.camera)}
    found = {}
    for camera, frames in clips.items():
        write_clip(
            tmp_path / f"clips/{camera}.avi", np.zeros((len(frames), 100, 100, 3), np.uint8), fps=1
        )
        for number, frame in enumerate(frames, start=1):
            found[f"{camera}_{number}"] = [(b.cls, b.corners, b.score) for b in frame.found["v2"]]
    given = tmp_path / "clips", text_run(tmp_path / "pred", found)
    options = {"all_negative": True, "names": "smoke,fire", "cooldown": 0, "floor": 0.01}
    options |= keywords(world, {"filters"} & {*features}) | scope_of(features)
    if "review" in features:
        options["review"] = write(
            tmp_path / "r.csv", "clip,class,start,end,mark\ncam1.avi,smoke,0,3,real"
        )
    confs = {"smoke": 0.25, "fire": 0.25}
    if "thresholds" in features:
        confs = {"smoke": 0.2, "fire": 0.5}
        thresholds = fpeval.Thresholds(classes=confs, filters=options.pop("filters", None))
        options["thresholds"] = write(tmp_path / "thresholds.yaml", thresholds.to_yaml())
    printed = run("video", *given, "--json", *flags(options)).json
    assert figures(printed) == figures(fpeval.video(*given, **options).to_dict())
    for cls, name in enumerate(NAMES):
        events = 0
        for camera, frames in clips.items():
            on = [any(box.cls == cls for box in shipped(f, "v2", confs, features)) for f in frames]
            if "review" not in features or (camera, name) != ("cam1", "smoke"):
                events += sum(alarm for alarm, _ in groupby(on))
        assert 0 < printed["classes"][name]["events"]["false"] == events


@pytest.mark.parametrize("feature", ["filters", "review", "masks"])
def test_each_feature_changes_the_recount(world, feature):
    confs = dict.fromkeys(NAMES, 0.3)
    assert recount(world.val, "v2", confs, [feature]) != recount(world.val, "v2", confs, [])
