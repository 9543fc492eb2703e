#!/usr/bin/env python3
"""How many programs give their top kernel a true time, stalls and counts under plain `profile`.

Give it profiles, or programs to profile, each of which is run from its own folder.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from physics import checked

WARPSIGHT = Path(__file__).resolve().parent.parent / "build/bin/warpsight"


def kernels_of(path: Path) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        profile = path
        if path.suffix != ".wsp":
            profile = Path(folder) / "run.wsp"
            command: list[str | Path] = [WARPSIGHT, "profile", "-o", profile, "--", "timeout", "120", path]
            subprocess.run(command, cwd=path.parent, capture_output=True, check=False)
        if not profile.exists():
            return []
        report = subprocess.check_output([WARPSIGHT, "report", profile, "--format", "json", "--top", "100000"])
    kernels: list[dict[str, Any]] = checked(json.loads(report))["kernels"]
    return kernels


def what_it_lacks(kernel: dict[str, Any]) -> dict[str, str]:
    lacks = {
        name: kernel["collected"][name]["reason"]
        for name in ("counts", "stalls")
        if kernel["collected"][name]["status"] == "skipped"
    }
    return lacks | ({"true time": "it was probed"} if kernel["classes"][0]["time"]["probed"] else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    programs = {
        path.stem: [what_it_lacks(one) for one in kernels_of(path.resolve())] for path in parser.parse_args().paths
    }
    ran = {name: kernels for name, kernels in programs.items() if kernels}
    for name, kernels in ran.items():
        for lacked, reason in kernels[0].items():
            print(f"{name}: no {lacked}: {reason}")
    every = [lacks for kernels in ran.values() for lacks in kernels]
    print(
        f"{sum(not kernels[0] for kernels in ran.values())} of {len(ran)} programs have all three for their top kernel"
    )
    for figure in ("true time", "stalls", "counts"):
        print(f"{sum(figure not in lacks for lacks in every)} of {len(every)} kernels have their {figure}")


if __name__ == "__main__":
    main()
