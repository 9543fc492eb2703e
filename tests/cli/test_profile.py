"""`profile` with no GPU: runs that were recorded on one are played back to it."""

import contextlib
import csv
import os
import shlex
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
import spreads

import nsight
from support import FIXTURES, PROGRAMS, WARPSIGHT, by_name, document, has_gpu, run, warpsight


def in_shell(command, then):
    return ["sh", "-c", f"{shlex.join(map(str, command))}; {then}"]


def by_ncu(name):
    with (FIXTURES / f"{name}.ncu.csv").open() as table:
        return list(csv.DictReader(table))


def replayed(command, *options):
    warpsight("profile", "--exclude-kernel", "hold_stream", *options, "--", *command)
    return document("report", "--instructions")


@pytest.mark.parametrize(("name", "kernels"), [("suite", 17), ("shapes_of_code", 13)])
def test_recorded_counts_equal_nsight_computes(replay, name, kernels):
    report = replayed(replay(name), "--collect", "counts")
    assert (report["status"], len(report["kernels"])) == ("complete", kernels)
    assert nsight.differences(report["kernels"], by_ncu(name), nsight.ISSUES) == []


def test_recorded_guards_and_branches_equal_nsight_computes(suite_profile):
    kernels = document("report", suite_profile, "--instructions", "--exclude-kernel", "long_loop")["kernels"]
    assert nsight.differences(kernels, by_ncu("suite_details"), ["lanes_on", "divergent"]) == []
    branches = [one for kernel in kernels for one in kernel["instructions"] if "BRA" in one["text"] and one["warps"]]
    assert all("taken" in one and "divergent" in one for one in branches)


def test_recorded_traffic_is_near_nsight_computes(replay):
    kernels = by_name(replayed(replay("memory")))
    regular = [kernels.pop(name) for name in ("gemm", "reduction", "saxpy", "tensor_gemm")]
    for group, tolerance in ((regular, 0.02), (kernels.values(), 0.1)):
        assert nsight.differences(group, by_ncu("suite_details"), nsight.TRAFFIC, tolerance) == []
        assert nsight.differences_in_totals(group, by_ncu("suite_details"), tolerance) == []
    assert {one["lane_stride"] for one in regular[2]["instructions"] if "sectors" in one} == {4}
    # So many of 256 bins are hit by the four fifths of a warp's lanes that count, each at random.
    [counting] = [one for one in kernels["histogram"]["instructions"] if "ATOMS" in one["text"]]
    lanes = 32 * 4 / 5
    assert counting["lanes_per_address"] == pytest.approx(lanes / (256 * (1 - (255 / 256) ** lanes)), rel=0.02)
    [adding] = [one for one in kernels["histogram"]["instructions"] if "RED" in one["text"]]
    assert adding["table_bytes"] == 256 * 4 and "table_bytes" not in counting


def test_flops_and_bytes_follow_from_the_sizes(suite_profile):
    kernels = by_name(document("report", suite_profile))
    gemm, tensor_gemm = (kernels[name]["totals"] for name in ("gemm", "tensor_gemm"))
    assert gemm["flops"] == gemm["flops_by_precision"]["fp32"] == tensor_gemm["flops"] == 2 * 2048**3
    assert tensor_gemm["flops_by_precision"] == {"tensor_fp16": 2 * 2048**3}
    # Each thread loads two numbers for each of 64 tiles, and stores one.
    assert gemm["bytes_requested_by_space"]["global"] == 4 * 2048**2 * (2 * 64 + 1)


def test_ranges_label_and_choose_kernels(replay):
    kernels = by_name(replayed(replay("ranges")))
    assert [(one["names"], one["launches"]) for one in kernels["increment"]["ranges"]] == [(["époque", "step"], 4)]
    assert "époque > step > inner" in warpsight("report").stdout
    assert list(by_name(document("report", "--exclude-kernel", "range:inner"))) == ["increment"]
    assert "nearest names are: range:step" in warpsight("report", "--kernel", "range:stop", status=2).stderr


def test_launches_and_multiprocessors_are_kept_apart(replay):
    by_launch = by_name(replayed(replay("ranges"), "--per-launch"))["increment"]["slices"]
    assert [(one["launch"], one["instructions"][0]["lanes"]) for one in by_launch] == [(n, 1024) for n in range(1, 14)]
    assert warpsight("report", "--by", "slice", "--format", "csv").stdout.count("\n") == 1 + 13 + 2
    gemm = by_name(replayed(replay("suite"), "--per-sm", "--kernel", "gemm"))["gemm"]
    assert [one["sm"] for one in gemm["slices"]] == list(range(132))
    assert sum(one["instructions"][0]["lanes"] for one in gemm["slices"]) == 2048**2


