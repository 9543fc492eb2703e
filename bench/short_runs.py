#!/usr/bin/env python3
"""What plain `profile` adds to a program of a thousand kernels, and to the replay of a CUDA graph.

Needs a GPU, PyTorch and a built tree. docs/measurements.md explains the figures.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def measure(command: list[str]) -> tuple[float, float]:
    """The seconds that the program prints, and those of the whole command."""
    start = time.monotonic()
    done = subprocess.run(["timeout", "200", *command], capture_output=True, text=True, check=True)
    return float(done.stdout), time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    build = parser.parse_args().build
    programs = {
        "many_kernels": [str(build / "programs/many_kernels")],
        "a graph's replay": [sys.executable, str(ROOT / "bench/programs/replayed.py")],
    }
    for name, command in programs.items():
        with tempfile.TemporaryDirectory() as folder:
            os.environ["WARPSIGHT_CACHE_DIR"] = folder
            profile = [str(build / "bin/warpsight"), "profile", "-o", f"{folder}/run.wsp", "--"]
            prefixes: dict[str, list[str]] = {"native": [], "empty cache": profile, "warm": profile}
            for way, prefix in prefixes.items():
                own, whole = measure([*prefix, *command])
                print(f"{name}, {way}: {1000 * own:.3f} ms by its own clock, {whole:.2f} s in all", flush=True)


if __name__ == "__main__":
    main()
