"""Runs in which something goes wrong, played back from records. job_checks.py has those that need a live program."""

import contextlib
import os
import pty
import re
import shlex
import signal
import socket
import subprocess
from pathlib import Path

import pytest
import spreads

from job_checks import codes, files_here, profiling, wait_until
from support import WARPSIGHT, document, run, script, warpsight


def count_statuses(*files):
    return [one["collected"]["counts"]["status"] for one in document("report", *files)["kernels"]]


def test_neither_the_environment_nor_unwanted_source_is_stored(replay):
    env = {"TOKEN": "hush-hush", "PMIX_RANK": 0, "PMIX_NAMESPACE": "hush-hush"}
    warpsight("profile", "-o", "run.wsp", "--no-source", "--", *replay("stalls"), env=env)
    assert b"hush-hush" not in Path("run.wsp").read_bytes()
    assert spreads.query("run.wsp", "SELECT file FROM sources UNION SELECT kernel FROM ptx") == []
    report = document("report", "--instructions")
    assert report["diagnostics"] == [] and report["kernels"][0]["instructions"][0]["line"] > 0


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSEGV, signal.SIGINT])
def test_what_was_sent_before_a_violent_end_is_kept(replay, ending):
    command = script(
        replay("forbidden", "--cut-short"), f"ulimit -c 0; exec env --default-signal kill -{int(ending)} $$"
    )
    warpsight("profile", "--", *command, status=128 + ending)
    report = document("report")
    assert (report["status"], [one["launches"] for one in report["kernels"]]) == ("partial", [4, 4])


def test_a_home_that_cannot_be_written_costs_only_the_cache(replay):
    Path("home").write_text("not even a folder")
    env = {"HOME": Path("home").resolve(), "WARPSIGHT_CACHE_DIR": "", "XDG_CACHE_HOME": ""}
    warpsight("profile", "--", *replay("forbidden"), env=env)
    assert [one["collected"]["counts"]["status"] for one in document("report")["kernels"]] == ["exact"] * 2


def test_a_second_run_that_launches_other_kernels_is_named(replay):
    first, second = (shlex.join(map(str, replay(name))) for name in ("stalls", "shapes_of_code"))
    done = warpsight("profile", "--rerun", "--", *script(f"if [ -e ran ]; then {second}; else touch ran; {first}; fi"))
    assert "the second run launched kernels that the first did not" in done.stderr
    assert {one["collected"]["counts"]["reason"] for one in document("report")["kernels"]} == {
        "the second run did not launch it"
    }


@pytest.mark.parametrize("kind", ["pipe", "file", "socket"])
def test_both_runs_read_the_same_input_and_leave_the_rest(replay, kind):
    wanted, rest = "".join(f"{number}\n" for number in range(5000)), "for the next command\n"
    program = script(replay("stalls"), f"dd bs=1 count={len(wanted)} status=none")
    command = script([WARPSIGHT, "profile", "--rerun", "--", *program], "cat")
    with contextlib.ExitStack() as stack:
        source = {"input": wanted + rest}
        if kind == "file":
            Path("input").write_text(wanted + rest)
            source = {"stdin": stack.enter_context(open("input"))}
        if kind == "socket":
            ours, theirs = socket.socketpair()
            with ours:
                ours.sendall((wanted + rest).encode())
            source = {"stdin": stack.enter_context(theirs)}
        assert run(*command, **source).stdout == wanted + wanted + rest


def test_both_runs_see_the_end_of_a_long_input_and_none_waits_for_a_silent_one(replay):
    done = warpsight("profile", "--rerun", "--", *script(replay("stalls"), "wc -c"), input="x" * 3_000_000)
    assert done.stdout.split() == ["3000000"] * 2
    with profiling("--rerun", "--", *replay("stalls"), stdin=subprocess.PIPE) as process:
        assert process.wait(60) == 0


def test_a_terminal_stays_the_programs_and_its_ctrl_c_prevents_the_second_run(replay):
    program = script(
        replay("stalls"), "trap 'echo >> got' INT", "read line", "echo $line >> read", "sleep 60", "sleep 1"
    )
    child, terminal = pty.fork()
    if child == 0:
        os.execvp("env", ["env", "--default-signal", WARPSIGHT, "profile", "--rerun", "--", *program])
    os.write(terminal, b"typed\n")
    wait_until(Path("read").exists)
    wait_until(lambda: Path("got").exists() or not os.write(terminal, b"\x03"))
    assert (os.waitpid(child, 0)[1], Path("read").read_text()) == (0, "typed\n")
    os.close(terminal)
    assert {"interrupted", "no-rerun"} <= codes(document("report"))


@pytest.fixture
def hanging_nvdisasm(tmp_path_factory, monkeypatch):
    """Gives a function that says, for each process that it has left waiting, whether it is still there."""
    folder = tmp_path_factory.mktemp("hanging")
    (folder / "started").touch()
    (folder / "nvdisasm").write_text(f"#!/bin/sh\nsleep 200 &\necho $! >> {folder}/started\nwait\n")
    (folder / "nvdisasm").chmod(0o755)
    monkeypatch.setenv("WARPSIGHT_NVDISASM", str(folder / "nvdisasm"))

    def is_alive(number):
        with contextlib.suppress(OSError):
            return ") Z" not in Path(f"/proc/{number}/stat").read_text()
        return False

    return lambda: [is_alive(number) for number in (folder / "started").read_text().split()]


