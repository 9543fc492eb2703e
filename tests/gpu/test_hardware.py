"""What the GPU's own hardware measures. Only one process can have it at a time."""

import csv
import subprocess

import pytest
import spreads
from denial import denying_cupti

from support import PROGRAMS, WARPSIGHT, by_name, cuda_program, document, run, warpsight

SPREADS = PROGRAMS / "spreads"
WAYS = PROGRAMS / "ways_to_launch"


@pytest.fixture(scope="module", autouse=True)
def needs_permission(needs_gpu):
    [check] = [check for check in document("doctor")["checks"] if check["name"] == "counter-permission"]
    if check["status"] != "ok":
        pytest.skip(check["detail"])


def test_stalls_are_where_they_were_planted(profile):
    _, report = profile([SPREADS, "stalls"])
    spreads.check_stalls(spreads.query("run.wsp", spreads.STALLS))
    untouched = [one["time"]["launches"] for one in report["kernels"]]
    assert len(untouched) == 2 and min(untouched) >= 3
    assert [one["collected"]["stalls"] for one in report["kernels"]] == [
        {"status": "sampled", "launches": launches} for launches in untouched
    ]


def test_probed_launches_give_no_stalls(profile):
    _, report = profile([SPREADS, "shapes"], "--every-launch")
    assert all("--rerun" in one["collected"]["stalls"]["reason"] for one in report["kernels"])
    assert spreads.query("run.wsp", spreads.STALLS) == []


def test_sampling_stops_in_a_lull_and_starts_again(profile):
    kernels = profile([SPREADS, "phases"], "--collect", "stalls")[1]["kernels"]
    assert [one["collected"]["stalls"]["status"] for one in kernels] == ["sampled"] * 4
    assert kernels[0]["collected"]["stalls"]["launches"] < 0.9 * kernels[0]["launches"]


@pytest.mark.parametrize("command", [[WAYS, "reset"], [PROGRAMS / "graphs", "captured"]], ids=["reset", "graph"])
def test_stalls_across_a_reset_and_in_a_graph(profile, command):
    [kernel] = profile(command, "--collect", "stalls", "--stall-period", 32)[1]["kernels"]
    assert kernel["collected"]["stalls"] == {"status": "sampled", "launches": kernel["launches"]}


def test_counters_follow_from_the_sizes(profile):
    spreads.check_counters(by_name(profile([SPREADS, "stalls"], "--metric", "sm__ctas_launched.sum")[1]))


def depends_on_caches(metric):
    """On what a replay finds in them, which is not the same in ncu's replays, or on the time that this takes."""
    if metric.startswith("sm__warps_active"):
        return False
    return any(
        part in metric
        for part in (".pct", "dram__", "gpu__time", "lts__t_sectors_srcunit_tex_op_read_lookup", "conflicts")
    )


def disagreements(ours, theirs):
    """Small amounts are noise: in ncu too they change from run to run."""
    found = []
    for name, value in ours.items():
        wanted = float(theirs[name].replace(",", ""))
        noise = 1 if ".pct" in name else 2**20 if "dram__bytes" in name else 2000
        if abs(value - wanted) > max(0.05 * wanted, noise):
            found.append((name, value, wanted))
    return found


def test_counters_agree_with_ncu(profile, tmp_path):
    command = [PROGRAMS / "suite", 1, "gemm", "histogram", "saxpy", "spmv_by_warp", "tensor_gemm"]
    done, report = profile(command, "--collect", "counters", "--exclude-kernel", "hold_stream")
    sums = [[line.split()[:2] for line in one.stdout.splitlines()] for one in (done, run("timeout", 60, *command))]
    assert sums[0] == sums[1]
    metrics = ",".join(report["kernels"][0]["counters"])
    options = [
        "--clock-control",
        "none",
        "--cache-control",
        "none",
        "--kernel-name",
        "regex:^(?!hold_stream)",
        "--metrics",
        metrics,
    ]
    run(
        cuda_program("ncu"),
        *options,
        "--csv",
        "--page",
        "raw",
        "--print-units",
        "base",
        "--log-file",
        "ncu.csv",
        *command,
    )
    rows = csv.DictReader(line for line in (tmp_path / "ncu.csv").read_text().splitlines() if line.startswith('"'))
    theirs = {row["Kernel Name"]: row for row in rows}
    found = {name: disagreements(kernel["counters"], theirs[name]) for name, kernel in by_name(report).items()}
    # What is left in L2 hardly matters to saxpy, which streams through more than twice as much.
    assert found.pop("saxpy") == [] and len(found) == 4
    assert [one for each in found.values() for one in each if not depends_on_caches(one[0])] == []


@pytest.mark.parametrize(
    ("command", "reason"), [([WAYS, "cooperative"], "cooperatively"), ([SPREADS, "polling"], "polls memory")]
)
def test_kernels_that_communicate_are_not_replayed(profile, command, reason):
    [kernel] = profile(command, "--collect", "counters")[1]["kernels"]
    assert reason in kernel["collected"]["counters"]["reason"] and not kernel["time"]["probed"]


@pytest.mark.parametrize(("way", "options"), [("threads", []), ("reset", []), ("once", ["--rerun"])])
def test_a_replay_leaves_the_result_of_one_launch(profile, way, options):
    done, report = profile([WAYS, way], "--collect", "counters", *options)
    assert set(done.stdout.split()) == set(run("timeout", 60, WAYS, way).stdout.split())
    assert report["kernels"][0]["counters"]["smsp__inst_executed_op_global_red.sum"] == 32


def test_of_runs_that_share_a_gpu_one_samples_and_all_count(profile):
    holding = [WARPSIGHT, "profile", "-o", "first.wsp", "--", "timeout", "60", SPREADS, "holding"]
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as first:
        first.stdout.readline()
        _, second = profile([SPREADS, "stalls"])
        first.communicate()
    assert [one["code"] for one in second["diagnostics"]] == ["stalls-busy"]
    assert [one["collected"]["counts"]["status"] for one in second["kernels"]] == ["exact"] * 2
    spreads.check_stalls(spreads.query("first.wsp", spreads.STALLS))


def test_a_bad_metric_is_refused_before_the_program_runs(tmp_path):
    done = warpsight("profile", "--metric", "dram__bytes_raed.sum", "--", "touch", "ran", status=125)
    assert "no metric 'dram__bytes_raed.sum'; the nearest is dram__bytes" in done.stderr and not list(
        tmp_path.iterdir()
    )


@pytest.mark.parametrize(("denial", "measurement"), [("forbidden", "stalls"), ("busy", "counters")])
def test_a_denial_is_said_once_and_the_counts_still_come(profile, tmp_path, denial, measurement):
    env = {"WARPSIGHT_CUPTI": denying_cupti(tmp_path), "DENIAL": denial}
    done, report = profile(
        [SPREADS, "stalls"], *(["--collect", "counters"] if measurement == "counters" else []), env=env
    )
    assert [one["code"] for one in report["diagnostics"]] == [f"{measurement}-{denial}"]
    assert done.stderr.count(f"no {measurement}") == 1
    for kernel in report["kernels"]:
        assert [kernel["collected"][name]["status"] for name in (measurement, "counts", "memory")] == [
            "skipped",
            "exact",
            "sampled",
        ]
    statuses = {check["name"]: check["status"] for check in document("doctor", env=env)["checks"]}
    assert [statuses[name] for name in ("twin-swap", "stall-sampling", "counter-permission")] == [
        "ok",
        "failed",
        "failed",
    ]
