"""Kernels whose launches differ, or that are launched once, under plain `profile`."""

import pytest
from unlike_launches import CHECKS, check_launch_from_gpu

from support import PROGRAMS, by_name, counts_of, run

PROGRAM = PROGRAMS / "unlike_launches"


@pytest.mark.parametrize("way", CHECKS)
def test_the_program_is_unharmed_and_its_figures_are_right(profile, way):
    done, report = profile([PROGRAM, way])
    assert (done.stdout, report["status"]) == (run("timeout", 60, PROGRAM, way).stdout, "complete")
    CHECKS[way](report)


def test_launches_from_the_gpu_are_said_to_be_missing(profile):
    check_launch_from_gpu(profile([PROGRAMS / "launch_from_gpu"])[1])


def test_a_second_run_counts_what_has_no_echo(profile):
    kernel = by_name(profile([PROGRAM, "once"], "--rerun")[1])["take_tickets"]
    assert sum(one["lanes_on"] for one in kernel["instructions"] if one["text"].count("STG")) == 100_000


@pytest.mark.parametrize("command", [[PROGRAMS / "suite", 1], [PROGRAMS / "shapes_of_code"]], ids=["suite", "shapes"])
def test_an_echo_has_the_counts_of_the_real_launch(profile, command):
    echoed = by_name(profile(command, "--exclude-kernel", "long_loop")[1])
    real = by_name(profile(command, "--exclude-kernel", "long_loop", "--every-launch")[1])
    compared = [
        name
        for name, kernel in echoed.items()
        if (kernel["launches"], "totals" in kernel) == (1, True)
        and not any(loop["timing_dependent"] for loop in kernel["loops"])
    ]
    assert len(compared) >= 5
    assert [name for name in compared if counts_of(echoed[name]) != counts_of(real[name])] == []
