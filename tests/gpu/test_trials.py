"""`profile --try` changes no program's output."""

import sys

import pytest

from support import PROGRAMS, ROOT, run


@pytest.mark.parametrize("line", ["reported", "shapes_of_code", "access_patterns", "late_results", "demanding threads"])
def test_output_is_the_same(profile, line):
    program, *arguments = line.split()
    command = [PROGRAMS / program, *arguments]
    done, report = profile(command, "--try")
    natives = [run("timeout", 100, *command).stdout.splitlines() for _ in range(2)]
    # Sums of floats by atomics differ from run to run anyway.
    for ours, first, second in zip(done.stdout.splitlines(), *natives, strict=True):
        assert ours == first or first != second
    tried = [one for kernel in report["kernels"] for one in kernel.get("findings", []) if "measured_speedup" in one]
    assert program != "reported" or len(tried) >= 20


def test_tritons_results_are_the_same(profile):
    pytest.importorskip("triton")
    command = [sys.executable, ROOT / "tests/gpu/workloads/triton_attention.py"]
    assert profile(command, "--try")[0].stdout == run("timeout", 200, *command).stdout
