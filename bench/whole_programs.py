#!/usr/bin/env python3
"""Scores the program rules on bench/programs, where each case has one fault, marked HERE, and its fix.

Needs a GPU, nvcc, PyTorch, JAX and CuPy; --score reads what an earlier run left in FOLDER, and needs none.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
VARIANTS = ["faulty", "fixed"]


class Case(NamedTuple):
    name: str
    rule: str
    source: Path
    line: int


CASES = [
    Case(found[1], found[2], path, number)
    for path in sorted((ROOT / "bench/programs").glob("with_*"))
    for number, line in enumerate(path.read_text().splitlines(), 1)
    if (found := re.search(r" HERE (\w+) (\S+)", line))
]


def record(warpsight: Path, folder: Path) -> None:
    native = folder / "with_cuda"
    subprocess.run(
        ["nvcc", "-O2", "-g", "-arch=native", "-o", native, ROOT / "bench/programs/with_cuda.cu"], check=True
    )
    os.environ["TURNS"] = str(folder / "turns")

    def run(case: Case, variant: str | None) -> None:
        program = [str(native)] if case.source.suffix == ".cu" else [sys.executable, str(case.source)]
        profiling = [str(warpsight), "profile", "-o", f"{folder}/{case.name}.{variant}.wsp", "--"] if variant else []
        with (folder / f"{case.name}.{variant or 'native'}.txt").open("w") as output:
            command = [*profiling, "timeout", "300", *program, case.name, *([variant] if variant else VARIANTS)]
            subprocess.run(command, stdout=output, stderr=subprocess.STDOUT, check=False)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda job: run(*job), [(case, variant) for variant in [None, *VARIANTS] for case in CASES]))


def program_of(warpsight: Path, profile: Path) -> dict[str, Any]:
    program: dict[str, Any] = json.loads(subprocess.check_output([warpsight, "report", "--format=json", profile])).get(
        "program", {"findings": []}
    )
    return program


def score(warpsight: Path, folder: Path) -> None:
    errors, firsts, lines, clean = [], 0, 0, 0
    for case in CASES:
        times = dict(
            re.findall(r"^(faulty|fixed) (\S+)$", (folder / f"{case.name}.native.txt").read_text(), re.MULTILINE)
        )
        gain = float(times["faulty"]) / float(times["fixed"])
        faulty, fixed = (program_of(warpsight, folder / f"{case.name}.{one}.wsp")["findings"] for one in VARIANTS)
        first = faulty[0] if faulty else {}
        is_right = first.get("rule") == case.rule
        firsts += is_right
        lines += is_right and first.get("line") == case.line
        left = [one["rule"] for one in fixed if one["severity"] == "warning"]
        clean += case.rule not in left
        said = next((one["estimated_speedup"] for one in faulty if one["rule"] == case.rule), 1)
        errors.append(abs(said / gain - 1))
        print(f"{case.name:24}{case.rule:20}first: {first.get('rule', ''):20}{said:6.2f}x of {gain:5.2f}x  then {left}")
    print(f"of {len(CASES)}: {firsts} rank first, {lines} on their line, {clean} are gone once fixed")
    print(f"median error of the gain: {statistics.median(errors):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--score", action="store_true")
    options = parser.parse_args()
    warpsight = options.build.resolve() / "bin/warpsight"
    options.folder.mkdir(exist_ok=True)
    if not options.score:
        record(warpsight, options.folder.resolve())
    score(warpsight, options.folder)


if __name__ == "__main__":
    main()
