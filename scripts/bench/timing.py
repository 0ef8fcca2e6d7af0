"""Time whole processes in pairs."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

# A child's peak memory starts at its parent's, so a small process does the starting. The kernel
# keeps only the largest process's peak, so on Linux the whole family's share is also sampled.
_LAUNCH = """
import glob, os, re, subprocess, sys, threading, time

def family(pid):
    lists = glob.glob(f"/proc/{pid}/task/*/children")
    return [pid, *(p for f in lists for child in open(f).read().split() for p in family(child))]

def kilobytes(pid):
    return int(re.search(r"Pss: +(\\d+)", open(f"/proc/{pid}/smaps_rollup").read())[1])

def sample():
    while not time.sleep(0.1):
        try:
            if len(pids := family(child.pid)) > 1:
                peaks.append(sum(map(kilobytes, pids)))
        except (OSError, TypeError):
            pass

peaks, start, child = [], time.perf_counter(), subprocess.Popen(sys.argv[2:])
threading.Thread(target=sample, daemon=True).start()
_, status, usage = os.wait4(child.pid, 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - start} {max([usage.ru_maxrss, *peaks])}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    answer: dict[str, Any]


def program(*arguments: object) -> list[str]:
    return [sys.executable, str(Path(__file__).with_name("programs.py")), *map(str, arguments)]


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "fpeval", *map(str, arguments)]


def run(arguments: list[str]) -> Timing:
    # Installed packages have their bytecode cached, so ours may cache it too.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.NamedTemporaryFile("r") as report:
        launch = [sys.executable, "-S", "-c", _LAUNCH, report.name, *arguments]
        done = subprocess.run(launch, capture_output=True, text=True, env=environment)
        if done.returncode not in (0, 1) or "Traceback" in done.stderr:
            raise SystemExit(f"{' '.join(arguments)} failed:\n{done.stderr[-2000:]}")
        seconds, peak = map(float, report.read().split())
    start = done.stdout.rfind("\n{") + 1
    answer = json.loads(done.stdout[start:]) if done.stdout[start:].startswith("{") else {}
    return Timing(
        answer.get("seconds", seconds), peak / (1e6 if sys.platform == "darwin" else 1024), answer
    )


def paired(*commands: list[str], rounds: int) -> list[Timing]:
    """Run the commands in turn, `rounds` times, and give each one's medians."""
    runs = [[run(arguments) for arguments in commands] for _ in range(rounds)]
    return [
        Timing(median(t.seconds for t in own), median(t.megabytes for t in own), own[-1].answer)
        for own in zip(*runs, strict=True)
    ]


def row(what: str, ours: Timing, peer_name: str = "", peer: Timing | None = None) -> None:
    cells = [what, f"{ours.seconds:.2f} s, {ours.megabytes:.0f} MB"]
    if peer:
        cells.append(f"{peer_name}: {peer.seconds:.2f} s, {peer.megabytes:.0f} MB")
        cells.append(f"{ours.seconds / peer.seconds:.3g}")
    print(f"| {' | '.join(cells)} |", flush=True)


def agree(ours: float, theirs: float, within: float = 1e-9) -> None:
    if not abs(ours - theirs) <= within:
        raise SystemExit(f"The answers differ: {ours} against {theirs}.")
