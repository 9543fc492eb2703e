#!/usr/bin/env python3
"""Scores the advice on tests/pairs: what is found, what is warned of wrongly, and how good the estimates are.

Without --profile it needs no GPU. docs/measurements.md explains the figures.
"""

import argparse
import csv
import json
import re
import statistics
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from physics import checked

ROOT = Path(__file__).resolve().parent.parent
BINARIES = {"sm_80": "pairs.sm_80.cubin", "sm_90": "pairs", "sm_120": "pairs.sm_120.cubin"}
# These are faults of a launch: they belong to no line, and `inspect` sees no launch.
OF_THE_LAUNCH = {"low-occupancy", "partial-wave"}

Json = dict[str, Any]


@dataclass
class Case:
    name: str
    rule: str
    mark: tuple[str, int] | None
    kernels: dict[str, Json] = field(default_factory=dict)  # by "planted", "fixed" or "good"

    def finding(self) -> Json | None:
        """The right rule, on the marked line or in its loop."""
        planted = self.kernels["planted"]

        def places(item: Json) -> set[tuple[str, int]]:
            return {
                (Path(frame["file"]).name, frame["line"])
                for frame in [item, *item.get("inline_stack", [])]
                if "file" in frame
            }

        loops = {one.get("loop") for one in planted["instructions"] if self.mark in places(one)} - {None}
        near = {
            (Path(one["file"]).name, one["line"])
            for one in planted["instructions"]
            if one.get("loop") in loops and "file" in one
        }
        for finding in planted["findings"]:
            if finding["rule"] == self.rule and (self.rule in OF_THE_LAUNCH or places(finding) & {self.mark, *near}):
                return dict(finding)
        return None

    def measured(self) -> float:
        return float(self.kernels["planted"]["time"]["median_ns"] / self.kernels["fixed"]["time"]["median_ns"])

    def estimated(self) -> float:
        """A fault that is not found counts as an estimate of no gain."""
        return float((self.finding() or {}).get("estimated_speedup", 1))


def read_cases(build: Path, sets: list[str], command: list[str]) -> list[Case]:
    marks = {
        found[1]: (path.name, number)
        for path in (ROOT / "tests/pairs").rglob("*.cuh")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if (found := re.search(r"// HERE (\w+) ", line))
    }
    listed = subprocess.check_output([build / "programs/pairs", "--list"], text=True).splitlines()
    cases = {
        row["case"]: Case(row["case"], row["rule"], marks.get(row["case"]))
        for row in csv.DictReader(listed)
        if row["set"] in sets
    }
    pattern = f"regex:\\b({'|'.join(cases)})_(planted|fixed|good)\\b"
    options = ["--format", "json", "--instructions", "--kernel", pattern]
    for kernel in checked(json.loads(subprocess.check_output([build / "bin/warpsight", *command, *options])))[
        "kernels"
    ]:
        if named := re.search(r"(\w+)_(planted|fixed|good)\b", kernel["display_name"]):
            cases[named[1]].kernels[named[2]] = kernel
    return [case for case in cases.values() if case.kernels]


def warnings_of(kernel: Json) -> list[str]:
    return [f"{one['rule']} at line {one.get('line')}" for one in kernel["findings"] if one["severity"] == "warning"]


@dataclass
class Score:
    pairs: list[Case]
    missed: list[Case]
    only_noted: list[Case]
    sound: int  # fixed and good kernels
    false_warnings: dict[str, list[str]]


def score(cases: list[Case]) -> Score:
    pairs = [case for case in cases if "planted" in case.kernels]
    sound = {
        f"{case.name}_{role}": kernel for case in cases for role, kernel in case.kernels.items() if role != "planted"
    }
    return Score(
        pairs,
        [case for case in pairs if not case.finding()],
        [case for case in pairs if (case.finding() or {}).get("severity") == "note"],
        len(sound),
        {name: warnings_of(kernel) for name, kernel in sound.items() if warnings_of(kernel)},
    )


def named(cases: Iterable[Case]) -> str:
    return ", ".join(f"{case.name} ({case.rule})" for case in cases) or "none"


def print_score(title: str, result: Score) -> None:
    in_code = [case for case in result.pairs if case.rule not in OF_THE_LAUNCH]
    found = [case for case in result.pairs if case not in result.missed]
    print(
        f"{title}: found {len(found)} of {len(result.pairs)}, {len(found) - len(result.only_noted)} as warnings; "
        f"{sum(case in found for case in in_code)} of the {len(in_code)} that are not faults of the launch; "
        f"{len(result.false_warnings)} of {result.sound} fixed and good kernels have a warning"
    )
    print(f"  missed: {named(result.missed)}\n  only noted: {named(result.only_noted)}")
    for name, warnings in result.false_warnings.items():
        print(f"  {name}: {', '.join(warnings)}")


def print_estimates(pairs: list[Case]) -> None:
    print(
        "\n| pair | rule | ranked first | bound by | estimated | measured | error |\n|---|---|---|---|---:|---:|---:|"
    )
    errors = {}
    firsts = 0
    for case in pairs:
        planted, measured, estimated = case.kernels["planted"], case.measured(), case.estimated()
        first = planted["findings"][0]["rule"] if planted["findings"] else "none"
        firsts += first == case.rule
        errors[case.name] = abs(estimated / measured - 1)
        cells = [case.name, case.rule, "yes" if first == case.rule else first, planted.get("bound", "")]
        print(f"| {' | '.join(cells)} | {estimated:.2f} | {measured:.2f} | {errors[case.name]:.0%} |")
    worst = max(errors, key=lambda name: errors[name])
    print(
        f"\nranked first in {firsts} of {len(pairs)}; "
        f"median error {statistics.median(errors.values()):.1%}, worst {errors[worst]:.0%} ({worst})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["given", "first", "second"])
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--arch", action="append", choices=BINARIES, help="default: all")
    parser.add_argument("--profile", help="from 'warpsight profile -- build/programs/pairs'")
    options = parser.parse_args()
    if options.profile:
        result = score(read_cases(options.build, options.sets, ["report", options.profile]))
        print_score("profile", result)
        print_estimates(result.pairs)
        return
    for arch in options.arch or BINARIES:
        command = ["inspect", str(options.build / "programs" / BINARIES[arch])]
        print_score(arch, score(read_cases(options.build, options.sets, command)))


if __name__ == "__main__":
    main()
