#!/usr/bin/env python3
"""inspect_resources.py LIBRARY...: the time and memory of `inspect --resources`, beside `cuobjdump -res-usage`."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RUNS = 3


def measure(command: list[str]) -> str:
    """The median of the seconds, and the peak of the resident memory."""
    seconds, kilobytes = [], []
    for _ in range(RUNS):
        start = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            kilobytes.append(os.wait4(process.pid, 0)[2].ru_maxrss)
        seconds.append(time.monotonic() - start)
    return f"{statistics.median(seconds):.2f} s, {max(kilobytes) / 1000:,.0f} MB"


def main() -> None:
    cuobjdump = shutil.which("cuobjdump") or str(ROOT / ".deps/cuda/bin/cuobjdump")
    ours = [str(ROOT / "build/bin/warpsight"), "inspect", "--resources", "--format", "json"]
    # All timing comes first, since a child's peak memory starts from its parent's.
    costs = {path: (measure([*ours, path]), measure([cuobjdump, "-res-usage", path])) for path in sys.argv[1:]}
    print("| library | kernels | warpsight | functions | cuobjdump |\n| --- | ---: | ---: | ---: | ---: |")
    for path, (our_cost, their_cost) in costs.items():
        kernels = len(json.loads(subprocess.check_output([*ours, path]))["kernels"])
        functions = subprocess.check_output([cuobjdump, "-res-usage", path]).count(b" Function ")
        print(f"| {Path(path).name} | {kernels:,} | {our_cost} | {functions:,} | {their_cost} |")


if __name__ == "__main__":
    main()
