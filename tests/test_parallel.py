import os
import subprocess
import sys

import pytest

from fpeval.core.parallel import cores, thread_map

# Forking needs a process with one thread, which pytest's workers are not.
CODE = """
import os, time
import numpy as np
from fpeval.core.forks import fork_map, in_background

parent = os.getpid()
def piece(n):
    time.sleep(0.0002)
    return os.getpid(), np.full(n % 7, n)
def fragile(n):
    time.sleep(0.001)
    return n if os.getpid() == parent else os._exit(9)
def faulty(n):
    return int("ok" * (n % 50 == 49) + str(n))

results = fork_map(piece, range(3000), "")
assert [values.tolist() for _, values in results] == [[n] * (n % 7) for n in range(3000)]
assert len({pid for pid, _ in results}) > 1
assert fork_map(fragile, range(100), "") == list(range(100))
with in_background(os.getpid) as wait:
    assert wait() != parent
try:
    fork_map(faulty, range(500), "")
except ValueError as error:
    print(error)
"""


@pytest.mark.skipif(
    cores() < 2 or not hasattr(os, "memfd_create"), reason="needs Linux and two cores"
)
def test_forks_give_a_plain_loops_results_and_its_first_error():
    assert (
        "ok49'"
        in subprocess.run(
            [sys.executable, "-c", CODE], capture_output=True, text=True, check=True
        ).stdout
    )


def test_threads_keep_the_order_and_pass_errors_on():
    assert thread_map(abs, range(-50, 0)) == list(range(50, 0, -1))
    with pytest.raises(ZeroDivisionError):
        thread_map(lambda n: 1 / n, range(-50, 50))
