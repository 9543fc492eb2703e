"""Runs the cases that the command line names: FILE CASE faulty|fixed ... A case is a function that returns its step."""

import fcntl
import os
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

WARM_UP, STEPS = 3, 40
Step = Callable[[int], object]


def main(cases: Mapping[str, Any], synchronize: Callable[[], object]) -> None:
    # Programs that were started together take turns on the GPU. The lock goes when the process does.
    if turns := os.environ.get("TURNS"):
        fcntl.flock(os.open(turns, os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX)
    for variant in sys.argv[2:]:
        step = cases[sys.argv[1]](variant == "fixed")
        for number in range(WARM_UP):
            step(number)
        synchronize()
        start = time.perf_counter()
        for number in range(WARM_UP, WARM_UP + STEPS):
            step(number)
        synchronize()
        print(variant, (time.perf_counter() - start) / STEPS * 1e9, flush=True)