def test_an_nvdisasm_that_hangs_is_waited_for_once(replay, hanging_nvdisasm):
    command = replay("shapes_of_code", "--ask-for-twins")
    done = warpsight("profile", "--every-launch", "--", *command, env={"WARPSIGHT_NVDISASM_TIMEOUT": 1})
    report = document("report")
    assert (report["status"], len(report["kernels"])) == ("partial", 13)
    assert all(one["time"]["total_ns"] > 0 for one in report["kernels"])
    assert re.search("nvdisasm (did not finish|hung)", done.stderr)
    # One that was waited for, and those that were started ahead.
    assert 1 <= len(hanging_nvdisasm()) <= 1 + 8
    wait_until(lambda: not any(hanging_nvdisasm()))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_wait_for_nvdisasm(replay, hanging_nvdisasm, tmp_path_factory, ending):
    temporary = tmp_path_factory.mktemp("t")
    env = os.environ | {"TMPDIR": str(temporary), "WARPSIGHT_NVDISASM_TIMEOUT": "200"}
    with profiling("--", *replay("stalls"), env=env) as process:
        wait_until(hanging_nvdisasm)
        os.killpg(process.pid, ending)
        errors = process.communicate(timeout=60)[1]
    wait_until(lambda: not any(hanging_nvdisasm()) and not list(temporary.iterdir()))
    if ending != signal.SIGKILL:
        assert "nvdisasm was interrupted" in errors and document("report")["kernels"][0]["launches"] > 0


def test_a_rank_writes_its_profile_although_its_process_group_is_killed(replay):
    command = script(replay("forbidden", "--cut-short"), "touch ready", "exec sleep 60")
    with profiling("-o", "run.wsp", "--", *command, env=os.environ | {"PMI_RANK": "1", "PMI_SIZE": "2"}) as process:
        wait_until(Path("ready").exists)
        os.killpg(process.pid, signal.SIGKILL)
        assert "rank 1: the program was ended by signal 9" in process.communicate(timeout=60)[1]
    assert (files_here(), count_statuses()) == (["ready", "run.wsp"], ["exact"] * 2)


@pytest.fixture
def with_small_disk():
    """Runs a line of shell with a file system of 64 kB on the folder `small`, which only it sees."""
    if run("unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "none", ".", status=None).returncode != 0:
        pytest.skip("this machine lets no process mount a file system of its own")
    Path("small").mkdir()
    mounting = "mount -t tmpfs -o size=64k none small || exit"
    return lambda *commands, **options: run(
        "unshare", "--map-root-user", "--mount", *script(mounting, *commands), **options
    )


def test_a_profile_that_does_not_fit_is_put_elsewhere(replay, with_small_disk, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("t")
    command = [WARPSIGHT, "profile", "-o", "small/run.wsp", "--", *replay("forbidden")]
    done = with_small_disk(command, "echo $?", "ls -A small", env={"TMPDIR": temporary})
    [saved] = temporary.iterdir()
    assert done.stdout == "125\n" and "waits_at_barrier" in done.stderr
    assert re.search(f"cannot write small/run.wsp: .*disk is full; the profile is in {saved} instead", done.stderr)
    assert (saved.stat().st_mode & 0o777, count_statuses(saved)) == (0o600, ["exact"] * 2)


@pytest.mark.parametrize("spoiling", ["cat /dev/zero > small/filler", "mount -o remount,ro small"])
def test_a_temporary_folder_home_and_cache_that_take_nothing_cost_nothing(replay, with_small_disk, spoiling):
    small = Path("small").resolve()
    env = {"TMPDIR": small, "HOME": small, "WARPSIGHT_CACHE_DIR": "", "XDG_CACHE_HOME": ""}
    command = [WARPSIGHT, "profile", "--", *replay("forbidden")]
    assert with_small_disk(spoiling, command, "find small -type f ! -name filler", env=env).stdout == ""
    assert (document("report")["status"], count_statuses()) == ("complete", ["exact"] * 2)


def test_a_spoiled_cache_entry_is_made_again(replay):
    def listing():
        command = replay("shapes_of_code")
        warpsight("profile", "-o", "run.wsp", "--", *command, env={"WARPSIGHT_CACHE_DIR": "cache"})
        return document("report", "--instructions")

    expected = listing()
    entries = {path: path.read_bytes() for path in Path("cache").glob("*/*")}
    ways = [
        lambda whole: b"",
        lambda whole: whole[:10],
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:-5] + bytes([whole[-5] ^ 1]) + whole[-4:],
        lambda whole: whole[:32] + bytes(len(whole) - 32),
        lambda whole: next(other for other in entries.values() if other != whole),
    ]
    assert len(entries) >= len(ways)
    for index, (path, whole) in enumerate(entries.items()):
        path.write_bytes(ways[index % len(ways)](whole))
    assert listing() == expected
    assert {path: path.read_bytes() for path in Path("cache").glob("*/*")} == entries


def test_ranks_fill_one_cache_at_once(replay):
    profile = shlex.join(map(str, [WARPSIGHT, "profile", "--", *replay("forbidden")]))
    run(*script(f"for rank in 0 1 2; do RANK=$rank {profile} & done", "wait"), env={"WARPSIGHT_CACHE_DIR": "cache"})
    assert [count_statuses(f"warpsight.1.{rank}.wsp") for rank in range(3)] == [["exact"] * 2] * 3
    assert not list(Path("cache").glob("*/.*"))


@pytest.mark.parametrize("folder", ["missing", "/".join(["long" * 50] * 19)])
def test_a_temporary_folder_that_cannot_be_used_is_passed_over(replay, tmp_path, folder):
    if folder != "missing":
        Path(folder).mkdir(parents=True)
    env = {"TMPDIR": tmp_path / folder, "WARPSIGHT_CACHE_DIR": "cache"}
    warpsight("profile", "--", *replay("forbidden"), env=env)
    assert count_statuses() == ["exact"] * 2
