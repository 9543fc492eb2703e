"""Counts against Nsight Compute, against arithmetic, and against warpsight's slower ways of counting."""

import pytest

import nsight
from support import PROGRAMS, by_name, counts_of, run

SUITE = PROGRAMS / "suite"
SHAPES = PROGRAMS / "shapes_of_code"
NOT_THE_DELAY = ["--exclude-kernel", "hold_stream"]


def short_kernels():
    return [name for name in run(SUITE, "list").stdout.split() if name != "long_loop"]


def checksums(output):
    return [line.split()[:2] for line in output.splitlines()]


def measured_by_ncu(command, folder, metrics):
    rows = nsight.measure(command, folder, metrics, "--kernel-name", "regex:^(?!hold_stream)")
    if rows is None:
        pytest.skip("ncu cannot count on this machine")
    return rows


def assert_equal_to_ncu(kernels, command, folder):
    assert nsight.differences(kernels, measured_by_ncu(command, folder, nsight.ISSUES), nsight.ISSUES) == []


def test_suite_keeps_its_results_and_equals_ncu(profile, tmp_path):
    command = [SUITE, 1, *short_kernels()]
    done, report = profile(command, *NOT_THE_DELAY)
    assert checksums(done.stdout) == checksums(run("timeout", 200, *command).stdout)
    assert sorted(by_name(report)) == short_kernels()
    assert_equal_to_ncu(report["kernels"], command, tmp_path)
    details = measured_by_ncu(command, tmp_path, nsight.DETAILS)
    assert nsight.differences(report["kernels"], details, ["lanes_on", "divergent"]) == []
    assert nsight.differences_in_totals(report["kernels"], details, 0.1) == []


def test_a_twin_that_takes_over_counts_as_the_first_did(profile):
    """A kernel with enough counters gets a second twin within so many launches."""
    names, launches = ["bitonic_sort", "many_blocks"], 3000
    options = ["--every-launch", "--collect", "counts", *NOT_THE_DELAY]
    once = by_name(profile([SUITE, 1, *names], *options)[1])
    often = by_name(profile([SUITE, launches, *names], *options)[1])
    for name in names:
        assert often[name]["collected"]["counts"]["launches"] == launches
        assert [one["lanes"] for one in often[name]["instructions"]] == [
            launches * one["lanes"] for one in once[name]["instructions"]
        ]


def test_traffic_of_regular_patterns_equals_ncu(profile, tmp_path):
    command = [PROGRAMS / "access_patterns"]
    kernels = profile(command, "--every-launch")[1]["kernels"]
    found = nsight.differences(kernels, measured_by_ncu(command, tmp_path, nsight.DETAILS), nsight.TRAFFIC)
    # The wavefronts of a copy that passes L1 by also depend on how its global lines arrive.
    assert [one for one in found if not ("LDGSTS.E.BYPASS" in one[2] and "wavefronts" in one[3])] == []


def test_count_past_32_bits_in_one_warp(profile):
    steps = 2**27 + 1000
    _, report = profile([SUITE, 1, "long_loop"], *NOT_THE_DELAY)
    [loop] = report["kernels"][0]["loops"]
    assert (loop["iterations"]["warps"], loop["iterations"]["lanes"]) == (steps + 31, sum(range(steps, steps + 32)))


@pytest.mark.parametrize("build", ["", "_jit", "_debug", "_separate"])
def test_shapes_of_code_keep_their_results_and_equal_ncu(profile, tmp_path, build):
    command = [f"{SHAPES}{build}"]
    done, report = profile(command, "--every-launch")
    assert done.stdout == run("timeout", 200, *command).stdout
    assert len(report["kernels"]) == 13
    assert_equal_to_ncu(report["kernels"], command, tmp_path)


@pytest.mark.parametrize("means", ["registers", "memory", "stack"])
def test_measuring_every_block_gives_what_was_derived(profile, means):
    first, derived = profile([SHAPES], "--every-launch")
    second, measured = profile([SHAPES], "--every-launch", "--every-block", "--count-in", means)
    assert second.stdout == first.stdout
    for name, kernel in by_name(derived).items():
        assert counts_of(by_name(measured)[name]) == counts_of(kernel), name


def test_results_without_a_scoreboard_of_their_own_are_counted(profile, tmp_path):
    command = [PROGRAMS / "late_results"]
    done, report = profile(command, "--every-launch")
    assert done.stdout == run("timeout", 200, *command).stdout
    assert [kernel["collected"]["counts"]["status"] for kernel in report["kernels"]] == ["exact"] * 5
    lanes = {one["text"].split()[0]: one["lanes"] for one in by_name(report)["adds_pairs_of_halves"]["instructions"]}
    assert lanes["ATOM.E.ADD.F16x2.RN.STRONG.GPU"] == 64 * 256
    assert_equal_to_ncu(report["kernels"], command, tmp_path)
    timed, report = profile(command, "--collect", "warps")
    assert timed.stdout == done.stdout
    assert [kernel["collected"]["warps"]["launches"] for kernel in report["kernels"]] == [1] * 5
