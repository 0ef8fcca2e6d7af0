"""Where compared runs are read."""

from scenes import (
    DIGITS,
    V2,
    picture,
    text_run,
)

import fpeval


def test_added_negatives_do_not_loosen_the_fppi_of_a_comparison(tmp_path):
    for n in range(240):
        picture(tmp_path / f"quiet/q{n}.jpg", shade=n)
    runs, options = (V2.parents[1] / "v1/predict-val", V2), {"classes": "9", "max_fppi": 0.05}
    added = {"negatives": tmp_path / "quiet", "negatives_pred": [text_run(tmp_path / "n", {})] * 2}
    plain = fpeval.compare(DIGITS, *runs, **options).differences()[0]
    mixed = fpeval.compare(DIGITS, *runs, **options, **added, all_processed=True).differences()[0]
    assert (mixed["baseline"], mixed["value"]) == (plain["baseline"], plain["value"])
