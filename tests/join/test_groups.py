"""Which images belong together."""

import pytest
from scenes import (
    inside,
    notes_of,
    refused,
    write,
)

import fpeval


@pytest.mark.parametrize("group_by", ["folder", r"cam\d", r"^(cam\d)/", "Site"])
def test_ways_to_group(tmp_path, group_by):
    data = {f"cam{camera}/{frame}.jpg": [] for camera in (1, 2) for frame in range(3)}
    metadata = write(
        tmp_path / "m.csv", "image,site\n" + "".join(f"{name},{name[:4]}\n" for name in data)
    )
    result = fpeval.evaluate(data, {}, group_by=group_by, metadata=metadata)
    assert (inside(result).run.groups.names, inside(result).run.groups.sizes.tolist()) == (
        ["cam1", "cam2"],
        [3, 3],
    )
    assert notes_of(result.at())["few_groups"]["groups"] == 2


@pytest.mark.parametrize(
    ("group_by", "message"), [("camera", "gives no group for a.jpg"), ("(", "not a valid regex")]
)
def test_a_grouping_that_does_not_fit_is_refused(group_by, message):
    with pytest.raises(fpeval.InputError, match=message):
        fpeval.evaluate({"a.jpg": []}, {}, group_by=group_by)


def test_images_that_a_regex_does_not_match_are_groups_of_their_own():
    data = {name: [] for name in ("cam1_1.jpg", "cam1_2.jpg", "a.jpg", "b.jpg")}
    result = fpeval.evaluate(data, {}, group_by=r"cam\d")
    assert sorted(inside(result).run.groups.sizes) == [1, 1, 2]
    assert notes_of(result)["ungrouped_images"] == {"images": 2}
    with refused("gives no group"):
        fpeval.evaluate(data, {}, group_by="clip")