def test_kill_ends_the_program_when_the_window_closes(replay):
    command = in_shell(replay("ranges"), "exec sleep 1000")
    warpsight("profile", "--duration", "3s", "--kill", "--", *command)
    assert (document("report")["status"], document("report")["run"]["exit_status"]) == ("complete", 0)


def test_launches_shapes_and_occupancy(suite_profile):
    gemm = by_name(document("report", suite_profile))["gemm"]
    [config] = gemm["configs"]
    assert (gemm["launches"], gemm["time"]["launches"], gemm["time"]["probed"]) == (2, 1, False)
    assert (config["grid"], config["block"]) == ([64, 64, 1], [32, 32, 1])
    assert config["occupancy"] == {"theoretical": 1.0, "limiter": "warps", "blocks_per_sm": 2}
    assert gemm["collected"] == {"counts": {"status": "exact", "launches": 1}}
    # 2048 x 2048 threads, each through 64 tiles.
    assert [loop["iterations"]["lanes"] for loop in gemm["loops"]] == [2048 * 2048 * 64]


def test_the_program_keeps_its_streams_arguments_and_status(replay):
    script = in_shell(replay("shapes_of_code"), 'cat; printf "%s|" "$@"; exit 3')
    done = warpsight("profile", "--", *script, "sh", "[a,b]", "--kernel", "", input="in\n", status=3)
    assert done.stdout == "in\n[a,b]|--kernel||"
    assert "wrote warpsight.1.wsp" in done.stderr and "lanes busy" in done.stderr
    assert document("report")["run"]["exit_status"] == 3


def test_a_signal_is_passed_on_and_the_profile_still_written(replay):
    command = in_shell(replay("shapes_of_code", "--cut-short"), "touch ready; exec sleep 100")
    with subprocess.Popen([WARPSIGHT, "profile", "--", *command], stderr=subprocess.DEVNULL) as process:
        while not Path("ready").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 128 + signal.SIGTERM
    report = document("report")
    assert (report["status"], len(report["kernels"])) == ("partial", 13)


def test_two_processes_add_up(replay):
    command = replay("shapes_of_code")
    warpsight("profile", "-o", "one.wsp", "--", *command)
    warpsight("profile", "-o", "two.wsp", "--", *in_shell(command, shlex.join(map(str, command))))
    one, two = (by_name(document("report", name))["recursion"] for name in ("one.wsp", "two.wsp"))
    assert (two["launches"], two["totals"]["lanes"]) == (2 * one["launches"], 2 * one["totals"]["lanes"])


def test_rerun_runs_twice_and_counts_launches_once(replay):
    done = warpsight("profile", "--rerun", "--", *in_shell(replay("shapes_of_code"), "echo ran"))
    kernel = by_name(document("report"))["recursion"]
    assert (done.stdout, kernel["launches"], kernel["collected"]["counts"]["launches"]) == ("ran\nran\n", 1, 1)


def test_without_nvdisasm_times_and_resources_still_come(replay):
    done = warpsight("profile", "--", *replay("suite"), env={"WARPSIGHT_NVDISASM": "/missing"})
    gemm = by_name(document("report", "--instructions"))["gemm"]
    assert done.stderr.count("nvdisasm") == 1
    assert gemm["time"]["median_ns"] > 0 and gemm["resources"]["registers"] == 32
    assert gemm["collected"]["counts"]["status"] == "skipped" and "instructions" not in gemm and "totals" not in gemm


def test_names_are_free_numbers_or_expanded(replay, tmp_path):
    Path("warpsight.1.wsp").write_text("mine")
    warpsight("profile", "--", *replay("shapes_of_code"))
    warpsight("profile", "--", *replay("shapes_of_code"), env={"OMPI_COMM_WORLD_RANK": 7})
    warpsight("profile", "-o", "é %r.%h.100%.wsp", "--", *replay("shapes_of_code"), env={"OMPI_COMM_WORLD_RANK": 7})
    expected = {"warpsight.1.wsp", "warpsight.2.wsp", "warpsight.1.7.wsp", f"é 7.{os.uname().nodename}.100%.wsp"}
    assert {path.name for path in tmp_path.iterdir()} == expected
    assert Path("warpsight.1.wsp").read_text() == "mine"


