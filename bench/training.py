#!/usr/bin/env python3
"""What profiling costs a PyTorch training run, in GPU time and in wall time, with ncu beside it on one step.

Needs a GPU, PyTorch and a built tree. docs/measurements.md explains the figures.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from physics import checked

ROOT = Path(__file__).resolve().parent.parent
STEPS_FOR_GPU_TIME = 200
HOTTEST = 10

Kernel = dict[str, Any]


def seconds_of(prefix: list[str], steps: int, timeout: float = 600, proof: str = "") -> float | None:
    """None if it ran out of time. `proof` must be in its standard error."""
    training = [sys.executable, str(ROOT / "tests/gpu/workloads/transformer.py"), str(steps)]
    start = time.monotonic()
    done = subprocess.run(["timeout", str(timeout), *prefix, *training], capture_output=True, text=True, check=False)
    if done.returncode not in (0, 124) or proof not in done.stderr:
        sys.exit(f"status {done.returncode}: {done.stderr[-1000:]}")
    return time.monotonic() - start if done.returncode == 0 else None


class Profiler:
    def __init__(self, build: Path, folder: str) -> None:
        self.warpsight = str(build / "bin/warpsight")
        self.profile = f"{folder}/training.wsp"
        self.cache = os.environ["WARPSIGHT_CACHE_DIR"] = f"{folder}/cache"

    def run(self, steps: int, *options: str) -> tuple[float, dict[str, Kernel]]:
        seconds = seconds_of([self.warpsight, "profile", "-o", self.profile, *options, "--"], steps)
        report = subprocess.check_output([self.warpsight, "report", "--format", "json", self.profile])
        return seconds or float("inf"), {kernel["id"]: kernel for kernel in checked(json.loads(report))["kernels"]}


def shares_of_launches(kernels: list[Kernel]) -> str:
    """The two things that make a launch dear."""
    launches = sum(kernel["launches"] for kernel in kernels)
    probed = sum(kernel.get("probed_time", {}).get("launches", 0) for kernel in kernels)
    sampled = sum(kernel["collected"]["stalls"].get("launches", 0) for kernel in kernels)
    return f"of {launches:,} launches, {probed:,} were probed and {sampled:,} sampled for stalls"


def beside(seconds: float, native: float) -> str:
    return f"{seconds:.1f} s, {seconds - native:+.1f} s, {seconds / native - 1:+.1%}"


def print_wall_time(profiler: Profiler, steps: int, peer: Path) -> None:
    native = seconds_of([], steps) or float("inf")
    print(f"{steps} steps, native: {native:.1f} s")
    least = seconds_of(["env", f"CUDA_INJECTION64_PATH={peer}"], steps, proof="kernel_records: timed")
    print(f"CUPTI's records of kernels alone: {beside(least or float('inf'), native)}")
    shutil.rmtree(profiler.cache)
    for cache in ("empty", "warm"):
        seconds, kernels = profiler.run(steps)
        counted = [kernel["collected"]["counts"]["status"] == "exact" for kernel in kernels.values()]
        print(
            f"{cache} cache: {beside(seconds, native)}; counted "
            f"{sum(counted[:HOTTEST])} of the {HOTTEST} hottest kernels, {sum(counted)} of all {len(counted)}"
        )
        print(f"  {shares_of_launches(list(kernels.values()))}")


def print_gpu_time(profiler: Profiler) -> None:
    untouched = profiler.run(STEPS_FOR_GPU_TIME, "--collect", "time")[1]
    for collected in ("counts", "memory"):
        probed = profiler.run(STEPS_FOR_GPU_TIME, "--collect", collected, "--every-launch")[1]
        times = {
            key: (probed[key]["time"]["total_ns"], kernel["time"]["total_ns"]) for key, kernel in untouched.items()
        }
        after, before = map(sum, zip(*times.values(), strict=True))
        print(f"GPU time with {collected} on every launch: {after / before:.3f}x")
        for key, (its_after, its_before) in times.items():
            name = untouched[key]["display_name"]
            if "nvjet" in name or "wgmma" in name or its_after - its_before > 0.005 * before:
                print(f"  {its_after / its_before:.2f}x, {its_before / before:5.1%} of the time: {name[:90]}")


def print_one_step(profiler: Profiler, timeout: float) -> None:
    metrics = ["--metrics", "inst_executed,thread_inst_executed"]
    ncu = seconds_of(["ncu", "--clock-control", "none", "--cache-control", "none", *metrics], 1, timeout)
    ours = profiler.run(1, "--every-launch")[0]
    theirs = f"over {timeout:.0f}" if ncu is None else f"{ncu:.1f}"
    print(f"one step, every launch: native {seconds_of([], 1):.1f} s, warpsight {ours:.1f} s, ncu {theirs} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--steps", type=int, default=3000, help="for the wall time; 0 skips it")
    parser.add_argument("--ncu-timeout", type=float, default=600, help="seconds; 0 skips ncu")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        profiler = Profiler(options.build.resolve(), folder)
        # First, so that the native run does not pay for reading PyTorch from the disk.
        print_gpu_time(profiler)
        if options.steps != 0:
            print_wall_time(profiler, options.steps, options.build.resolve() / "programs/libkernel_records.so")
        if options.ncu_timeout != 0:
            print_one_step(profiler, options.ncu_timeout)


if __name__ == "__main__":
    main()
