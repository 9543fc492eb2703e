"""The ways in which programs launch kernels, and the options that choose which launches are probed."""

import pytest

from support import PROGRAMS, by_name, document, run, warpsight

WAYS = PROGRAMS / "ways_to_launch"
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


def test_ever_fewer_launches_are_probed_by_default(profile):
    [kernel] = profile([WAYS, "often"])[1]["kernels"]
    assert counted(kernel) == len([1, 32, 1024])
    assert (kernel["time"]["launches"], kernel["time"]["probed"]) == (1997, False)


def test_each_shape_is_probed_once(profile):
    [kernel] = profile([WAYS, "shapes"])[1]["kernels"]
    assert counted(kernel) == 2
    shapes = {(one["grid"][0], one["block"][0]): one["launches"] for one in kernel["configs"]}
    assert shapes == {(4, 256): 3, (8, 128): 2}


def test_rerun_gives_an_untouched_time_for_a_single_launch(profile):
    done, report = profile([WAYS, "once"], "--rerun")
    [kernel] = report["kernels"]
    assert done.stdout == "1\n1\n"
    assert (kernel["launches"], kernel["time"]["probed"], counted(kernel)) == (1, False, 1)


def test_graphs_are_timed(profile):
    done, report = profile([WAYS, "graph"])
    [kernel] = report["kernels"]
    assert (done.stdout, kernel["launches"], kernel["time"]["launches"]) == ("6\n", 6, 6)
    assert "graph" in kernel["collected"]["counts"]["reason"]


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
