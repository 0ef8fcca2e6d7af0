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

# A child's peak memory starts at its parent's, so a small process does the starting.
_LAUNCH = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - start} {usage.ru_maxrss}")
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
    return [str(Path(sys.executable).with_name("fpeval")), *map(str, arguments)]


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
