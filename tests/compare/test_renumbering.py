"""Kernels whose names the compiler numbers: adding one must not make the others look changed."""

import re
from pathlib import Path

import pytest

from support import cuda_program, document, run, warpsight

BODIES = {
    "zero": "q[i] = 0",
    "strided": "q[i] = p[i * 32]",
    "plus": "q[i] = p[i] + 1",
    "slowed": "q[i] = p[i * 64] + 1",
    "times": "q[i] = p[i] * 3",
}


def lambdas(names):
    launches = "".join(f"  each<<<1, 32>>>([=] __device__(int i) {{ {BODIES[name]}; }});\n" for name in names)
    each = "template <class F> __global__ void each(F f) { f(blockIdx.x * blockDim.x + threadIdx.x); }\n"
    return f"{each}void go(float* p, float* q) {{\n{launches}}}\n"


def generated(names):
    kernel = 'extern "C" __global__ void triton_poi_fused_{}(float* p, float* q) {{ int i = threadIdx.x; {}; }}\n'
    return "".join(kernel.format(index, BODIES[name]) for index, name in enumerate(names))


def build(file, source):
    Path("k.cu").write_text(source)
    run(cuda_program("nvcc"), "-cubin", "-arch=sm_90", "--extended-lambda", "-o", file, "k.cu")
    return file


def verdicts(old, new, status=0):
    """In the order of the kernels' numbers."""
    found = document("compare", old, new, "--fail-on", "regression", status=status)["comparisons"]
    return [one["verdict"] for one in sorted(found, key=lambda one: re.findall(r"\d+", one["kernel"]))]


@pytest.mark.parametrize("source_of", [lambdas, generated])
def test_one_more_leaves_the_others_the_same(source_of):
    old = build("old.cubin", source_of(["strided", "plus"]))
    new = build("new.cubin", source_of(["zero", "strided", "plus"]))
    warpsight("inspect", old, "--format", "baseline", "-o", "old.json")
    assert verdicts(old, new) == verdicts("old.json", new) == ["added", "same", "same"]
    assert sorted(verdicts(new, old)) == ["removed", "same", "same"]


def test_one_that_got_worse_is_still_found_among_renumbered_ones():
    old = build("old.cubin", lambdas(["strided", "plus"]))
    warpsight("inspect", old, "--format", "baseline", "-o", "old.json")
    worse = build("worse.cubin", lambdas(["zero", "strided", "slowed"]))
    assert verdicts(old, worse, status=1) == verdicts("old.json", worse, status=1) == ["added", "same", "undecided"]
    assert sorted(verdicts(old, build("moved.cubin", lambdas(["times", "strided"])))) == ["same", "undecided"]
