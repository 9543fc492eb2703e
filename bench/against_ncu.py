#!/usr/bin/env python3
"""Compares verdicts, and bytes from DRAM and from L2, with Nsight Compute's, for any programs.

    against_ncu.py measure FOLDER/NAME -- COMMAND...    writes NAME.wsp and NAME.ncu.csv; needs a GPU
    against_ncu.py score FOLDER/NAME...

ncu replays each kernel's first launch, starting each pass with empty caches. That is compared with the class of
launches that has its shape. docs/measurements.md explains the figures.
"""

import argparse
import ast
import csv
import json
import math
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from physics import checked

ROOT = Path(__file__).resolve().parent.parent
TIME = "gpu__time_duration.sum"
ARITHMETIC = "sm__throughput.avg.pct_of_peak_sustained_elapsed"
MEMORY = "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"
BYTES = {
    "dram_bytes": ["dram__bytes_read.sum", "dram__bytes_write.sum"],
    "l2_bytes": ["l1tex__m_xbar2l1tex_read_bytes.sum", "l1tex__m_l1tex2xbar_write_bytes.sum"],
}
REGISTERS = "launch__registers_per_thread"
# In per cent of the peak, as in ncu's own rule for the bottleneck.
BUSY = 60
BALANCED = 10
TOLERANCE = 0.25
# Code and constants come from DRAM too, and are most of what a kernel with next to no data reads.
FEW_BYTES = 1e6
FEWEST_REGISTERS = 16  # that ncu reports

Json = dict[str, Any]


@dataclass
class Pair:
    program: str
    kernel: str
    ours: Json
    theirs: dict[str, str]

    def figure(self, metric: str) -> float:
        return float(self.theirs[metric].replace(",", ""))

    def their_verdicts(self) -> list[str]:
        arithmetic, memory = self.figure(ARITHMETIC), self.figure(MEMORY)
        if max(arithmetic, memory) < BUSY:
            return ["latency", "launch"]
        if abs(arithmetic - memory) < BALANCED:
            return ["arithmetic", "memory"]
        return ["arithmetic" if arithmetic > memory else "memory"]

    def agrees(self) -> bool:
        return self.ours.get("bound") in self.their_verdicts()

    def their_bytes(self, key: str) -> float:
        return sum(map(self.figure, BYTES[key]))

    def is_close(self, key: str, floor: float = 0) -> bool:
        """A figure that warpsight leaves out counts against it."""
        ours = self.ours.get("traffic", {}).get(key, math.inf)
        return bool(abs(ours - self.their_bytes(key)) <= max(TOLERANCE * self.their_bytes(key), floor))


TESTS: dict[str, Callable[[Pair], bool]] = {
    "Verdict": Pair.agrees,
    "DRAM": lambda pair: pair.is_close("dram_bytes"),
    "DRAM, or within 1 MB": lambda pair: pair.is_close("dram_bytes", FEW_BYTES),
    "L2": lambda pair: pair.is_close("l2_bytes"),
}


def measure(warpsight: Path, stem: Path, command: list[str]) -> None:
    subprocess.run([str(warpsight), "profile", "-o", f"{stem}.wsp", "--", *command], check=True)
    metrics = ",".join([TIME, ARITHMETIC, MEMORY, REGISTERS, *BYTES["dram_bytes"], *BYTES["l2_bytes"]])
    first_launches = ["--kernel-name-base", "mangled", "--kernel-id", ":::1"]
    page = ["--csv", "--page", "raw", "--print-units", "base", "--print-kernel-base", "mangled"]
    with tempfile.TemporaryDirectory() as folder:
        report = f"{folder}/ncu.ncu-rep"
        options = ["--clock-control", "none", *first_launches, "--metrics", metrics, "-o", report]
        subprocess.run(["ncu", *options, *command], check=True)
        Path(f"{stem}.ncu.csv").write_bytes(subprocess.check_output(["ncu", "--import", report, *page]))


