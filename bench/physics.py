"""The check that tests and benchmarks put every report through: no rate above its peak, and no gain past one."""

from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

# Their fixes do less arithmetic, or move fewer bytes, so the rate need not grow with the gain.
SAVE_ARITHMETIC = {"accidental-fp64", "wants-texture"}
SAVE_TRAFFIC = {
    "uncoalesced-access",
    "block-order",
    "misaligned-access",
    "wants-shared-memory",
    "wants-texture",
    "hot-atomic",
    "missing-restrict",
}
ROUNDING_OF_A_GAIN = 0.005
ERROR_OF_THE_CLOCK = 0.01


def shares_of_peaks(figures: Json) -> dict[str, float]:
    shares = {}
    if roofline := figures.get("roofline"):
        shares["FLOP/s"] = roofline["flops_per_second"] / roofline["peak_flops_per_second"]
        shares["DRAM"] = roofline["bytes_per_second"] / roofline["peak_bytes_per_second"]
    traffic = figures.get("traffic", {})
    if "dram_bytes_per_second" in traffic:
        shares["DRAM"] = traffic["dram_bytes_per_second"] / traffic["peak_dram_bytes_per_second"]
    return shares


def faults_of_kernel(kernel: Json) -> Iterator[str]:
    for figures in [kernel, *kernel.get("classes", [])]:
        for unit, share in (shares_of_peaks(figures) | figures.get("utilization", {})).items():
            if share > 1 + ERROR_OF_THE_CLOCK:
                yield f"{unit} at {share:.0%} of its peak"
    for finding in kernel.get("findings", []):
        gain = finding.get("estimated_speedup", 1)
        for unit, share in shares_of_peaks(kernel).items():
            savers = SAVE_TRAFFIC if unit == "DRAM" else SAVE_ARITHMETIC
            if finding["rule"] not in savers and (gain - ROUNDING_OF_A_GAIN) * share > 1:
                yield f"{gain}x from {finding['rule']}, with {unit} at {share:.0%} of its peak"


def checked(report: Json) -> Json:
    """The same document. Those of other commands than `report` have no rates."""
    if report.get("kind") != "report":
        return report
    faults = [one["message"] for one in report["diagnostics"] if one["code"] == "impossible-rate"]
    faults += [f"{one['display_name']}: {fault}" for one in report["kernels"] for fault in faults_of_kernel(one)]
    if faults:
        raise AssertionError("\n".join(["the report contradicts physics:", *faults]))
    return report
