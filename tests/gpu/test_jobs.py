"""Jobs whose processes share the GPU, and what can go wrong in them."""

import importlib.util
import sys

import pytest

from job_checks import JobChecks, launches_by_rank, worker_on
from support import ROOT, by_name, document, warpsight

needs_torch = pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="torch is not installed")


class TestOnCuda(JobChecks):
    api = "cuda"
    seconds_to_start = 3


def test_an_illegal_address_leaves_what_came_before():
    done = warpsight("profile", "--", *worker_on("cuda", "ending", "fault"), status=1)
    assert "cuCtxSynchronize: CUDA error 700" in done.stderr
    report = document("report", "--instructions")
    [kernel] = report["kernels"]
    assert kernel["launches"] in (5, 6) and kernel["instructions"][0]["lanes"] == 1024
    assert report["status"] == "partial" and "illegal" in str(report["diagnostics"])


WAYS_TO_MEASURE = [[], ["--every-launch"], ["--collect", "warps"], ["--collect", "counters"]]


@pytest.mark.parametrize("options", WAYS_TO_MEASURE, ids=" ".join)
def test_the_blocks_of_a_cooperative_launch_all_run_at_once(options):
    assert warpsight("profile", *options, "--", *worker_on("cuda", "cooperative")).stdout == "met\n"
    assert by_name(document("report"))["meet"]["launches"] == 3


@pytest.mark.parametrize("options", WAYS_TO_MEASURE, ids=" ".join)
def test_a_kernel_that_waits_for_a_later_one_meets_it(options):
    assert warpsight("profile", *options, "--", *worker_on("cuda", "hand_over", "increment")).stdout == "True True\n"
    kernels = by_name(document("report"))
    assert {name: one["launches"] for name, one in kernels.items()} == {"await_number": 2, "increment": 2}
    if "--collect" not in options:
        counts = kernels["increment"]["collected"]["counts"]
        assert (counts["status"], counts["launches"]) == ("exact", 1)


def test_starting_to_sample_stalls_again_holds_no_kernel_back():
    assert warpsight("profile", "--", *worker_on("cuda", "hand_over", "increment", "late")).stdout == "True True\n"


def test_launches_that_wait_for_each_other_are_not_kept_apart():
    done = warpsight("profile", "--per-launch", "--", *worker_on("cuda", "hand_over", "await_number"))
    [kernel] = document("report")["kernels"]
    assert (done.stdout, kernel["launches"], kernel["collected"]["counts"]["launches"]) == ("True True\n", 4, 2)


@needs_torch
def test_torchrun_gives_one_profile_by_rank():
    torchrun = ["timeout", 90, sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    command = [*torchrun, "--master-addr", "127.0.0.1", ROOT / "tests/jobs/worker.py", "cuda", "torch_worker"]
    assert warpsight("profile", "--", *command, env={"GLOO_SOCKET_IFNAME": "lo"}).stdout == f"{2**3}\n"
    report = document("report")
    assert (report["status"], launches_by_rank(report)) == ("complete", {0: 3, 1: 30})


@needs_torch
@pytest.mark.parametrize("first", ["cuda", "profiler"])
def test_beside_another_cupti_client_all_launches_are_there_or_it_is_named(first):
    done = warpsight("profile", "--", *worker_on("cuda", "torch_profiler", first), status=None)
    print(done.stderr)
    assert done.stdout == "9\n"
    if done.returncode == 0:
        report = document("report")
        if report["status"] == "complete":
            assert by_name(report)["increment"]["launches"] == 9
            return
    assert done.returncode in (0, 125) and "another profiler" in done.stderr
