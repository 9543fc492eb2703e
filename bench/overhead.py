#!/usr/bin/env python3
"""What counting costs: the suite natively, under warpsight, under CUPTI's SASS metrics and under ncu, in one run.

Needs a GPU and a built tree. Prints a Markdown table; docs/measurements.md explains its columns.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from physics import checked

Times = dict[str, float]  # microseconds, by kernel

LAUNCHES = 21
# One warp runs this kernel for seconds, so it gets fewer launches and a deadline of its own.
LONG_KERNEL = "long_loop"
LONG_LAUNCHES = 2
SHORTEST_JUDGED_UNTOUCHED_US = 100
# ncu's report is in the same output, and its lines start with the kernels' names too.
RESULT_LINE = re.compile(r"^(\w+) [0-9a-f]{16}((?: [0-9.]+)+)$", re.MULTILINE)


@dataclass
class Suite:
    build: Path
    kernels: list[str]

    def run(
        self, prefix: list[str], launches: int, kernels: list[str], timeout: float = 300, proof: str = ""
    ) -> dict[str, list[float]]:
        """Each launch's time between the suite's own events; none unless `proof` is printed too."""
        command = ["timeout", str(timeout), *prefix, str(self.build / "programs/suite"), str(launches), *kernels]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        times = {name: [float(cell) for cell in cells.split()] for name, cells in RESULT_LINE.findall(done.stdout)}
        if proof not in done.stdout + done.stderr:
            times = {}
        if len(times) < len(kernels):
            print(f"{' '.join(command)}: status {done.returncode}\n{done.stderr[-500:]}", file=sys.stderr)
        return times

    def groups(self) -> list[tuple[int, list[str]]]:
        short = [kernel for kernel in self.kernels if kernel != LONG_KERNEL]
        long = [kernel for kernel in self.kernels if kernel == LONG_KERNEL]
        return [(launches, kernels) for launches, kernels in ((LAUNCHES, short), (LONG_LAUNCHES, long)) if kernels]

    def medians(self, prefix: list[str]) -> Times:
        """Leaves out the first launch, which loads the code."""
        return {
            kernel: statistics.median(times[1:])
            for launches, kernels in self.groups()
            for kernel, times in self.run(prefix, launches, kernels).items()
        }

    def under_warpsight(self, options: list[str]) -> tuple[Times, Times]:
        """Times between the suite's events, and the kernels' own times in the profile."""
        between_events: Times = {}
        own: Times = {}
        warpsight = str(self.build / "bin/warpsight")
        with tempfile.TemporaryDirectory() as folder:
            profile = f"{folder}/suite.wsp"
            prefix = [warpsight, "profile", "-o", profile, "--exclude-kernel", "hold_stream", *options, "--"]
            for launches, kernels in self.groups():
                for name, times in self.run(prefix, launches, kernels).items():
                    between_events[name] = statistics.median(times[1:])
                report = subprocess.check_output([warpsight, "report", "--format", "json", profile])
                for kernel in checked(json.loads(report))["kernels"]:
                    for measurement, outcome in kernel["collected"].items():
                        if outcome["status"] == "skipped":
                            print(f"{kernel['name']} has no {measurement}: {outcome['reason']}")
                    own[kernel["name"]] = kernel["time"]["median_ns"] / 1000
        return between_events, own

    def under_peer(self, prefix: list[str], proof: str, long_timeout: float) -> Times:
        """The last launch. A peer patches a kernel at its first, which is nothing beside the long kernel's time."""
        times: Times = {}
        for launches, kernels in self.groups():
            is_long = launches == LONG_LAUNCHES
            if is_long and long_timeout == 0:
                continue
            results = self.run(prefix, 1 if is_long else 2, kernels, long_timeout if is_long else 300, proof)
            times |= {kernel: each[-1] for kernel, each in results.items()}
        return times


def ratios(times: Times, baseline: Times) -> Times:
    return {kernel: time / baseline[kernel] for kernel, time in times.items()}


def print_table(native: Times, columns: dict[str, Times]) -> None:
    def row(cells: list[str]) -> None:
        print("| " + " | ".join(cells) + " |")

    def shown(ratio: float | None) -> str:
        return "" if ratio is None else f"{ratio:.3f}" if ratio < 10 else f"{ratio:.0f}"

    row(["kernel", "native (us)", *columns])
    row(["---", *["---:"] * (len(columns) + 1)])
    for kernel, time in native.items():
        row([kernel, f"{time:.1f}", *(shown(column.get(kernel)) for column in columns.values())])
    means = [statistics.geometric_mean(column.values()) if column else None for column in columns.values()]
    row(["**geometric mean**", "", *map(shown, means)])
    row(["**worst**", "", *(shown(max(column.values(), default=None)) for column in columns.values())])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help="default: all")
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parent.parent / "build")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--long-timeout", type=float, default=300, help=f"seconds for a peer on {LONG_KERNEL}; 0 skips")
    options = parser.parse_args()
    build = options.build.resolve()
    listed = subprocess.check_output([build / "programs/suite", "list"], text=True).split()
    suite = Suite(build, options.kernels or listed)

    native = suite.medians([])
    by_default, untouched_own = suite.under_warpsight([])
    counted, counted_own = suite.under_warpsight(["--every-launch", "--collect", "counts"])
    with_memory, _ = suite.under_warpsight(["--every-launch"])
    long_enough = {
        kernel: time for kernel, time in by_default.items() if native[kernel] >= SHORTEST_JUDGED_UNTOUCHED_US
    }
    columns = {
        "untouched": ratios(by_default, native),
        f"untouched, from {SHORTEST_JUDGED_UNTOUCHED_US} us": ratios(long_enough, native),
        "counted": ratios(counted, native),
        "counted, kernel only": ratios(counted_own, untouched_own),
        "with memory": ratios(with_memory, native),
    }
    if not options.no_peers:
        injection = ["env", f"CUDA_INJECTION64_PATH={build}/programs/libsass_metrics.so"]
        patched = suite.under_peer(injection, "sass_metrics: counted", options.long_timeout)
        columns["SASS metrics"] = ratios(patched, native)
        ncu = shutil.which("ncu") or os.path.expandvars("$CUDA_HOME/bin/ncu")
        metrics = ["--metrics", "inst_executed,thread_inst_executed", "--kernel-name", "regex:^(?!hold_stream)"]
        prefix = [ncu, "--clock-control", "none", "--cache-control", "none", *metrics]
        columns["ncu"] = ratios(suite.under_peer(prefix, "thread_inst_executed", options.long_timeout), native)
    print_table(native, columns)


if __name__ == "__main__":
    main()
