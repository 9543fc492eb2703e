"""--collect warps and --mark, against what the programs are built to do and say of themselves."""

from collections import Counter

import pytest
import spreads
import traces

from support import PROGRAMS, by_name, run, warpsight

SPREADS = PROGRAMS / "spreads"
WAYS = PROGRAMS / "ways_to_launch"


def whole_launches(kernel):
    assert kernel["collected"]["warps"]["status"] == "exact", (kernel["name"], kernel["collected"])
    assert all(one["warps_recorded"] == one["warps_launched"] for one in kernel["timelines"])
    return len(kernel["timelines"])


def test_planted_shapes_are_found_and_each_warp_is_where_it_says(profile):
    done, report = profile([SPREADS, "shapes"], "--mark", spreads.MARK)
    spreads.check_shapes(by_name(report))
    statement = """SELECT 100 * sm + slot FROM warps JOIN timelines USING (timeline) JOIN kernels USING (kernel)
                   WHERE name = 'self_aware' ORDER BY block, number"""
    places = [place for (place,) in spreads.query("run.wsp", statement)]
    assert [*places, 4 * 64 * 10] == [int(word) for word in done.stdout.split()]


@pytest.mark.parametrize("build", ["", "_debug", "_separate"])
def test_shapes_of_code_keep_their_results(profile, build):
    command = [PROGRAMS / f"shapes_of_code{build}"]
    done, report = profile(command, "--collect", "warps")
    assert done.stdout == run("timeout", 200, *command).stdout
    assert [whole_launches(kernel) for kernel in report["kernels"]] == [1] * 13


def test_marks_anywhere_keep_the_results(profile):
    command = [PROGRAMS / "shapes_of_code"]
    done, report = profile(command, *(f"--mark={offset}" for offset in range(0, 0x400, 0x50)))
    assert done.stdout == run("timeout", 200, *command).stdout
    launches = [launch for kernel in report["kernels"] for launch in kernel.get("timelines", [])]
    assert len(launches) >= 12 and all(one["marks"][0]["passes"] == one["warps_launched"] for one in launches)


@pytest.mark.parametrize(("way", "launches"), [("reset", 5), ("cluster", 1), ("cooperative", 1), ("refused", 1)])
def test_every_launch_has_a_timeline(profile, way, launches):
    done, report = profile([WAYS, way], "--collect", "warps", "--every-launch")
    assert (done.stdout, whole_launches(report["kernels"][0])) == (run("timeout", 60, WAYS, way).stdout, launches)


@pytest.mark.parametrize("command", [[WAYS, "threads"], [PROGRAMS / "graphs", "captured"]], ids=["threads", "graph"])
def test_counts_and_warps_come_from_different_launches(profile, command):
    done, report = profile(command, "--collect", "warps,counts")
    [kernel] = report["kernels"]
    assert done.stdout == run("timeout", 60, *command).stdout
    assert whole_launches(kernel) + kernel["collected"]["counts"]["launches"] == kernel["probed_time"]["launches"]
    assert kernel["collected"]["counts"]["status"] == "exact"


def test_what_does_not_fit_is_counted(profile):
    _, report = profile([PROGRAMS / "suite", 1, "gemm"], "--collect", "warps", "--timeline-mb", 1, "--kernel", "gemm")
    [kernel] = report["kernels"]
    [launch] = kernel["timelines"]
    assert 0 < launch["warps_recorded"] <= 2**20 / 32 < launch["warps_launched"] == 2048**2 / 32
    assert f"dropped {launch['warps_launched'] - launch['warps_recorded']} of" in kernel["collected"]["warps"]["reason"]
    assert report["status"] == "partial" and "spread" not in kernel


def test_a_trace_has_the_programs_ranges_and_copies_and_none_of_ours(profile):
    profile([WAYS, "ranges"], "--collect", "warps,counts")
    warpsight("report", "--format", "chrome", "-o", "trace.json")
    slices = [event for event in traces.chrome_events("trace.json") if event.track[-1].startswith(("NVTX", "stream"))]
    # Each range is on the host and on the stream.
    expected = {"époque": 2, "step": 4, "inner": 4, "increment": 13, "increment_through_shared": 2, "copy to host": 1}
    expected["memset"] = 1
    assert Counter(event.name for event in slices) == expected