def pairs_of(warpsight: Path, stem: Path) -> Iterator[Pair]:
    command = [str(warpsight), "report", f"{stem}.wsp", "--format", "json", "--top", "100000"]
    kernels = checked(json.loads(subprocess.check_output(command)))["kernels"]
    with Path(f"{stem}.ncu.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row.get("Kernel Name")]  # the first has units
    taken = set()
    for row in rows:
        shape = [list(ast.literal_eval(row[column])) for column in ("Grid Size", "Block Size")]
        candidates = [
            Pair(stem.name, kernel["display_name"], launches, row)
            for kernel in kernels
            if kernel["name"] == row["Kernel Name"]
            and max(kernel["resources"]["registers"], FEWEST_REGISTERS) == int(row[REGISTERS])
            for launches in kernel.get("classes", [])
            if [launches["grid"], launches["block"]] == shape and "time" in launches
        ]
        # Launches of one shape may differ in their work, and then only the time tells which this was.
        pair = min(
            candidates, key=lambda one: abs(math.log(one.ours["time"]["median_ns"] / one.figure(TIME))), default=None
        )
        if pair is None:
            print(f"{stem.name}: no class has the shape of {row['Kernel Name'][:60]}")
        elif id(pair.ours) not in taken:
            taken.add(id(pair.ours))
            yield pair


def time_of(pair: Pair) -> float:
    return float(pair.ours["estimated_total_ns"])


def score(pairs: list[Pair], worst: int) -> None:
    of_program: Counter[str] = Counter()
    for pair in pairs:
        of_program[pair.program] += pair.ours["estimated_total_ns"]
    weights: dict[str, Callable[[Pair], float]] = {
        "The time spent": time_of,
        "The same, each program weighing alike": lambda pair: time_of(pair) / of_program[pair.program],
        "The kernels": lambda pair: 1,
    }
    print(f"{len(pairs)} kernels of {len(of_program)} programs\n")
    print(f"| Share of | {' | '.join(TESTS)} |\n|---|{'---:|' * len(TESTS)}")
    for title, weight in weights.items():
        shares = [sum(map(weight, filter(test, pairs))) / sum(map(weight, pairs)) for test in TESTS.values()]
        print(f"| {title} | {' | '.join(f'{share:.1%}' for share in shares)} |")
    print(
        "\n| Program | Kernel | Time (ms) | Verdict | ncu | DRAM (MB) | ncu | L2 (MB) | ncu |\n|---|---|---:|---|---|"
        + "---:|" * 4
    )
    misses = [pair for pair in pairs if not all(test(pair) for test in TESTS.values())]
    for pair in sorted(misses, key=time_of, reverse=True)[:worst]:
        cells = [pair.program, f"`{pair.kernel[:40]}`", f"{time_of(pair) / 1e6:.2f}", pair.ours.get("bound", "none")]
        cells.append(f"{pair.their_verdicts()[0]}: {pair.figure(ARITHMETIC):.0f}%, {pair.figure(MEMORY):.0f}%")
        for key in BYTES:
            ours = pair.ours.get("traffic", {}).get(key)
            cells += ["none" if ours is None else f"{ours / 1e6:.2f}", f"{pair.their_bytes(key) / 1e6:.2f}"]
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--warpsight", type=Path, default=ROOT / "build/bin/warpsight")
    steps = parser.add_subparsers(dest="step", required=True)
    measuring = steps.add_parser("measure")
    measuring.add_argument("stem", type=Path)
    measuring.add_argument("command", nargs="+")
    scoring = steps.add_parser("score")
    scoring.add_argument("stems", nargs="+", type=Path)
    scoring.add_argument("--worst", type=int, default=10, help="how many misses to list, those with most time first")
    options = parser.parse_args()
    if options.step == "measure":
        measure(options.warpsight, options.stem, options.command)
    elif pairs := [pair for stem in options.stems for pair in pairs_of(options.warpsight, stem)]:
        score(pairs, options.worst)
    else:
        parser.error("no launch is in both a profile and ncu's table")


if __name__ == "__main__":
    main()
