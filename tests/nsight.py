"""Nsight Compute as the oracle for counts."""

import csv
import io

from support import counts_of, cuda_program, run

METRICS = "inst_executed,thread_inst_executed"


def measure(command, folder, *options, timeout=300):
    """The counts of every instruction, as rows of function, offset, warps and lanes; None if ncu cannot count here.

    Each function appears once, from the first launch that has it.
    """
    ncu = cuda_program("ncu")
    if ncu is None:
        return None
    report = folder / "counts.ncu-rep"
    settings = ["--clock-control", "none", "--cache-control", "none", "--metrics", METRICS, "-f", "-o", report]
    done = run(ncu, *settings, *options, *command, status=None, timeout=timeout)
    if "ERR_NVGPUCTRPERM" in done.stdout or "Failed to initialize the profiler" in done.stdout:
        return None
    assert done.returncode == 0, done.stdout[-2000:]
    page = ["--page", "source", "--print-source", "sass", "--print-kernel-base", "mangled", "--csv"]
    rows, seen = [], set()
    for row in csv.reader(io.StringIO(run(ncu, "--import", report, *page).stdout)):
        if row and row[0] == "Kernel Name":
            function, start = (None if row[1] in seen else row[1]), None
            seen.add(row[1])
        elif row and row[0].startswith("0x") and function:
            start = start or int(row[0], 16)
            rows.append((function, int(row[0], 16) - start, int(row[2]), int(row[3])))
    return rows


def differences(kernels, rows):
    """Where the kernels' counts for one launch are not ncu's. Callees in sections of their own are not compared."""
    expected = {}
    for function, _, warps, lanes in rows:
        expected.setdefault(function, []).append((int(warps), int(lanes)))
    found = []
    for kernel in kernels:
        counts = kernel["collected"]["counts"]
        assert counts["status"] == "exact", (kernel["name"], counts)
        theirs = [(warps * counts["launches"], lanes * counts["launches"]) for warps, lanes in expected[kernel["name"]]]
        assert len(kernel["instructions"]) >= len(theirs)
        for instruction, ours, wanted in zip(kernel["instructions"], counts_of(kernel), theirs, strict=False):
            if ours != wanted:
                found.append((kernel["name"], hex(instruction["offset"]), instruction["text"], ours, wanted))
    return found
