"""`warpsight profile` on OpenCL programs, from end to end, on a CPU device."""

import collections
import json
import re
import shutil
from pathlib import Path

import jsonschema
import pytest

from support import PROGRAMS, ROOT, by_name, document, run, warpsight

LINES = (Path(__file__).parent / "kernels.cl").read_text().splitlines()


def counts_at(kernel, comment):
    """The work-items and sub-groups of the operation on floats on the line with this comment."""
    [line] = [number for number, text in enumerate(LINES, 1) if text.endswith(f"// {comment}")]
    [one] = [one for one in kernel["instructions"] if one.get("line") == line and one["class"] == "fp32"]
    return one["lanes"], one["warps"]


def entered(kernel):
    return kernel["instructions"][0]["lanes"]


def oclgrind():
    return {"OCL_ICD_VENDORS": next(Path("/usr/lib").glob("oclgrind/liboclgrind-rt-icd.so"))}


@pytest.mark.parametrize(("width", "options"), [(8, ""), (16, ""), (32, ""), (16, "-cl-opt-disable")])
def test_counts_equal_those_worked_out_by_hand(profiled, width, options):
    kernels = profiled("by_hand", options, env={"WARPSIGHT_SUB_GROUP_SIZE": width})
    uneven, reduce = kernels["uneven"], kernels["reduce"]
    assert uneven["simd_width"] == reduce["simd_width"] == width
    sub_groups = 1024 // width
    # Every sub-group has a work-item that loops 14 times.
    assert counts_at(uneven, "in the loop") == (128 * 14 + 128 * 10, sub_groups * 14)
    assert counts_at(uneven, "after the loop") == (256, sub_groups)
    assert counts_at(uneven, "at the end") == (1024, sub_groups)
    halves = [32, 16, 8, 4, 2, 1]
    assert counts_at(reduce, "in the callee") == (16 * sum(halves), 16 * sum(-(-half // width) for half in halves))
    assert counts_at(reduce, "once a group") == (16, 16)
    [barrier] = [one for one in reduce["instructions"] if "OpControlBarrier" in one["text"]]
    assert (barrier["lanes"], barrier["warps"]) == (1024 * len(halves), sub_groups * len(halves))
    busy = round(100 * 3072 / (sub_groups * 14 * width))
    assert re.search(rf"{busy}% .*OpFAdd f32 %\d+ 1.5", warpsight("report", "run.wsp", "--instructions").stdout)


@pytest.mark.parametrize("name", ["by_hand", "dense"])
def test_work_items_equal_oclgrinds(profiled, program, name):
    kernels = profiled(name, *["32"] * (name == "dense"))
    said = run(*program(name, *["32"] * (name == "dense")), env=oclgrind() | {"OCLGRIND_INST_COUNTS": 1}).stdout
    theirs = {"fadd": "OpFAdd", "fmul": "OpFMul", "call llvm.fmuladd": " mad ", "call _Z7barrier": "OpControlBarrier"}
    reports = re.findall(r"Instructions executed for kernel '(\w+)':\n((?:.+\n)+)", said)
    assert len(reports) == len(kernels) == 2
    for kernel, report in reports:
        expected, found = collections.Counter(), collections.Counter()
        for count, what in re.findall(r"([\d,]+) - (.*)", report):
            expected.update({ours: int(count.replace(",", "")) for key, ours in theirs.items() if what.startswith(key)})
        for one in kernels[kernel]["instructions"]:
            found.update({ours: one["lanes"] for ours in theirs.values() if ours in one["text"]})
        assert found == expected and expected.total() > 0


def test_every_report_shows_it_and_says_that_it_is_spirv(profiled):
    kernels = profiled("dense")
    assert kernels["gemm"]["totals"]["flops"] == 2 * 64**3
    assert kernels["gemm"]["resources"]["static_shared_bytes"] == 2 * 16 * 16 * 4
    assert [(one["grid"], one["block"]) for one in kernels["gemm"]["configs"]] == [([4, 4, 1], [16, 16, 1])]
    jsonschema.validate(profiled.document, json.loads((ROOT / "docs/schema.json").read_text()))
    assert "are of SPIR-V" in profiled.summary and "a_tile[y][k] * b_tile[k][x]" in profiled.summary
    for form in ("text", "json", "csv", "markdown", "sarif"):
        done = warpsight("report", "run.wsp", "--format", form)
        assert "are of SPIR-V" in done.stdout + done.stderr
    assert "<html" in warpsight("report", "run.wsp", "--format", "html").stdout
    assert "stencil" in warpsight("report", "run.wsp", "--format", "chrome").stdout
    assert {one["kernel"] for one in document("compare", "run.wsp", "run.wsp")["comparisons"]} >= {"gemm", "stencil"}


def test_odd_launch_shapes(profiled):
    add = profiled("shapes", env={"WARPSIGHT_SUB_GROUP_SIZE": 16}, options=["--per-launch"])["add"]
    firsts = [(one["instructions"][0]["lanes"], one["instructions"][0]["warps"]) for one in add["slices"]]
    assert firsts[:2] == [(6, 2), (1000, 15 * 4 + 3)] and firsts[2][0] == 200_000 and firsts[3] == (1, 1)


def test_few_launches_are_probed_and_the_rest_are_timed(profiled):
    add = profiled("repeated", "80")["add"]
    assert add["collected"]["counts"]["launches"] == 4  # the 1st and the 32nd of each shape
    assert entered(add) == 2 * (64 + 128)
    assert (add["launches"], add["time"]["launches"], add["time"]["probed"]) == (80, 76, False)


def test_a_window_and_a_second_run_need_no_cuda(cpu_device, program):
    options = ["--rerun", "--every-launch", "--launch-skip", "3", "--launch-count", "3"]
    missing = {"WARPSIGHT_NVDISASM": "/nonexistent", "WARPSIGHT_CUPTI": "/nonexistent"}
    warpsight("profile", *options, "--", *program("repeated"), env=cpu_device | missing)
    report = document("report", "--instructions", env=missing)
    [add] = report["kernels"]
    assert (report["status"], add["time"]["launches"], entered(add)) == ("complete", 3, 128 + 64 + 128)


def test_includes_are_read_when_the_program_is_built(profiled):
    profiled("options")
    assert profiled.printed == f"{1 * 2 + 100 * 101}\n"
    assert [entered(kernel) for kernel in profiled.document["kernels"]] == [64, 64]
    places = {one.get("file") for one in profiled.document["kernels"][0]["instructions"]}
    assert str(Path("my headers/step.h").resolve()) in places


def test_calls_are_followed_across_a_link(profiled):
    top = profiled("linked")["top"]
    assert profiled.printed == "72.0\n"
    assert [one["lanes"] for one in top["instructions"] if "OpFAdd" in one["text"]] == [2]


def test_il_keeps_its_specialization(profiled):
    Path("store.spvasm").write_text("""
        OpCapability Addresses  OpCapability Kernel
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %store "store"
        OpDecorate %value SpecId 7
        %void = OpTypeVoid  %int = OpTypeInt 32 0  %pointer = OpTypePointer CrossWorkgroup %int
        %value = OpSpecConstant %int 1
        %type = OpTypeFunction %void %pointer
        %store = OpFunction %void None %type  %out = OpFunctionParameter %pointer
        %start = OpLabel  OpStore %out %value  OpReturn  OpFunctionEnd""")
    run("spirv-as", "--target-env", "spv1.0", "store.spvasm", "-o", "store.spv")
    store = profiled("specialized", "store.spv", env={"WARPSIGHT_CLANG": "/nonexistent"})["store"]
    assert profiled.printed == "42\n" and [one["lanes"] for one in store["instructions"]] == [32, 32]


def test_threads_with_queues_of_their_own(profiled):
    add = profiled("threads", options=["--every-launch"])["add"]
    assert profiled.printed == "[0, 25, 50, 75]\n" and (add["launches"], entered(add)) == (100, 6400)


@pytest.mark.parametrize(("env", "reads_of_tables"), [({}, 0), ({"SPY_HIDES_SHARED_MEMORY": 1}, 3)])
def test_tables_are_read_only_from_a_device_that_shares_no_memory(cpu_device, program, env, reads_of_tables):
    # The first of the layers is the nearest to the driver.
    spying = ["sh", "-c", 'OPENCL_LAYERS="$0:$OPENCL_LAYERS" exec "$@"', PROGRAMS / "libopencl_spy.so"]
    done = warpsight("profile", "--every-launch", "--", *spying, *program("repeated", "3"), env=cpu_device | env)
    own_reads = 2
    assert done.stderr.count("spy: read") == own_reads + reads_of_tables
    assert entered(by_name(document("report", "--instructions"))["add"]) == 64 + 128 + 64


def test_the_program_sees_its_own_objects_errors_and_status(profiled):
    add = profiled("introspection", status=7)["add"]
    assert (add["launches"], entered(add)) == (2, 64)


def test_pointers_and_clones(profiled):
    assert entered(profiled("pointers")["fill"]) == 1 and profiled.printed == "[3, 4]\n"


def test_a_fork_leaves_the_records_whole(profiled):
    assert entered(profiled("forked")["add"]) == 128


def test_a_kernel_that_uses_sub_groups_keeps_their_size(profiled):
    kernels = profiled("own_sub_groups", env={"WARPSIGHT_SUB_GROUP_SIZE": 8})
    assert kernels["four"]["simd_width"] == 4
    assert int(profiled.printed) == 4 + kernels["open"]["simd_width"]
    assert all(one["instructions"][0]["warps"] == 128 // one["simd_width"] for one in kernels.values())


def test_what_cannot_be_counted_is_timed_with_the_reason(profiled):
    kernels = profiled("uncountable")
    assert "as a binary" in kernels["add"]["collected"]["counts"]["reason"]
    assert "variable 'calls'" in kernels["count"]["collected"]["counts"]["reason"]
    assert entered(kernels["look_up"]) == 1
    assert all(kernel["time"]["total_ns"] > 0 for kernel in kernels.values())


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        (oclgrind, "does not take SPIR-V"),
        (lambda: {"WARPSIGHT_LLVM_SPIRV": "/nonexistent"}, "needs clang and llvm-spirv"),
        (lambda: {"WARPSIGHT_LLVM_SPIRV": "false"}, "llvm-spirv cannot translate"),
        (lambda: {"WARPSIGHT_SUB_GROUP_SIZE": "7"}, "does not offer"),
    ],
)
def test_a_missing_part_costs_only_the_counts(profiled, env, reason):
    add = profiled("repeated", "2", env=env())["add"]
    assert reason in add["collected"]["counts"]["reason"] and reason in profiled.summary
    assert add["time"]["launches"] == 2


@pytest.mark.skipif(not shutil.which("icpx"), reason="needs Intel's SYCL compiler, icpx, on PATH")
def test_sycl(cpu_device):
    run(
        "icpx",
        "-fsycl",
        "-O2",
        "-g",
        "-fno-unroll-loops",
        "-x",
        "c++",
        Path(__file__).parent / "uneven.sycl",
        "-o",
        "uneven",
    )
    env = cpu_device | {"ONEAPI_DEVICE_SELECTOR": "opencl:cpu", "WARPSIGHT_SUB_GROUP_SIZE": 16}
    assert warpsight("profile", "--", "./uneven", env=env).stdout == run("./uneven", env=env).stdout
    [kernel] = by_name(document("report", "--instructions")).values()
    [body] = [one for one in kernel["instructions"] if "OpFMul" in one["text"]]
    assert (body["lanes"], body["warps"], Path(body["file"]).name) == (3072, 64 * 14, "uneven.sycl")
    unseen = warpsight("profile", "--", "./uneven", env=env | {"ONEAPI_DEVICE_SELECTOR": "level_zero:*"}, status=125)
    assert "ONEAPI_DEVICE_SELECTOR" in unseen.stderr


def test_instcount_picks_runs(cpu_device, program):
    env = cpu_device | {"WARPSIGHT_SUB_GROUP_SIZE": 16}
    done = warpsight(
        "instcount", "--json-output", "--kernel-run", "1", "--kernel-run=2", *program("repeated", "4"), env=env
    )
    [add] = json.loads(done.stderr)["kernels"]
    firsts = [(run["is_collected"], run["tiles"][0]["results"][0]) for run in add["invocations"]]
    found = [(collected, one["instruction_counter"], one["simd_active_lane_counter"]) for collected, one in firsts]
    assert (done.stdout, add["runs"], found) == ("6 4\n", 4, [(0, 0, 0), (1, 8, 128), (1, 4, 64), (0, 0, 0)])
