"""The real agent and recorder, on a stand-in driver that takes each wrong use for a failure."""

import pytest
from stand_in import SANITIZERS, command, native_output, profile

from support import document

# Each scenario's totals, and its launches.
SCENARIOS = {
    "steady": ([100 * (50 + 200) + sum(range(100))], 200),
    "many-threads": ([10 * 20 * 20] * 8, 8 * 10 * 20),
    "many-contexts": ([40 * 20 + 4 * 50] * 20, 20 * 45),
    "primary-contexts": ([40 * 20] * 4, 4 * 41),
    "many-modules 1 10": ([10 * 3 * 20], 10 * 3),
    "many-modules 4 10": ([10 * 3 * 20] * 4, 4 * 10 * 3),
    "graphs": ([2 * 20 * (10 + 100 + 10)], 2 * 20 * 3),
    "capture-beside-launches": ([3 * 10, 41 * 10], 44),
    "forks": ([40 * 20] * 2, 80),
    "kernels-that-meet": ([2], 2),
    "context-beside-a-waiting-kernel": ([2], 7),
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_stand_in_gives_the_totals_without_the_agent(scenario):
    assert native_output(scenario) == list(map(str, SCENARIOS[scenario][0]))


@pytest.mark.parametrize(
    ("kernels", "sanitizer"), [("dense", "address"), ("gathering", "thread"), ("polling", "thread")]
)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_program_is_unharmed_and_every_launch_is_seen(scenario, kernels, sanitizer):
    totals, launches = SCENARIOS[scenario]
    outcome = profile(command(scenario, sanitizer, kernels))
    assert outcome.output == list(map(str, totals))
    assert sum(kernel["launches"] for kernel in outcome.report["kernels"]) == launches
    assert outcome.report["status"] == "complete"
    allowed = {"graphs-timed-whole"} if scenario == "graphs" else set()
    assert {one["code"] for one in outcome.report["diagnostics"]} <= allowed
    for kernel in outcome.report["kernels"]:
        # One with few launches is counted only if an echo can do that at any time, or if its twin happens to be quick.
        if kernel["name"] != "meet" and (kernels == "dense" or kernel["name"] != "add_again"):
            assert kernel["collected"]["counts"]["status"] == "exact", (kernel["name"], kernel["collected"])


@pytest.mark.parametrize("sanitizer", SANITIZERS)
def test_exit_while_other_threads_launch(sanitizer):
    outcome = profile(*[command("exits-during-launches", sanitizer)] * 3)
    assert outcome.output == ["leaving"] * 3
    assert outcome.kernel("add")["launches"] >= 3 * 4 * 2 * 5


@pytest.mark.parametrize("sanitizer", SANITIZERS)
@pytest.mark.parametrize(("kernels", "options"), [("dense", []), ("polling", []), ("polling", ["--duration", "1.5"])])
def test_agents_own_thread_works_beside_contexts_that_end(kernels, options, sanitizer):
    outcome = profile(command("for-seconds", sanitizer, kernels), options=options)
    assert (outcome.output, outcome.report["status"]) == (["0"] * 3, "complete")


def test_green_context_is_counted_and_holds_the_primary_one():
    if not native_output("green-context"):
        pytest.skip("the headers are older than CUDA 12.5")
    outcome = profile(command("green-context"))
    assert outcome.output == ["1000"]
    assert [one["multiprocessors"] for one in outcome.kernel("add")["classes"]] == [16]
    assert [kernel["collected"]["counts"]["status"] for kernel in outcome.report["kernels"]] == ["exact"] * 2
    # Only the first of the ten releases was taken for the last.
    assert outcome.tallies[0]["cuptiPCSamplingDisable"] <= 3


def test_sampler_stops_in_a_program_that_keeps_its_queue_full():
    outcome = profile(command("never-idle add"), options=["--collect", "stalls"])
    assert outcome.output == [str(2 + 500 * 10_000)]
    assert 32 <= outcome.kernel("add")["collected"]["stalls"]["launches"] < 450


def test_twin_that_needs_an_idle_gpu_is_not_tried_at_every_launch():
    """Its second turn comes at launch 64 of 500."""
    outcome = profile(command("never-idle meet", kernels="polling"), options=["--collect", "counts"])
    assert outcome.output == [str(2 + 500)]
    # A try compares seven attributes of the kernel and of its twin. Flushes are also made while waiting.
    tries = outcome.tallies[0]["cuFuncGetAttribute"] // 14
    assert 1 <= tries < 100


def test_sampler_leaves_a_capture_alone():
    assert profile(command("allocates-in-a-capture")).output == ["20"]


def test_kernel_that_faults_is_told_of():
    outcome = profile(command("faulting-kernel"))
    assert outcome.output == ["1"]
    assert "gpu-error" in [one["code"] for one in outcome.report["diagnostics"]]


@pytest.mark.parametrize(
    ("options", "sanitizer"),
    [
        (["--every-launch"], "thread"),
        (["--every-launch", "--per-launch"], "address"),
        (["--collect", "warps"], "thread"),
    ],
)
@pytest.mark.parametrize("scenario", ["many-threads", "many-contexts", "many-modules 4 10", "graphs"])
def test_twins_in_place_of_launches_do_no_harm(scenario, options, sanitizer):
    totals, launches = SCENARIOS[scenario]
    outcome = profile(command(scenario, sanitizer), options=options)
    assert outcome.output == list(map(str, totals))
    assert outcome.tallies[0]["twins in place"] > 0
    if "--every-launch" in options:
        assert sum(kernel["collected"]["counts"]["launches"] for kernel in outcome.report["kernels"]) == launches


def test_replays_that_are_alike_are_timed_whole():
    outcome = profile(command("many-replays 1 0"))
    assert outcome.tallies[0]["graphs timed whole"] > 200
    assert [one["code"] for one in outcome.report["diagnostics"]] == ["graphs-timed-whole"]
    assert outcome.kernel("add")["collected"]["stalls"]["status"] != "skipped"


@pytest.mark.parametrize("sanitizer", SANITIZERS)
@pytest.mark.parametrize("threads", [1, 3])
def test_replays_keep_their_kernels_times_however_they_are_timed(threads, sanitizer):
    outcome = profile(command(f"many-replays {threads} 0", sanitizer))
    assert outcome.output == [str(300 * (20 + 60))] * threads
    assert outcome.report["status"] == "complete"
    for name, microseconds in [("add", 20), ("add_again", 60)]:
        kernel = outcome.kernel(name)
        assert (kernel["launches"], kernel["time"]["median_ns"]) == (300 * threads, 1000 * microseconds)
        assert kernel["time"]["total_ns"] == pytest.approx(300 * threads * 1000 * microseconds, rel=0.01)


@pytest.mark.parametrize(
    ("program", "options"),
    [
        (command("many-replays 1 50", kernels="gathering"), []),
        (command("many-replays 1 0"), ["--collect", "time"]),
        (command("many-replays 1 0", STAND_IN_RELEASE=12090), []),
    ],
    ids=["unlike", "asked", "old CUPTI"],
)
def test_other_replays_are_timed_by_kernel(program, options):
    outcome = profile(program, options=options)
    assert "graphs timed whole" not in outcome.tallies[0]
    assert [kernel["launches"] for kernel in outcome.report["kernels"]] == [300, 300]


def test_release_that_is_not_the_last_costs_nothing():
    """Its kernel is counted all the same, at the last."""
    outcome = profile(command("retains 0"), command("retains 3"))
    without, with_pairs = outcome.tallies
    for call in ("cuptiPCSamplingEnable", "cuptiPCSamplingDisable", "cuModuleLoadData", "echoes"):
        assert with_pairs[call] <= without[call] + 1, call
    assert outcome.kernel("add")["collected"]["counts"]["status"] == "exact"


def test_twins_of_unloaded_modules_do_not_pile_up():
    few, many = profile(command("many-modules 1 4"), command("many-modules 1 40"), options=["--every-launch"]).tallies
    assert many["agent's objects"] == few["agent's objects"]


@pytest.mark.parametrize("release", [12000, 12030, 12040, 12090, 13000])
def test_stalls_come_from_each_release(release):
    """The stand-in takes a sample in each microsecond."""
    outcome = profile(command("once none", STAND_IN_RELEASE=release), options=["--collect", "stalls"])
    [kernel] = document("report", "run.wsp", "--instructions")["kernels"]
    assert outcome.report["run"]["driver_version"] == release
    assert [one["stalls"]["long_scoreboard"] for one in kernel["instructions"][:2]] == [3999, 1]
