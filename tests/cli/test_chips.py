"""Verdicts and peaks follow the GPU that a profile names. A recorded run is relabelled to stand for the others."""

import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from support import EXAMPLE, FIXTURES, by_name, document, warpsight


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, replay):
    path = tmp_path_factory.mktemp("chips") / "suite.wsp"
    warpsight("profile", "-o", path, "--exclude-kernel", "hold_stream", "--", *replay("suite"))
    return path


def relabelled(recorded, name, arch="sm_90", multiprocessors=132, clock_khz=2_000_000, also=""):
    shutil.copy(recorded, "other.wsp")
    with closing(sqlite3.connect("other.wsp")) as database, database:
        database.execute(
            "UPDATE devices SET name = ?, arch = ?, multiprocessors = ?, clock_khz = ?, dram_bytes_per_second = ?, "
            "l2_bytes = ?",
            [name, arch, multiprocessors, clock_khz, 4 * 10**12, 60 << 20],
        )
        database.executescript(also)
    return "other.wsp"


def kernels_of(profile, *names):
    found = by_name(document("report", profile, *(f"--kernel={name}" for name in names)))
    return [found[name] for name in names]


def reason_without_verdict(kernel):
    assert kernel["time"]["median_ns"] > 0 and kernel["totals"]["warps"] > 0
    assert "bound" not in kernel and "roofline" not in kernel
    assert not any("estimated_speedup" in one for one in kernel["findings"])
    return kernel["classes"][0]["no_verdict"]


# FLOPs for fp16 with sums in fp32, by one multiprocessor in a cycle: the data sheet's peak over their number and clock.
@pytest.mark.parametrize(
    ("name", "arch", "per_cycle"),
    [
        ("NVIDIA H100 PCIe", "sm_90", 756e12 / 114 / 1.62e9),
        ("NVIDIA H20", "sm_90", 148e12 / 78 / 1.83e9),
        ("NVIDIA RTX 6000 Ada Generation", "sm_89", 364.2e12 / 142 / 2.505e9),
        ("NVIDIA GeForce RTX 4090", "sm_89", 165.2e12 / 128 / 2.52e9),
    ],
)
def test_the_tensor_peak_is_the_products(recorded, name, arch, per_cycle):
    [kernel] = kernels_of(relabelled(recorded, name, arch, multiprocessors=200), "tensor_gemm")
    assert kernel["roofline"]["peak_flops_per_second"] == pytest.approx(per_cycle * 200 * 2e9, rel=0.02)


def test_a_chip_without_a_description_gets_counts_and_times_alone(recorded):
    profile = relabelled(recorded, "NVIDIA X1", "sm_130")
    for kernel in kernels_of(profile, "spmv_by_thread", "tensor_gemm"):
        assert "no description of NVIDIA X1 (sm_130)" in reason_without_verdict(kernel)
    assert "no description of NVIDIA X1" in warpsight("report", profile, "--kernel", "gemm").stdout


def test_an_unknown_product_is_judged_only_by_what_its_architecture_shares(recorded):
    plain, tensor = kernels_of(relabelled(recorded, "NVIDIA H9"), "gemm", "tensor_gemm")
    assert plain["roofline"]["peak_flops_per_second"] == 2 * 128 * 132 * 2e9
    assert "roofline" not in tensor and tensor.get("bound") != "latency"


def test_products_in_tensor_memory_are_unknown_and_not_zero(recorded):
    product = "UTCHMMA gdesc[UR14], gdesc[UR10], tmem[UR6], tmem[UR4], idesc[UR5], UP0"
    # So slow that no unit that can be counted is busy.
    edit = f"UPDATE instructions SET text = '{product}' WHERE text LIKE 'HMMA%'; DELETE FROM work WHERE unit = 'flops';"
    profile = relabelled(recorded, "NVIDIA B200", "sm_100", clock_khz=8_000_000, also=edit)
    [kernel] = kernels_of(profile, "tensor_gemm")
    assert "UTCHMMA" in reason_without_verdict(kernel) and "flops" not in kernel["totals"]
    assert "tensor memory are not counted" in warpsight("report", profile, "--kernel", "tensor_gemm").stdout


def test_a_version_3_profile_gets_no_padding():
    for kernel in document("report", FIXTURES / "version3.wsp", "--instructions")["kernels"]:
        texts = [one["text"] for one in kernel["instructions"]]
        assert texts[-1] == "NOP" and kernel["instruction_count"] == len(texts) - texts.count("NOP")


def test_the_example_has_the_memory_of_its_h200():
    kernels = document("report", EXAMPLE)["kernels"]
    peaks = [one["roofline"]["peak_bytes_per_second"] for one in kernels if "roofline" in one]
    assert peaks and all(one == pytest.approx(4.8e12, rel=0.01) for one in peaks)


def test_no_figure_has_an_exponent(recorded):
    shown = warpsight("report", recorded, "--kernel", "tensor_gemm").stdout
    assert "PFLOP/s" in shown and not re.search(r"\de[+-]\d", shown)
