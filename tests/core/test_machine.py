"""The limits of this process's own cgroup."""

import os

import pytest
from scenes import write

from fpeval.core import machine

JOB = "system.slice/slurmstepd.scope/job_7"


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def set_up(own, files):
        monkeypatch.setattr(machine, "OWN_CGROUPS", write(tmp_path / "own", own))
        monkeypatch.setattr(machine, "CGROUP", tmp_path)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
        for name, text in files.items():
            write(tmp_path / name, text)

    return set_up


@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        (f"0::/{JOB}/step_0", {f"{JOB}/cpu.max": "400000 100000", f"{JOB}/step_0/cpu.max": "max 100000"}, 4),
        (f"0::/{JOB}", {f"{JOB}/cpu.max": "400000 100000", "system.slice/cpu.max": "300000 100000"}, 3),
        (f"0::/{JOB}", {"system.slice/other/cpu.max": "100000 100000"}, 64),
        ("4:cpu,cpuacct:/slurm/job_7\n3:cpuset:/", {"cpu/slurm/job_7/cpu.cfs_quota_us": "500000", "cpu/slurm/job_7/cpu.cfs_period_us": "100000"}, 5),
        # A container without a namespace of its own sees its group as the root.
        ("4:cpu:/docker/abc", {"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)  # fmt: skip
def test_cores(cgroups, own, files, cores):
    cgroups(own, files)
    assert machine.all_cores() == cores


@pytest.mark.parametrize(
    ("own", "file"),
    [(f"0::/{JOB}/step_0", f"{JOB}/memory.max"), (f"0::/{JOB}", f"{JOB}/memory.high"), ("5:memory:/slurm/job_7", "memory/slurm/job_7/memory.limit_in_bytes")],
)  # fmt: skip
def test_memory(cgroups, own, file):
    import psutil

    used = psutil.Process().memory_info().rss
    cgroups(own, {file: str(used + 50_000_000)})
    assert machine.free_memory() == pytest.approx(50_000_000, abs=5_000_000)
