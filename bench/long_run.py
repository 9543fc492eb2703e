#!/usr/bin/env python3
"""What profiling adds to a program that does nothing but launch: time, and memory in the program and in warpsight.

Needs a GPU and a built tree. docs/measurements.md explains the figures.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from physics import checked

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Run:
    launching_seconds: float
    wall_seconds: float
    program_megabytes: float
    outer_megabytes: float


def measure(command: list[str], launches: int, threads: int) -> Run:
    start = time.monotonic()
    outer_kilobytes = 0
    with subprocess.Popen([*command, str(launches), str(threads)], stdout=subprocess.PIPE, text=True) as process:
        # The figure that wait4 gives would include the program's.
        while process.poll() is None:
            if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                outer_kilobytes = int(peak[1])
            time.sleep(0.01)
        output = process.communicate()[0]
    if process.returncode != 0:
        sys.exit(f"status {process.returncode}: {command}")
    seen, seconds, kilobytes = output.split()[:3]
    if int(seen) != launches:
        sys.exit(f"the GPU saw {seen} of {launches} launches")
    return Run(float(seconds), time.monotonic() - start, int(kilobytes) / 1024, outer_kilobytes / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--launches", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--threads", type=int, default=1, help="that share the launches")
    parser.add_argument("--collect", nargs="+", default=["default", "counts,memory"], help="a run for each")
    options = parser.parse_args()
    warpsight = str(options.build / "bin/warpsight")
    program = ["timeout", "300", str(options.build / "programs/many_launches")]
    print("| Launches | Collected | Recorded | Wall time | Added to a launch | Agent | warpsight | Profile |")
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder) / "run.wsp"
        for launches in options.launches:
            native = measure(program, launches, options.threads)
            print(f"| {launches:,} | native | | {native.wall_seconds:.1f} s | | | | |")
            for collected in options.collect:
                choice = [] if collected == "default" else ["--collect", collected]
                run = measure(
                    [warpsight, "profile", "-o", str(profile), *choice, "--", *program], launches, options.threads
                )
                report = checked(
                    json.loads(subprocess.check_output([warpsight, "report", "--format", "json", profile]))
                )
                added_us = (run.launching_seconds - native.launching_seconds) / launches * 1e6
                print(
                    f"| | {collected} | {sum(kernel['launches'] for kernel in report['kernels']):,} "
                    f"| {run.wall_seconds:.1f} s | {added_us:.1f} us "
                    f"| {run.program_megabytes - native.program_megabytes:.0f} MB | {run.outer_megabytes:.0f} MB "
                    f"| {profile.stat().st_size / 2**20:.1f} MB |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
