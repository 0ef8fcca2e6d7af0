"""The first stages of every command."""

from scenes import (
    refused,
)

import fpeval


def test_weights_that_are_replaced_midway_are_not_mixed(project, monkeypatch):
    import torch

    from fpeval.read.predictions import saved

    load = saved.load

    def load_then_replace(*arguments, **keywords):
        checkpoint = torch.load("old.pt", weights_only=False)
        torch.save(checkpoint | {"epoch": 7}, "best.pt")
        return load(*arguments, **keywords)

    monkeypatch.setattr(saved, "load", load_then_replace)
    with refused("best.pt .*is not what it was"):
        fpeval.evaluate("data.yaml", "best.pt", negatives="empty-scenes")


def test_saved_predictions_of_other_weights_are_not_mixed_in(project):
    import torch

    torch.save(torch.load("old.pt", weights_only=False) | {"epoch": 7}, "new.pt")
    fpeval.predict("data.yaml", "best.pt", "val.parquet")
    fpeval.predict("empty-scenes", "new.pt", "quiet.parquet")
    with refused("quiet.parquet was made with other weights"):
        fpeval.evaluate(
            "data.yaml", "val.parquet", negatives="empty-scenes", negatives_pred="quiet.parquet"
        )
    choice = fpeval.evaluate("data.yaml", "val.parquet").choose(max_fppi=100)
    other = fpeval.evaluate("empty-scenes", "quiet.parquet", all_negative=True)
    with refused("quiet.parquet was made with other weights"):
        choice.tested_on(other)
