"""What a launch moves, what is said where that is not known, and figures that cannot be."""

import json
import shutil
import sqlite3
from contextlib import closing

import jsonschema
import pytest

import indirect_traffic
from support import ROOT, by_name, checked, document, warpsight

COPIES = ["bulk_copy", "tensor_copy", "linear_texture"]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, replay):
    path = tmp_path_factory.mktemp("traffic") / "run.wsp"
    warpsight("profile", "-o", path, "--", *replay("indirect_traffic"))
    return path


@pytest.fixture(scope="module")
def kernels(recorded):
    report = document("report", recorded, "--instructions")
    jsonschema.validate(report, json.loads((ROOT / "docs/schema.json").read_text()))
    return by_name(report)


def changed(profile, statements):
    shutil.copy(profile, "changed.wsp")
    with closing(sqlite3.connect("changed.wsp")) as database:
        database.executescript(statements)
    return "changed.wsp"


def gains(kernel):
    return [one["estimated_speedup"] for one in kernel["findings"] if "estimated_speedup" in one]


@pytest.mark.parametrize("name", indirect_traffic.MOVES)
def test_bytes_are_those_of_the_source(kernels, name):
    indirect_traffic.check(kernels[name])


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_near_the_peak_is_bound_by_memory_and_promised_little(kernels, name):
    assert kernels[name]["bound"] == "memory" and max(gains(kernels[name]), default=1) <= 1.2


def test_a_multicast_is_read_once_and_arrives_twice(kernels):
    [copy] = [one for one in kernels["multicast"]["instructions"] if "UTMALDG" in one["text"]]
    assert copy["delivered_bytes"] == 2 * copy["bytes_requested"]
    assert copy["array"]["bytes"] == pytest.approx(indirect_traffic.ARRAY, rel=0.05)


def test_a_kernel_without_arithmetic_shows_its_bandwidth(recorded, kernels):
    assert "TB/s of 4.81 TB/s from DRAM" in warpsight("report", recorded, "--kernel", "bulk_copy").stdout
    assert [name for name, one in kernels.items() if "fits_in_l2" in one["traffic"]] == ["shared_by_blocks"]


def test_traffic_that_was_not_seen_is_not_taken_for_none(recorded):
    unseen = changed(recorded, "DROP TABLE reaches; PRAGMA user_version = 3")
    kernels = by_name(document("report", unseen))
    for name in COPIES:
        kernel = kernels[name]
        assert not {"bound", "traffic", "roofline"} & kernel.keys() and "is not known" in kernel["no_verdict"]
        assert gains(kernel) == [] and all(one["severity"] == "note" for one in kernel["findings"])
    assert "in L2" not in warpsight("report", unseen, "--kernel", "bulk_copy").stdout


def test_a_rate_above_its_peak_is_a_diagnostic_and_fails_the_check(recorded):
    too_quick = changed(recorded, "UPDATE class_times SET median_ns = median_ns / 16")
    report = json.loads(warpsight("report", too_quick, "--format", "json").stdout)
    for name, unit in [("bulk_copy", "DRAM"), ("linear_texture", "instruction issue")]:
        kernel = by_name(report)[name]
        assert not {"bound", "utilization", "traffic", "roofline"} & kernel.keys() and gains(kernel) == []
        said = [one["message"] for one in report["diagnostics"] if one["code"] == "impossible-rate"]
        assert any(name in message and unit in message for message in said)
    with pytest.raises(AssertionError, match="contradicts physics"):
        checked(report)


@pytest.mark.parametrize(
    "figures, fault",
    [
        ({"utilization": {"l2": 1.02}}, "l2 at 102%"),
        ({"classes": [{"utilization": {"fp32": 1.5}}]}, "fp32 at 150%"),
        ({"findings": [{"rule": "low-occupancy", "estimated_speedup": 1.3}]}, "1.3x from low-occupancy"),
    ],
)
def test_the_check_notices(figures, fault):
    kernel = {"display_name": "copy", "traffic": {"dram_bytes_per_second": 8, "peak_dram_bytes_per_second": 10}}
    with pytest.raises(AssertionError, match=fault):
        checked({"kind": "report", "diagnostics": [], "kernels": [kernel | figures]})


def test_a_kernel_that_waits_for_a_clock_is_promised_nothing(replay):
    warpsight("profile", "-o", "run.wsp", "--", *replay("warps"))
    kernel = by_name(document("report", "run.wsp"))["with_tail"]
    assert kernel["findings"] != [] and gains(kernel) == []
