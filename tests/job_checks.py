"""Tests of jobs and of their faults that hold for CUDA and OpenCL alike. tests/gpu and tests/opencl each run them."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support import ROOT, WARPSIGHT, by_name, document, run, warpsight

THREADS = 1024
LOCAL_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    # Its plugins would load the system's libstdc++, which is too old for the OpenCL runtime that comes after them.
    "HWLOC_PLUGINS_PATH": "/nowhere",
}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.02)


@contextlib.contextmanager
def profiling(*arguments, **options):
    """Starts `warpsight profile` as a shell starts a job: in a process group of its own, which Ctrl-C can end."""
    command = ["env", "--default-signal", WARPSIGHT, "profile", *map(str, arguments)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **streams, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def codes(report):
    return {one["code"] for one in report["diagnostics"]}


def files_here():
    return sorted(path.name for path in Path().iterdir())


def launches_by_rank(report):
    return {one["rank"]: one["launches"] for one in by_name(report)["increment"]["ranks"]}


def worker_on(api, *arguments):
    return ["timeout", "--foreground", "-s", "KILL", 60, sys.executable, ROOT / "tests/jobs/worker.py", api, *arguments]


class JobChecks:
    api = ""
    seconds_to_start = 4

    def worker(self, *arguments):
        return worker_on(self.api, *arguments)

    def alarmed_worker(self, *arguments):
        """For tests of signals, in which `timeout` would repeat them. An alarm lasts through exec."""
        start = "import os, signal, sys; signal.alarm(60); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"
        return [sys.executable, "-c", start, ROOT / "tests/jobs/worker.py", self.api, *arguments]

    @pytest.fixture
    def mpirun(self, monkeypatch):
        if not shutil.which("mpirun"):
            pytest.skip("Open MPI is not installed")
        for name, value in LOCAL_MPI.items():
            monkeypatch.setenv(name, value)
        return lambda ranks: ["mpirun", "--timeout", 90, "--oversubscribe", "--bind-to", "none", "-n", ranks]

    def test_a_launcher_under_warpsight_gives_one_profile_by_rank(self, mpirun):
        done = warpsight("profile", "--every-launch", "--", *mpirun(2), *self.worker("mpi"))
        report = document("report", "--instructions")
        assert (done.stdout, files_here(), report["status"]) == ("33\n", ["warpsight.1.wsp"], "complete")
        kernel = by_name(report)["increment"]
        assert launches_by_rank(report) == {0: 3, 1: 30}
        assert kernel["slowest_rank"] == max(kernel["ranks"], key=lambda one: one["estimated_total_ns"])["rank"]
        assert kernel["instructions"][0]["lanes"] == 33 * THREADS
        assert [one["launches"] for one in report["kernels"] if one["name"] == "meet"] == [6] * (self.api == "cuda")
        assert "slowest rank" in done.stderr

    def test_ranks_that_are_given_one_name_get_a_file_each_and_an_idle_one_fails_nothing(self, mpirun):
        done = run(*mpirun(3), WARPSIGHT, "profile", "-o", "run.wsp", "--every-launch", "--", *self.worker("mpi", 1))
        assert (done.stdout, files_here()) == ("303\n", ["run.0.wsp", "run.2.wsp"])
        assert "rank 1: nothing was measured" in done.stderr
        report = document("report", "--instructions")
        assert report == document("report", "run.0.wsp", "run.2.wsp", "--instructions")
        assert (report["status"], launches_by_rank(report)) == ("complete", {0: 3, 2: 300})
        assert by_name(report)["increment"]["instructions"][0]["lanes"] == 303 * THREADS

    def test_every_rank_has_a_profile_when_one_crashes_and_the_launcher_kills_the_rest(self, mpirun):
        done = run(*mpirun(2), WARPSIGHT, "profile", "-o", "run.%r.wsp", "--", *self.worker("mpi", "", 1), status=None)
        assert done.returncode == 128 + signal.SIGSEGV, done.stderr
        wait_until(lambda: files_here() == ["run.0.wsp", "run.1.wsp"])
        report = document("report", *files_here())
        assert (report["status"], launches_by_rank(report)) == ("partial", {0: 3, 1: 30})

    @pytest.mark.parametrize("method", ["fork", "spawn"])
    def test_workers_give_one_profile_by_process(self, method):
        assert warpsight("profile", "--", *self.worker("pool", method)).stdout == "0 0\n"
        report = document("report")
        assert sorted(one["launches"] for one in report["run"]["processes"]) == [3, 4]
        assert by_name(report)["increment"]["collected"]["counts"] == {"status": "exact", "launches": 2}
        if method == "spawn":
            assert (report["status"], launches_by_rank(report)) == ("complete", {0: 3, 1: 4})

    @pytest.mark.parametrize(("how", "status"), [("SIGSEGV", 139), ("SIGKILL", 137), ("SIGINT", 130), ("_exit", 7)])
    def test_an_abrupt_end_leaves_a_partial_profile(self, how, status):
        with profiling("--", *self.alarmed_worker("ending", how)) as process:
            errors = process.communicate(timeout=90)[1]
        assert process.returncode == status and "which is partial" in errors
        report = document("report", "--instructions")
        [kernel] = report["kernels"]
        assert (report["status"], report["run"]["exit_status"], kernel["launches"]) == ("partial", status, 5)
        assert kernel["instructions"][0]["lanes"] == THREADS
        assert how == "_exit" or f"ended by signal {status - 128}" in errors

    def test_no_source_and_no_environment_are_stored(self):
        options = ["-o", "run.wsp", "--no-source", "--", *self.worker("work")]
        warpsight("profile", *options, env={"TOKEN": "hush-hush"})
        stored = Path("run.wsp").read_bytes()
        assert not [text for text in (b"hush-hush", b"++numbers[", b"red.global.add") if text in stored]
        assert document("report")["kernels"][0]["collected"]["counts"]["status"] == "exact"

    def test_ctrl_c_reaches_the_program_once(self):
        with profiling("--", *self.alarmed_worker("interrupted")) as process:
            wait_until(Path("ready").exists)
            os.killpg(process.pid, signal.SIGINT)
            assert (process.communicate(timeout=60)[0], process.returncode) == ("1\n", 0)
        report = document("report")
        assert (report["status"], report["kernels"][0]["launches"]) == ("partial", 5)
        assert "interrupted" in codes(report)

    def test_the_program_goes_on_when_warpsight_is_killed(self, tmp_path_factory):
        temporary = tmp_path_factory.mktemp("t")
        with profiling("--", *self.worker("paused"), env=os.environ | {"TMPDIR": str(temporary)}) as process:
            wait_until(Path("ready").exists)
            assert list(temporary.glob("warpsight-*"))
            process.kill()
            wait_until(lambda: not list(temporary.glob("warpsight-*")))
            Path("go").touch()
            assert process.communicate(timeout=60) == ("20005\n", "")

    def test_the_program_goes_on_when_warpsight_is_stopped(self):
        with profiling("--", *self.worker("paused")) as process:
            wait_until(Path("ready").exists)
            time.sleep(1.2)
            process.send_signal(signal.SIGSTOP)
            Path("go").touch()
            wait_until(Path("done").exists)
            time.sleep(1)
            process.send_signal(signal.SIGCONT)
            assert (process.communicate(timeout=60)[0], process.returncode) == ("20005\n", 0)
        report = document("report")
        assert report["status"] == "partial" and "recorder-stopped" in codes(report)

    def test_a_daemon_is_not_waited_for_and_is_not_harmed(self):
        warpsight("profile", "--", *self.worker("daemon"))
        Path("go").touch()
        report = document("report")
        assert (report["status"], report["kernels"][0]["launches"]) == ("partial", 5)
        assert "still-running" in codes(report)
        wait_until(Path("done").exists)
        assert Path("daemon.log").read_text() == "20005\n"

    def test_a_server_is_profiled_for_a_window_and_runs_on(self):
        with profiling(
            "-o", "run.wsp", "--duration", self.seconds_to_start + 1, "--", *self.worker("server")
        ) as process:
            wait_until(lambda: Path("run.wsp").exists() or process.poll() is not None)
            during = document("report")
            assert (during["status"], process.poll()) == ("complete", None)
            Path("go").touch()
            launches = int(process.communicate(timeout=60)[0])
        after = document("report")
        assert (process.returncode, after["run"]["exit_status"], after["kernels"]) == (3, 3, during["kernels"])
        assert 0 < after["kernels"][0]["launches"] < launches
