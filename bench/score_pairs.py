#!/usr/bin/env python3
"""Scores the advice in profiles of the programs in bench/pairs: score_pairs.py PROFILE..."""

import argparse
import json
import statistics
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from physics import checked

ROOT = Path(__file__).resolve().parent.parent


class Pair(NamedTuple):
    name: str
    rule: str
    first: dict[str, Any]  # the slow kernel's first finding
    gain: float
    warnings_when_fixed: list[str]


def pairs_in(warpsight: Path, profile: Path) -> list[Pair]:
    report = checked(json.loads(subprocess.check_output([warpsight, "report", "--format=json", profile])))
    kernels = {one["names"][-1]: kernel for kernel in report["kernels"] for one in kernel.get("ranges", [])}
    pairs = []
    for label, slow in sorted(kernels.items()):
        name, rule = label.split()
        if rule == "fixed":
            continue
        fast = kernels[f"{name} fixed"]
        gain = slow["time"]["median_ns"] / fast["time"]["median_ns"]
        left = [one["rule"] for one in fast["findings"] if one["severity"] == "warning"]
        pairs.append(Pair(name, rule, (slow["findings"] or [{}])[0], gain, left))
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profiles", type=Path, nargs="+")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    options = parser.parse_args()
    pairs = [pair for one in options.profiles for pair in pairs_in(options.build / "bin/warpsight", one)]
    errors = [abs(pair.first.get("estimated_speedup", 1) / pair.gain - 1) for pair in pairs]
    tried = [abs(pair.first["measured_speedup"] / pair.gain - 1) for pair in pairs if "measured_speedup" in pair.first]
    for name, rule, first, gain, left in pairs:
        said = f"{first.get('rule', ''):20}{first.get('estimated_speedup', 1):7.2f}x of {gain:6.2f}x"
        trial = f"{first['measured_speedup']:.2f}x" if "measured_speedup" in first else first.get("why_not_tried", "")
        print(f"{name:18}{rule:20}first: {said}  {'tried: ' * bool(trial)}{trial}  {' '.join(left)}")
    right = [error for pair, error in zip(pairs, errors, strict=True) if pair.first.get("rule") == pair.rule]
    print(f"of {len(pairs)}: {len(right)} rank first, {sum(error <= 0.25 for error in right)} with a gain within 25%")
    print(f"fixed kernels with a warning: {sum(bool(pair.warnings_when_fixed) for pair in pairs)}")
    print(f"median error of the gain: {statistics.median(errors):.1%}")
    if tried:
        print(f"of the {len(tried)} that were tried: {statistics.median(tried):.1%}")


if __name__ == "__main__":
    main()
