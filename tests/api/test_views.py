"""Results show only what the manual documents."""

import re

from scenes import DIGITS, ROOT, V1, V2, three_alarms

import fpeval


def test_every_public_attribute_is_in_the_manual(tmp_path):
    result = fpeval.evaluate(DIGITS, V2, classes="9")
    comparison = fpeval.compare(DIGITS, V1, V2, classes="9", resamples=100)
    footage_result = fpeval.video(*three_alarms(tmp_path), all_negative=True)
    results = (
        result,
        result.at(),
        result.choose(max_fpr=0.1),
        comparison,
        comparison.changes(),
        footage_result,
    )
    documented = set(re.findall(r"[`.](\w+)", (ROOT / "docs/python.md").read_text()))
    public = {name for each in results for name in dir(each) if not name.startswith("_")}
    assert len(public) > 25
    assert public - documented == set()
