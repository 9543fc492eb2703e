"""in_a_block.py blocks|window: the same warm work of four frameworks, in `with` blocks or in a profiler's window."""

import json
import signal
import sys
import time
from contextlib import suppress

import cupy
import torch
import triton
import triton.language as tl

# Far larger than L2. Arrays near its size take longer in one process than in another.
left, right = torch.randn(2, 8192, 8192, device="cuda", dtype=torch.bfloat16)
values = cupy.ones(1 << 25, cupy.float32)


@triton.jit
def square(source, target, block: tl.constexpr):
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    value = tl.load(source + offsets)
    tl.store(target + offsets, value * value)


fused = torch.compile(lambda x: (x.sin() * x).softmax(-1))
WORK = {
    "eager": lambda: torch.relu(left @ right).sum(0),
    "compiled": lambda: fused(left),
    "triton": lambda: square[(left.numel() // 1024,)](left, torch.empty_like(left), 1024),
    "cupy": lambda: cupy.sqrt(values) + values,
}


def repeat(work, times=20):
    for _ in range(times):
        work()
    torch.cuda.synchronize()


def launch_ns():
    small, times = torch.ones(1, device="cuda"), []
    for _ in range(20):
        start = time.perf_counter_ns()
        repeat(small.neg_, 500)
        times.append((time.perf_counter_ns() - start) / 500)
    return min(times)


def times_in_torch_profiler():
    with torch.profiler.profile() as profiler:
        repeat(WORK["triton"])
    return [1000 * one.device_time for one in profiler.events() if one.name == "square" and one.device_time]


def in_blocks():
    import warpsight

    facts = {"launch_ns_before": launch_ns()}
    for name, work in WORK.items():
        start = time.perf_counter()
        with warpsight.profile(output=f"{name}.wsp"):
            repeat(work)
        facts[f"{name}_seconds"] = time.perf_counter() - start
    facts["launch_ns_after"] = launch_ns()
    facts["torch_profiler_first"] = times_in_torch_profiler()
    for name, interrupt in [("exception", lambda: 1 / 0), ("interrupt", lambda: signal.raise_signal(signal.SIGINT))]:
        with suppress(ZeroDivisionError, KeyboardInterrupt), warpsight.profile(output=f"{name}.wsp"):
            WORK["triton"]()
            interrupt()
    facts["torch_profiler_again"] = times_in_torch_profiler()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        WORK["eager"]()
    with warpsight.profile(output="graph.wsp"):
        repeat(graph.replay)
    repeat(graph.replay)
    print(json.dumps(facts))


for work in WORK.values():
    repeat(work)
if sys.argv[1] == "blocks":
    in_blocks()
else:
    with torch.cuda.profiler.profile():
        for work in WORK.values():
            repeat(work)
