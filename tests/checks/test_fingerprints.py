"""Filters have no guarantee on the images that suggested them."""

import pytest
from scenes import (
    DIGITS,
    V2,
    distinct_dataset,
    inside,
    reason_of,
    refused,
    specks,
    suggested,
)

import fpeval
from fpeval.checks.fingerprints import fingerprint, has_any_of


def test_a_suggested_filter_has_no_guarantee_though_an_image_is_also_in_train(tmp_path, run):
    _, pred = specks(tmp_path, [f"im{n}" for n in range(160)])
    data = distinct_dataset(tmp_path, {"copy": []}, split="train")
    filters = suggested(tmp_path, run, data, pred, "--max-fpr", 0.1)
    assert run("sweep", data, pred, "--max-fpr", 0.1, "--filters", filters).status == 1


def test_a_suggested_filter_has_no_guarantee_on_a_subset(tmp_path, run):
    stems = [f"im{n}" for n in range(160)]
    filters = suggested(tmp_path, run, *specks(tmp_path / "all", stems))
    part = specks(tmp_path / "part", stems[:100])
    assert run("sweep", *part, "--max-fpr", 0.1, "--filters", filters).status == 1


def test_other_images_of_the_same_names_get_their_guarantee_and_renamed_copies_do_not(
    tmp_path, run
):
    stems = [f"im{n}" for n in range(160)]
    filters = suggested(tmp_path, run, *specks(tmp_path / "own", stems))
    others = specks(tmp_path / "others", stems, seed=1)
    copies = specks(tmp_path / "copies", [f"copy{n}" for n in range(160)])
    statuses = [
        run("sweep", *given, "--max-fpr", 0.1, "--filters", filters).status
        for given in (others, copies)
    ]
    assert statuses == [0, 1]


def names_as_run(numbers):
    return inside(fpeval.evaluate({f"{n}.jpg": [] for n in numbers}, {})).run


@pytest.mark.parametrize("count", [30, 1000, 20_000])
def test_a_part_or_a_larger_set_is_known_and_others_are_not(count):
    text = fingerprint(names_as_run(range(count)).dataset.images)
    assert len(text) < 3000
    assert has_any_of(text, names_as_run(range(count // 3)))
    assert has_any_of(text, names_as_run(range(2 * count)))
    assert not any(
        has_any_of(text, names_as_run(range(n * count, n * count + count))) for n in range(1, 6)
    )


def test_the_form_that_earlier_files_have():
    filters = {"min_size": 8, "suggested_on": "sha256:49d0a6adbf6c278b"}
    choice = fpeval.evaluate(DIGITS, V2, classes="9", filters=filters).choose(max_fpr=0.05)
    assert reason_of(choice).code == "filters_tuned_here"
    with refused("damaged"):
        fpeval.evaluate(DIGITS, V2, filters=filters | {"suggested_on": "names:1:960:AA"}).choose(
            max_fppi=1
        )
