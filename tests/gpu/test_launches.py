"""The ways in which programs launch kernels, and the options that choose which launches are probed."""

import sys
from collections import Counter

import pytest

from support import PROGRAMS, ROOT, by_name, document, run, warpsight

WAYS = PROGRAMS / "ways_to_launch"
GRAPHS = PROGRAMS / "graphs"
WAYS_TO_LOAD = [sys.executable, ROOT / "tests/gpu/programs/ways_to_load.py"]
THREADS = 4 * 256


def counted(kernel):
    """How many launches were counted, having checked that all their threads passed the first instruction."""
    counts = kernel["collected"]["counts"]
    assert counts["status"] == "exact", counts
    assert kernel["instructions"][0]["lanes"] == counts["launches"] * THREADS
    return counts["launches"]


@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
@pytest.mark.parametrize(
    ("way", "launches"),
    [
        ("often", 2000),
        ("threads", 200),
        ("reset", 5),
        ("cluster", 1),
        ("cooperative", 1),
        ("shared", 1),
        ("refused", 1),
    ],
)
def test_every_launch_is_counted(profile, way, launches, loading):
    done, report = profile([WAYS, way], "--every-launch", env={"CUDA_MODULE_LOADING": loading})
    assert done.stdout == run("timeout", 60, WAYS, way).stdout
    [kernel] = report["kernels"]
    assert (report["status"], kernel["launches"], counted(kernel)) == ("complete", launches, launches)
    assert kernel["time"]["probed"]


def test_by_default_every_launch_keeps_its_time_and_one_is_echoed(profile):
    [kernel] = profile([WAYS, "often"])[1]["kernels"]
    assert (counted(kernel), kernel["time"]["launches"], kernel["time"]["probed"]) == (1, 2000, False)


def test_each_shape_is_counted_once(profile):
    [kernel] = profile([WAYS, "shapes"])[1]["kernels"]
    assert [one["counted_launches"] for one in kernel["classes"]] == [1, 1]
    shapes = {(one["grid"][0], one["block"][0]): one["launches"] for one in kernel["configs"]}
    assert shapes == {(4, 256): 3, (8, 128): 2}


def test_rerun_gives_an_untouched_time_for_a_single_launch(profile):
    done, report = profile([WAYS, "once"], "--rerun")
    [kernel] = report["kernels"]
    assert done.stdout == "1\n1\n"
    assert (kernel["launches"], kernel["time"]["probed"], counted(kernel)) == (1, False, 1)


@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
@pytest.mark.parametrize(
    "way",
    [
        "module_ptx",
        "module_linked",
        "module_file",
        "module_fat",
        "library_ptx",
        "library_file",
        "library_function",
        "reloaded",
    ],
)
def test_kernels_of_one_name_are_told_apart_however_they_are_loaded(profile, way, loading):
    done, report = profile([*WAYS_TO_LOAD, way], "--every-launch", env={"CUDA_MODULE_LOADING": loading})
    assert int(done.stdout) == 2 * (1 + 2) * THREADS
    assert [(kernel["launches"], counted(kernel)) for kernel in report["kernels"]] == [(2, 2), (2, 2)]


def test_a_library_in_two_contexts(profile):
    done, report = profile([*WAYS_TO_LOAD, "contexts"], "--every-launch")
    assert done.stdout.split() == [str((1 + 2) * THREADS)] * 2
    assert [(kernel["launches"], counted(kernel)) for kernel in report["kernels"]] == [(2, 2), (2, 2)]


def test_kernels_that_cannot_be_told_apart_are_only_timed(profile):
    [kernel] = profile([*WAYS_TO_LOAD, "contexts"], env={"CUDA_MODULE_LOADING": "EAGER"})[1]["kernels"]
    assert kernel["time"]["launches"] == 4 and "several modules" in kernel["collected"]["counts"]["reason"]


@pytest.mark.parametrize(
    ("way", "last_number", "launches"),
    [
        ("captured", 80, {"add": 80}),
        ("built", 5000 + 3 * 20, {"add": 1, "add_twice": 3}),
        ("updated", 2 + 400, {"add": 6}),
        ("nested", 6, {"add": 6}),
        ("attributes", 3 * (2 + 10), {"add_cluster_size": 3, "add_together": 3}),
        ("constants_outside", 14, {"add_constant": 3}),
    ],
)
def test_every_replay_of_a_graph_is_counted(profile, way, last_number, launches):
    done, report = profile([GRAPHS, way], "--every-launch")
    assert (int(done.stdout), report["status"]) == (last_number, "complete")
    assert {name: (one["launches"], counted(one)) for name, one in by_name(report).items()} == {
        name: (count, count) for name, count in launches.items()
    }


def test_the_kernels_of_a_graph_are_echoed_or_else_probed_in_some_replays(profile):
    [kernel] = profile([GRAPHS, "captured"])[1]["kernels"]
    assert (counted(kernel), kernel["time"]["launches"]) == (1, 80)
    [kernel] = profile([GRAPHS, "captured"], "--per-sm")[1]["kernels"]
    assert counted(kernel) == kernel["probed_time"]["launches"] == 80 - kernel["time"]["launches"] <= 8


@pytest.mark.parametrize(
    ("way", "last_number", "name"), [("constants_inside", 14, "add_constant"), ("allocating", 3, "add")]
)
def test_a_graph_that_cannot_be_probed_is_timed(profile, way, last_number, name):
    done, report = profile([GRAPHS, way], "--every-launch")
    kernel = by_name(report)[name]
    assert (int(done.stdout), kernel["time"]["launches"], kernel["time"]["probed"]) == (last_number, 3, False)
    assert "CUDA graph" in kernel["collected"]["counts"]["reason"]


