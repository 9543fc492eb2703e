"""What must be said of gpu/programs/unlike_launches.cu and launch_from_gpu.cu, on a GPU or from a recording.

Each figure follows from the programs' sizes by arithmetic.
"""

import pytest

from support import by_name

LARGE = 1 << 25
ROWS = 1 << 19


def check_sizes(report):
    kernels = by_name(report)
    for name, launches, large_ones in [
        ("seldom_large", 100, 4),
        ("first_large", 20, 1),
        ("last_large", 101, 1),
        ("in_a_graph", 9, 3),
    ]:
        kernel = kernels[name]
        first = kernel["classes"][0]
        assert kernel["launches"] == sum(one["launches"] for one in kernel["classes"]) == launches
        assert (first["launches"], first["time"]["probed"]) == (large_ones, False)
        assert (kernel["bound"], first["bound"], kernel["classes"][1]["bound"]) == ("memory", "memory", "launch")
        assert kernel["totals"] == first["totals"]
        assert first["totals"]["flops"] == 4 * LARGE * first["counted_launches"]
        seconds = first["time"]["median_ns"] / 1e9
        assert kernel["roofline"]["flops_per_second"] == pytest.approx(4 * LARGE / seconds, rel=0.01)
        assert kernel["roofline"]["bytes_per_second"] == pytest.approx(3 * 16 * LARGE / seconds, rel=0.1)
    small_ones = kernels["seldom_large"]["classes"][1]
    assert small_ones["totals"]["flops"] == 4 * 1024 * small_ones["counted_launches"]


def check_steps(report):
    [kernel] = report["kernels"]
    first = kernel["classes"][0]
    assert first["launches"] >= 190 and first["time"]["launches"] >= 185
    assert kernel["instructions"][0]["lanes"] == kernel["collected"]["counts"]["launches"] << 24
    assert "bound" in kernel


def check_search(report):
    [kernel] = report["kernels"]
    first = kernel["classes"][0]
    assert first["time"]["max_ns"] == max(one["time"]["max_ns"] for one in kernel["classes"])
    # One lane of 32 has 65 times the edges of the others.
    assert kernel["totals"]["lanes"] < 0.15 * 32 * kernel["totals"]["warps"]
    assert "divergent-branch" in [one["rule"] for one in kernel["findings"] if one["severity"] == "warning"]


def check_once(report):
    kernels = by_name(report)
    assert [(one["launches"], one["time"]["probed"]) for one in kernels.values()] == [(1, False)] * 4
    assert kernels["sum_rows"]["totals"]["flops"] == ROWS * (256 + 2)
    additions = [one["lanes_on"] for one in kernels["tally"]["instructions"] if one["class"] == "atomic"]
    assert sum(additions) == ROWS * 50
    assert kernels["greet"]["instructions"][0]["lanes"] == 64
    assert "what its atomics return" in kernels["take_tickets"]["collected"]["counts"]["reason"]
    if not any(one["code"].startswith("stalls-") for one in report["diagnostics"]):
        assert kernels["sum_rows"]["stalls"] and kernels["tally"]["stalls"]


def check_dependent(report):
    kernels = by_name(report)
    assert 50 * kernels["follow"]["estimated_total_ns"] < kernels["lead"]["estimated_total_ns"]
    assert [one for one in kernels["follow"]["findings"] if one["severity"] == "warning"] == []


def check_green(report):
    kernels = by_name(report)
    kernel = kernels["multiply_add"]
    assert (kernel["classes"][0]["multiprocessors"], kernel["bound"]) == (32, "arithmetic")
    assert kernel["roofline"]["flops_per_second"] > 0.8 * kernel["roofline"]["peak_flops_per_second"]
    assert kernels["count_down"]["collected"]["counts"]["status"] == "exact"


def check_limits(report):
    """Of 64 barriers a block takes 16, and of a carve-out of 32 KB it takes 17."""
    occupancies = {name: one["configs"][0]["occupancy"] for name, one in by_name(report).items()}
    assert occupancies == {
        "last_barrier": {"theoretical": 0.125, "limiter": "barriers", "blocks_per_sm": 4},
        "little_carved": {"theoretical": 0.125, "limiter": "carveout", "blocks_per_sm": 1},
    }


def check_launch_from_gpu(report):
    [kernel] = report["kernels"]
    assert report["status"] == "partial" and "device-launches" in [one["code"] for one in report["diagnostics"]]
    assert "launches other kernels" in kernel["no_verdict"]
    assert [one for one in kernel["findings"] if one["severity"] == "warning" or "estimated_speedup" in one] == []


CHECKS = {
    "sizes": check_sizes,
    "steps": check_steps,
    "search": check_search,
    "once": check_once,
    "dependent": check_dependent,
    "green": check_green,
    "limits": check_limits,
}
