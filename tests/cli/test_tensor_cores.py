"""Tiles, stages, roles and the advice on them, on recordings from an H100. A kernel's range says how it was written."""

import csv
import functools
import re
import tempfile

import pytest

from support import FIXTURES, document, run, warpsight

TRITON_FAULTS = [
    ("softmax_strided", "softmax_rows", "uncoalesced-access", "tl.arange"),
    ("mm_128x256x64_w4_s3", "mm_128x256x64_w8_s3", "register-spill", "num_warps=8"),
    ("mm_128x256x64_w8_s1", "mm_128x256x64_w8_s3", "unpipelined-load", "num_stages to 4"),
    ("mm_32x32x32_w4_s3", "mm_128x256x64_w8_s3", "small-tile", "128 x 256 x 64"),
    ("tma_128x256x64_w8_s1", "tma_128x256x64_w8_s4", "unpipelined-load", "num_stages to 4"),
    ("fa_128x64_w8_s1", "fa_128x64_w8_s3", "unpipelined-load", "num_stages to 4"),
]


def unpacked(name, folder="."):
    run("zstd", "-dqf", FIXTURES / f"{name}.wsp.zst", "-o", f"{folder}/{name}.wsp")
    return f"{folder}/{name}.wsp"


@functools.cache
def kernels_of(name):
    with tempfile.TemporaryDirectory() as folder:
        kernels = document("report", unpacked(name, folder))["kernels"]
    return {one["names"][-1]: kernel for kernel in kernels for one in kernel.get("ranges", [])}


@pytest.mark.parametrize(("slow", "fast", "rule", "words"), TRITON_FAULTS)
def test_fault_comes_first_in_tritons_words(slow, fast, rule, words):
    slow, fast = kernels_of("triton")[slow], kernels_of("triton")[fast]
    first = slow["findings"][0]
    assert (first["rule"], first["severity"]) == (rule, "warning") and words in first["fix"]
    assert first["estimated_speedup"] == pytest.approx(slow["time"]["median_ns"] / fast["time"]["median_ns"], rel=0.25)
    assert [one for one in fast["findings"] if one["severity"] == "warning"] == []


def test_settings_are_read_from_code_and_counts():
    products = {
        name: found
        for name in kernels_of("triton")
        if (found := re.fullmatch(r"\w+_(\d+)x(\d+)x(\d+)_w(\d)_s(\d)", name))
    }
    assert len(products) == 6
    for name, found in products.items():
        *sizes, stages = map(int, found.groups())
        tiling = kernels_of("triton")[name]["tiling"]
        assert [tiling[key] for key in ["m", "n", "k", "warps"]] == sizes
        # Without wgmma, Triton keeps one stage in registers.
        assert tiling["stages"] == stages - (sizes[0] < 64)
        assert sum(kernels_of("triton")[name]["tensor_time"].values()) == pytest.approx(1, abs=0.01)


def test_stages_of_attention_leave_out_its_queries():
    assert [kernels_of("triton")[f"fa_128x64_w8_s{stages}"]["tiling"]["stages"] for stages in (1, 3)] == [1, 3]


def test_variants_stand_side_by_side_with_the_fastest_first():
    rows = re.findall(
        r"^matmul id:\w+ +(\d+ x \d+ x \d+, \d warps, \d).* ([\d.]+)x .*  (\S+)",
        warpsight("report", unpacked("triton")).stdout,
        re.MULTILINE,
    )
    assert rows[0][:2] == ("128 x 256 x 64, 8 warps, 3", "1.00")
    assert [row[2] for row in rows[1:]] == ["unpipelined-load", "small-tile", "register-spill"]


def test_roles_of_a_ring_of_buffers():
    """bench/pairs/roles.cu has one producer warp and four consumers."""
    kernels = kernels_of("roles")
    for kernel in kernels.values():
        assert [(role["name"], role["warps"]) for role in kernel["roles"]] == [("consumer", 4), ("producer", 1)]
        assert [kernel["tiling"][key] for key in "mnk"] == [128, 128, 64]
    starved, serial = kernels["one_buffer unpipelined-load"], kernels["waiting serialized-mma"]
    longest = [(role["waits"][0]["on"], role["waits"][0]["for_role"]) for role in starved["roles"]]
    assert longest == [("data", "producer"), ("a free stage", "consumer")]
    assert (serial["roles"][0]["waits"][0]["on"], serial["roles"][0]["paces"]) == ("the tensor cores", True)
    assert [one["findings"][0]["rule"] for one in (starved, serial)] == ["unpipelined-load", "serialized-mma"]
    rows = csv.DictReader(warpsight("report", unpacked("roles"), "--by=role", "--format=csv").stdout.splitlines())
    assert {row["role"] for row in rows} == {"consumer", "producer"}


@pytest.mark.parametrize(
    ("label", "sizes"),
    [
        ("tall unpipelined-load", [128, 256, 64]),
        ("eight_bit unpipelined-load", [128, 256, 128]),
        ("square small-tile", [64, 64, 32]),
        ("square fixed", [128, 256, 64]),
        ("flat small-tile", [16, 64, 64]),
        ("huge register-spill", [256, 256, 32]),
        ("activation exposed-epilogue", [128, 256, 64]),
    ],
)
def test_tiles_of_other_types_and_depths(label, sizes):
    """As bench/pairs/with_triton.py sets them."""
    assert [kernels_of("triton_pairs")[label]["tiling"].get(key) for key in "mnk"] == sizes
