"""Images that the model never processed."""

from scenes import (
    G,
    boxes,
    refused,
    result_row,
    write,
    yolo_dataset,
)

import fpeval


def test_an_unreadable_image_is_skipped_with_a_json_of_predictions(tmp_path):
    data = yolo_dataset(tmp_path, {"a": [(0, G)], "b": [(0, G)]})
    write(tmp_path / "images/val/b.jpg", "no picture")
    pred = write(tmp_path / "predictions.json", [result_row(n, 0, G, 0.9) for n in "ab"])
    with refused("skip_unreadable"):
        fpeval.evaluate(data, pred)
    assert boxes(fpeval.evaluate(data, pred, skip_unreadable=True).at().point()) == (1, 0, 0)