def test_replays_that_are_timed_whole_have_all_their_kernels_with_true_times(profile):
    done, report = profile([GRAPHS, "steady"])
    assert done.stdout.split() == [str(2 * 600)]
    assert [one["code"] for one in report["diagnostics"]] == ["graphs-timed-whole", "no-line-info"]
    for microseconds in (40, 120):
        [kernel] = (one for one in report["kernels"] if f"<{microseconds}" in one["display_name"])
        assert kernel["launches"] == 200 + 200 + 600
        assert kernel["time"]["max_ns"] < 5 * 1000 * microseconds
        assert kernel["time"]["total_ns"] / 1000 == pytest.approx(1000 * (microseconds + 2), abs=3000)
    assert (by_name(report)["add"]["launches"], by_name(report)["add_twice"]["launches"]) == (1 + 203, 203)


def test_a_graph_that_cannot_be_probed_still_has_echoes(profile):
    kernel = by_name(profile([GRAPHS, "allocating"])[1])["add"]
    assert (kernel["time"]["launches"], counted(kernel)) == (3, 1)


def test_launches_are_labelled_with_their_ranges(profile):
    kernels = by_name(profile([WAYS, "ranges"])[1])
    labels = {name: [(one["names"], one["launches"]) for one in kernel["ranges"]] for name, kernel in kernels.items()}
    assert labels == {
        "increment": [(["époque", "step"], 4)],
        "increment_through_shared": [(["époque", "step", "inner"], 2)],
    }
    assert list(by_name(document("report", "--kernel", "range:in*"))) == ["increment_through_shared"]


@pytest.mark.parametrize(
    ("way", "options", "launches"),
    [
        ("ranges", ["--range", "step"], 4),
        ("ranges", ["--profiler-api"], 7),
        ("ranges", ["--launch-skip", 10], 3),
        ("ranges", ["--range", "step", "--launch-skip", 1, "--launch-count", 2], 2),
        ("minute", ["--range", "step", "--kill"], 2),
        ("minute", ["--profiler-api", "--kill"], 7),
        ("minute", ["--launch-skip", 15, "--launch-count", 5, "--kill"], 5),
    ],
)
def test_only_launches_in_the_window_are_measured(profile, way, options, launches):
    done, report = profile([WAYS, way], "--every-launch", *options)
    kernel = by_name(report)["increment"]
    assert (report["status"], kernel["launches"], counted(kernel)) == ("complete", launches, launches)
    assert (done.stdout == "") == ("--kill" in options)


def test_a_window_in_time(profile):
    done, report = profile([WAYS, "minute"], "--delay", 12, "--duration", "1500ms", "--kill")
    [kernel] = report["kernels"]
    assert done.stdout == "" and 1 <= kernel["launches"] <= 1500 / 100 + 1


@pytest.mark.parametrize("options", [["--per-launch"], ["--per-launch", "--per-sm"]])
def test_each_launch_is_kept_apart(profile, options):
    [kernel] = profile([WAYS, "growing"], *options)[1]["kernels"]
    threads = Counter()
    for one in kernel["slices"]:
        threads[one["launch"]] += one["instructions"][0]["lanes"]
    assert threads == {launch: (3 + launch) * 256 for launch in range(1, 21)}


def test_each_multiprocessor_is_kept_apart(profile):
    report = profile([PROGRAMS / "suite", 1, "gemm"], "--per-sm", "--kernel", "gemm")[1]
    [kernel] = report["kernels"]
    assert [one["sm"] for one in kernel["slices"]] == list(range(report["run"]["devices"][0]["multiprocessors"]))
    assert sum(one["warps"] for one in kernel["slices"]) == kernel["totals"]["warps"]
    assert all(one["instructions"][0]["lanes"] % 1024 == 0 for one in kernel["slices"])


def test_launches_under_way_at_the_exit_are_kept(profile):
    _, report = profile([WAYS, "exit"], status=7)
    assert (report["status"], report["kernels"][0]["launches"], counted(report["kernels"][0])) == ("complete", 3, 1)


def test_what_was_sent_survives_an_abrupt_end(profile):
    _, report = profile([WAYS, "die"], status=9)
    assert (report["status"], report["kernels"][0]["launches"], counted(report["kernels"][0])) == ("partial", 3, 1)


def test_kernel_option_chooses_what_is_probed(profile):
    _, report = profile([PROGRAMS / "neighbours"], "--kernel", "blend")
    assert [kernel["display_name"] for kernel in report["kernels"]] == ["blend<8>"]
    assert report["kernels"][0]["collected"]["counts"]["status"] == "exact"


def test_without_nvdisasm_times_and_resources_still_come(profile):
    done, report = profile([WAYS, "often"], env={"WARPSIGHT_NVDISASM": "/missing"})
    kernel = by_name(report)["increment"]
    assert done.stderr.count("nvdisasm was not found") == 1
    assert kernel["time"]["launches"] == 2000 and kernel["resources"]["registers"] > 0
    assert kernel["collected"]["counts"]["status"] == "skipped"


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({}, "ways_to_launch launched no kernel"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "no usable GPU"),
        ({"WARPSIGHT_CUPTI": "/missing"}, "cannot load CUPTI"),
    ],
)
def test_nothing_measured_names_the_cause(tmp_path, environment, message):
    assert message in warpsight("profile", "--", WAYS, "none", env=environment, status=125, timeout=60).stderr
    assert list(tmp_path.iterdir()) == []


def test_doctor_finds_that_the_swap_works():
    statuses = {check["name"]: check["status"] for check in document("doctor")["checks"]}
    assert [statuses[name] for name in ("driver", "gpu", "cupti", "nvdisasm", "twin-swap")] == ["ok"] * 5
    assert statuses["stall-sampling"] == statuses["counter-permission"]
