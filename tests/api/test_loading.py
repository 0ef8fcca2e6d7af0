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
