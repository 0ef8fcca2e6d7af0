"""The cache keeps to its size, and spares what is in use."""

import os
import time

from scenes import (
    refused,
    write,
)

import fpeval
from fpeval.read.predictions import saved


def test_shards_that_are_being_read_are_not_evicted(project, monkeypatch, tmp_path):
    import os

    expected = fpeval.evaluate("data.yaml", "best.pt").at().point()
    load = saved.load

    def evict_then_load(*arguments, **keywords):
        monkeypatch.setattr(saved, "load", load)
        for shard in (tmp_path / ".cache").rglob("*.parquet"):
            os.utime(shard, (0, 0))
        fpeval.evaluate("data.yaml", "best.pt", imgsz=64)
        return load(*arguments, **keywords)

    monkeypatch.setenv("FPEVAL_CACHE_GB", "0")
    monkeypatch.setattr(saved, "load", evict_then_load)
    assert fpeval.evaluate("data.yaml", "best.pt").at().point() == expected


def test_the_cache_drops_what_was_used_least_lately(project, tmp_path, monkeypatch):
    def predict(imgsz):
        before = set(cache.rglob("*.parquet"))
        fpeval.evaluate("data.yaml", "best.pt", imgsz=imgsz)
        return set(cache.rglob("*.parquet")) - before

    cache = tmp_path / ".cache"
    foreign = write(cache / "mine/results.parquet", "not a shard")
    (first,), (second,), (third,) = predict(64), predict(96), predict(128)
    for days, path in enumerate((third, second, first, foreign), start=1):
        os.utime(path, (time.time() - 86400 * days,) * 2)
    assert not predict(64)
    (fourth,) = predict(160)
    room = sum(path.stat().st_size for path in (first, third, fourth)) + 100
    fourth.unlink()
    monkeypatch.setenv("FPEVAL_CACHE_GB", f"{room / 1e9:.9f}")
    predict(160)
    assert set(cache.rglob("*.parquet")) == {first, third, fourth, foreign}
    monkeypatch.setenv("FPEVAL_CACHE_GB", "lots")
    with refused("FPEVAL_CACHE_GB"):
        predict(64)
