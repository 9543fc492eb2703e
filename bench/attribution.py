#!/usr/bin/env python3
"""Sets warpsight's time by op, and its busy and idle time, beside torch.profiler's and a native run's.

attribution.py [--build DIR] FOLDER needs a GPU, PyTorch, transformers and torchvision.
"""

import argparse
import collections
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STEPS, STEPS_IN_PROFILER = 60, 5


def train(name: str, with_profiler: bool) -> None:
    import torch

    if name == "transformer":
        from transformers import GPT2Config, GPT2LMHeadModel

        model, inputs = GPT2LMHeadModel(GPT2Config(n_layer=4)).cuda(), torch.randint(50_000, (4, 256)).cuda()
    else:
        from torchvision.models import resnet18

        model, inputs = resnet18().cuda(), torch.randn(64, 3, 224, 224).cuda()
    optimizer = torch.optim.AdamW(model.parameters())

    def step() -> float:
        start = time.perf_counter_ns()
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(inputs, labels=inputs).loss if name == "transformer" else model(inputs).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()
        return time.perf_counter_ns() - start

    figures: dict[str, object] = {"step_ns": statistics.median([step() for _ in range(STEPS)])}
    if with_profiler:
        with torch.profiler.profile() as profiler:
            for _ in range(STEPS_IN_PROFILER):
                step()
        ops: dict[str, float] = collections.defaultdict(float)
        for event in profiler.events():
            for kernel in event.kernels:
                ops[event.name] += 1000 * kernel.duration / STEPS_IN_PROFILER
        figures["ops"] = ops
    print(json.dumps(figures))


def compare(warpsight: Path, folder: Path, name: str) -> None:
    program, profile = ["timeout", "200", sys.executable, __file__, "--train", name], folder / f"{name}.wsp"
    native = json.loads(subprocess.check_output([*program, "--with-profiler", folder]).splitlines()[-1])
    (folder / f"{name}.json").write_text(json.dumps(native))
    output = subprocess.check_output([warpsight, "profile", "-o", profile, "--", *program, folder], text=True)
    profiled = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
    report = json.loads(subprocess.check_output([warpsight, "report", "--format=json", "--by=op", profile]))
    pieces = [piece for kernel in report["kernels"] for piece in kernel.get("callers", [])]
    known = sum(piece["total_ns"] for piece in pieces if "op" in piece and piece.get("file") == __file__)
    print(f"{name}: {known / sum(piece['total_ns'] for piece in pieces):.1%} of kernel time has an op and a line")
    ours = {group.get("op"): group["total_ns"] for group in report["groups"]}
    our_ns, busy_ns = sum(ours.values()), sum(native["ops"].values())
    alike = sum(min(ns / busy_ns, ours.get(op, 0) / our_ns) for op, ns in native["ops"].items())
    steady = report["program"]["phases"][report["program"]["main_phase"]]
    print(f"  {alike:.1%} goes to the same ops as in torch.profiler")
    print(f"  busy {steady['gpu_busy_ns'] / steady['steps'] / 1e6:.2f} ms a step, natively {busy_ns / 1e6:.2f}")
    print(f"  a step is said to take {steady['step_ns'] / 1e6:.2f} ms, natively {native['step_ns'] / 1e6:.2f}")
    print(f"  it took {profiled['step_ns'] / native['step_ns'] - 1:+.1%} while profiled")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--train", help=argparse.SUPPRESS)
    parser.add_argument("--with-profiler", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.train:
        train(options.train, options.with_profiler)
        return
    options.folder.mkdir(exist_ok=True)
    for name in ["transformer", "convolutions"]:
        compare(options.build.resolve() / "bin/warpsight", options.folder, name)


if __name__ == "__main__":
    main()
