"""The one rule for what an image's camera is."""

from scenes import (
    specks,
    write,
)

import fpeval


def test_a_campaign_is_no_camera(tmp_path):
    data, pred = specks(tmp_path, [f"im{n}" for n in range(20)])
    rows = "".join(f"im{n}.jpg,spring,gate\n" for n in range(20))
    facts = write(tmp_path / "facts.csv", f"image,campaign,camera\n{rows}")
    (spot,) = fpeval.evaluate(data, pred, metadata=facts).at().causes()["repeat_offenders"]
    assert spot["camera"] == "gate"
