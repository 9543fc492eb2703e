#!/usr/bin/env python3
"""Tunes matmul.py by doing only what warpsight's first warning says: follow.py [M N K WARPS STAGES]"""

import json
import subprocess
import sys
from pathlib import Path

MOST_STEPS = 5
settings = dict(zip(["m", "n", "k", "warps", "stages"], sys.argv[1:] or ["32", "32", "32", "4", "1"], strict=True))
program = [sys.executable, str(Path(__file__).with_name("matmul.py"))]
last_ns = 0
for step in range(MOST_STEPS):
    profile = f"step{step}.wsp"
    subprocess.run(
        ["warpsight", "profile", "-o", profile, "--", *program, *settings.values()], capture_output=True, check=True
    )
    kernels = json.loads(subprocess.check_output(["warpsight", "report", "--format=json", profile]))["kernels"]
    ours = next(kernel for kernel in kernels if kernel["name"] == "matmul")
    theirs = next(kernel for kernel in kernels if any(one.get("op") == "aten::mm" for one in kernel["callers"]))
    ns = ours["time"]["median_ns"]
    if last_ns:
        print(f"  measured: {last_ns / ns:.2f}x")
    print(f"{' '.join(settings.values())}: {ns / 1e3:.0f} us, {theirs['time']['median_ns'] / ns:.0%} of cuBLAS's speed")
    first = next((one for one in ours["findings"] if one["severity"] == "warning"), None)
    if first is None:
        break
    print(f"  {first['rule']}: {first['fix']}\n  predicted: {first['estimated_speedup']:.2f}x")
    advised = {name: str(first["metrics"].get(f"advised_{name}", value)) for name, value in settings.items()}
    if advised == settings:
        break
    settings, last_ns = advised, ns
