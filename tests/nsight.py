"""Nsight Compute as the oracle for counts and for memory traffic."""

import csv
import io

from support import cuda_program, run

# With any other metric beside these two, ncu patches the code in a way that changes where lanes meet again.
ISSUES = {"warps": "inst_executed", "lanes": "thread_inst_executed"}
DETAILS = {
    "lanes_on": "thread_inst_executed_true",
    "divergent": "smsp__branch_targets_threads_divergent",
    "sectors": "memory_l2_theoretical_sectors_global",
    "ideal_sectors": "memory_l2_theoretical_sectors_global_ideal",
    "wavefronts": "memory_l1_wavefronts_shared",
    "ideal_wavefronts": "memory_l1_wavefronts_shared_ideal",
}
HEADINGS = {
    "warps": "Instructions Executed",
    "lanes": "Thread Instructions Executed",
    "lanes_on": "Predicated-On Thread Instructions Executed",
    "divergent": "Divergent Branches",
    "sectors": "L2 Theoretical Sectors Global",
    "ideal_sectors": "L2 Theoretical Sectors Global Ideal",
    "wavefronts": "L1 Wavefronts Shared",
    "ideal_wavefronts": "L1 Wavefronts Shared Ideal",
}
TRAFFIC = ["sectors", "ideal_sectors", "wavefronts", "ideal_wavefronts"]


def measure(command, folder, metrics, *options, timeout=300):
    """A row for each instruction of each function's first launch; None if ncu cannot count here."""
    ncu = cuda_program("ncu")
    if ncu is None:
        return None
    report = folder / "ncu.ncu-rep"
    settings = ["--clock-control", "none", "--cache-control", "none", "--metrics", ",".join(metrics.values())]
    # It keeps a lock in the temporary folder, and would otherwise wait for other tests' runs.
    arguments = [*settings, "-f", "-o", report, *options, *command]
    done = run(ncu, *arguments, env={"TMPDIR": folder}, status=None, timeout=timeout)
    if "ERR_NVGPUCTRPERM" in done.stdout or "Failed to initialize the profiler" in done.stdout:
        return None
    assert done.returncode == 0, done.stdout[-2000:]
    page = ["--page", "source", "--print-source", "sass", "--print-kernel-base", "mangled", "--csv"]
    return parse(run(ncu, "--import", report, *page).stdout, metrics)


def parse(page, metrics):
    rows, seen = [], set()
    for row in csv.reader(io.StringIO(page)):
        if row and row[0] == "Kernel Name":
            function = None if row[1] in seen else row[1]
            seen.add(row[1])
        elif row and row[0] == "Address":
            headings = row
        elif row and row[0].startswith("0x") and function:
            cells = dict(zip(headings, row, strict=False))
            figures = {key: cells.get(HEADINGS[key], cells.get(metric, "0")) for key, metric in metrics.items()}
            rows.append({"function": function} | {key: int(cell.replace("-", "0")) for key, cell in figures.items()})
    return rows


def figures(kernel, rows, key):
    """ncu's for each instruction, for as many launches as were counted. Callees with own sections have none."""
    counts = kernel["collected"]["counts"]
    assert counts["status"] == "exact", (kernel["name"], counts)
    theirs = [int(row[key]) * counts["launches"] for row in rows if row["function"] == kernel["name"]]
    assert 0 < len(theirs) <= len(kernel["instructions"]), kernel["name"]
    return theirs


def differences_in_totals(kernels, rows, tolerance):
    """Of the traffic. An instruction that gave no sample has no figure, and so counts against us."""
    totals = [
        (kernel["name"], key, kernel["totals"].get(key, 0), sum(figures(kernel, rows, key)))
        for kernel in kernels
        for key in TRAFFIC
    ]
    return [total for total in totals if abs(total[2] - total[3]) > tolerance * total[3]]


def differences(kernels, rows, keys, tolerance=0):
    return [
        (kernel["name"], hex(one["offset"]), one["text"], key, one[key], wanted)
        for kernel in kernels
        for key in keys
        for one, wanted in zip(kernel["instructions"], figures(kernel, rows, key), strict=False)
        if key in one and abs(one[key] - wanted) > tolerance * wanted
    ]
