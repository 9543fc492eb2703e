"""`with warpsight.profile()` in a process that has long been using the GPU, and ranks under torchrun."""

import json
import sys

import pytest

from support import BUILD, ROOT, document, run

WORKLOADS = ROOT / "tests/gpu/workloads"


def warps_of_a_launch(kernel):
    return kernel["totals"]["warps"] / kernel["collected"]["counts"]["launches"]


def test_blocks_agree_with_a_window(profile):
    pytest.importorskip("triton"), pytest.importorskip("cupy")
    program = [sys.executable, WORKLOADS / "in_a_block.py"]
    whole = {kernel["id"]: kernel for kernel in profile([*program, "window"], "--profiler-api")[1]["kernels"]}
    variables = {"PYTHONPATH": BUILD / "python", "WARPSIGHT_CACHE_DIR": "empty"}
    facts = json.loads(run("timeout", 200, *program, "blocks", env=variables).stdout)
    blocks = [document("report", f"{name}.wsp")["kernels"] for name in ["eager", "compiled", "triton", "cupy"]]
    assert sorted(kernel["id"] for block in blocks for kernel in block) == sorted(whole)
    for kernel in (kernel for block in blocks for kernel in block):
        other = whole[kernel["id"]]
        assert kernel["launches"] == other["launches"]
        assert kernel["time"]["median_ns"] == pytest.approx(other["time"]["median_ns"], rel=0.05)
        # cuBLAS's kernels poll, so theirs differ from launch to launch.
        assert warps_of_a_launch(kernel) == warps_of_a_launch(other) or "nvjet" in kernel["name"]
    for times in (facts["torch_profiler_first"], facts["torch_profiler_again"]):
        assert len(times) == 20 and sorted(times)[10] == pytest.approx(blocks[2][0]["time"]["median_ns"], rel=0.15)
    assert facts["launch_ns_after"] < 1.2 * facts["launch_ns_before"]
    for name in ["exception", "interrupt"]:
        assert [(one["name"], one["launches"]) for one in document("report", f"{name}.wsp")["kernels"]] == [
            ("square", 1)
        ]
    by_name = {kernel["name"]: kernel for kernel in whole.values()}
    for kernel in document("report", "graph.wsp")["kernels"]:
        assert kernel["time"]["median_ns"] == pytest.approx(by_name[kernel["name"]]["time"]["median_ns"], rel=0.15)
        assert kernel["launches"] == 20 and "before the block" in kernel["collected"]["counts"]["reason"]


def test_the_rank_that_others_wait_for_is_named(profile):
    pytest.importorskip("torch")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-addr", "127.0.0.1"]
    local = {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": 1}
    report = profile([*launcher, WORKLOADS / "uneven_ranks.py"], env=local)[1]
    assert report["program"]["awaited_rank"] == 1
    [summing] = (kernel for kernel in report["kernels"] if "nccl" in kernel["name"])
    assert summing["callers"][0]["op"].startswith("c10d::")
