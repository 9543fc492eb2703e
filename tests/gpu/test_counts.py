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


def assert_equal_to_ncu(kernels, command, folder, *options):
    rows = nsight.measure(command, folder, *options)
    if rows is None:
        pytest.skip("ncu cannot count on this machine")
    assert nsight.differences(kernels, rows) == []


def test_suite_keeps_its_results_and_equals_ncu(profile, tmp_path):
    command = [SUITE, 1, *short_kernels()]
    done, report = profile(command, *NOT_THE_DELAY)
    assert checksums(done.stdout) == checksums(run("timeout", 200, *command).stdout)
    assert sorted(by_name(report)) == short_kernels()
    assert_equal_to_ncu(report["kernels"], command, tmp_path, "--kernel-name", "regex:^(?!hold_stream)")


def test_count_past_32_bits_in_one_warp(profile):
    steps = 2**27 + 1000
    _, report = profile([SUITE, 1, "long_loop"], *NOT_THE_DELAY)
    [loop] = report["kernels"][0]["loops"]
    assert loop["iterations"] == {"warps": steps + 31, "lanes": sum(steps + lane for lane in range(32))}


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