def test_a_profile_is_replaced_only_by_a_whole_one(replay, suite_profile, tmp_path):
    old = suite_profile.read_bytes()
    Path("run.wsp").write_bytes(old)
    warpsight("profile", "-o", "run.wsp", "--", "true", status=125)
    # A limit on file size stands in for a full disk.
    command = shlex.join(map(str, [WARPSIGHT, "profile", "-o", "run.wsp", "--", *replay("shapes_of_code")]))
    assert "cannot write run.wsp" in run("bash", "-c", f"trap '' XFSZ; ulimit -f 150; {command}", status=125).stderr
    assert (Path("run.wsp").read_bytes(), [path.name for path in tmp_path.iterdir()]) == (old, ["run.wsp"])
    run("bash", "-c", command)
    assert "recursion" in by_name(document("report", "run.wsp"))


def test_a_version_3_profile_opens_whole():
    assert spreads.query(FIXTURES / "version3.wsp", "PRAGMA user_version") == [(3,)]
    spreads.check_shapes(by_name(document("report", FIXTURES / "version3.wsp")))


def test_a_version_3_profile_is_read_where_it_lies_and_left_as_it_was(tmp_path):
    run("zstd", "-d", FIXTURES / "version3_sizes.wsp.zst", "-o", "old.wsp")
    old = Path("old.wsp").read_bytes()
    Path("old.wsp").chmod(0o444)
    with contextlib.closing(sqlite3.connect("old.wsp")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (3,)
        rows = database.execute("SELECT text, warps FROM instructions ORDER BY kernel, offset").fetchall()
    kernels = document("report", "old.wsp", "--instructions")["kernels"]
    assert [(one["text"], one["warps"]) for kernel in kernels for one in kernel["instructions"]] == rows
    assert (Path("old.wsp").read_bytes(), [path.name for path in tmp_path.iterdir()]) == (old, ["old.wsp"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "notes.txt", "--", "touch", "ran"], "notes.txt exists and is not a profile"),
        (["-o", "missing/run.wsp", "--", "touch", "ran"], "cannot write missing/run.wsp"),
        (["--collect", "colours", "--", "touch", "ran"], "not 'colours'"),
        (["--collect", "counters,counts", "--", "touch", "ran"], "collected alone"),
        (["--collect", "warps,counts", "--every-launch", "--", "touch", "ran"], "need --rerun"),
        (["--mark", "kernel.cu", "--", "touch", "ran"], "--mark takes FILE:LINE"),
        (["--stall-period", "1000", "--", "touch", "ran"], "a power of two"),
        (["--timeline-mb", "0", "--", "touch", "ran"], "--timeline-mb"),
        (["--delay", "soon", "--", "touch", "ran"], "--delay: 'soon' is not a time"),
        (["--launch-count", "0", "--", "touch", "ran"], "--launch-count"),
        (["--launch-skip", "-1", "--", "touch", "ran"], "--launch-skip"),
        (["--kill", "--", "touch", "ran"], "--kill needs a window that closes"),
        (["--collect", "time", "--per-sm", "--", "touch", "ran"], "need counts"),
        (["--", "./missing"], "cannot run ./missing: No such file"),
        (["--", "./notes.txt"], "cannot run ./notes.txt: Permission denied"),
        (["--", "true"], "true launched no kernel"),
        ([], "profile takes a program to run"),
    ],
)
def test_its_own_failures_get_one_line_and_status_125(tmp_path, arguments, message):
    Path("notes.txt").write_text("mine")
    done = warpsight("profile", *arguments, status=125)
    assert message in done.stderr and len(done.stderr.splitlines()) == 1
    assert ([path.name for path in tmp_path.iterdir()], Path("notes.txt").read_text()) == (["notes.txt"], "mine")


def test_a_kernel_that_was_never_launched_is_an_error(replay):
    done = warpsight("profile", "--kernel", "recusion", "--", *replay("shapes_of_code"), status=125)
    assert "no kernel matches 'recusion'; the nearest names are: recursion" in done.stderr


def test_no_gpu_is_named():
    if has_gpu():
        pytest.skip("there is a GPU")
    assert "no usable GPU" in warpsight("profile", "--", PROGRAMS / "neighbours", status=125).stderr.splitlines()[-1]


@pytest.mark.parametrize("folder", ["short", "long" * 30])
def test_temporary_files_are_private_and_removed(replay, tmp_path_factory, folder):
    parent = tmp_path_factory.mktemp("t") / folder
    parent.mkdir()
    command = in_shell(replay("shapes_of_code"), 'stat -c "%a %n" "$(dirname "$WARPSIGHT_SOCKET")"')
    mode, own_folder = warpsight("profile", "--", *command, env={"TMPDIR": parent}).stdout.split()
    assert (mode, Path(own_folder).exists(), list(parent.iterdir())) == ("700", False, [])
