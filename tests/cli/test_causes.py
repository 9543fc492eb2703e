"""The programs of bench/pairs, as recorded on an H100: each fault by name, against the time of its fix."""

import functools
import tempfile
from pathlib import Path

import pytest

from support import FIXTURES, PROGRAMS, WARPSIGHT, document, run, warpsight

# bench/ is on the path once `support` is imported.
import score_pairs  # isort: skip

WITH_GAINS = ["tone_map", "splat", "spread", "column_sums", "shade", "one_buffer", "waiting"]
WITH_GAINS += ["tall", "eight_bit", "square", "flat", "huge", "keys", "queries"]
WITH_GAINS += ["nearest_centre", "grey_levels", "clamp_values"]
WITH_GAINS += ["normalize_rows", "prefix_sums", "scan_states", "score_points", "tiled_product"]
# One for each kind of patch.
TRIED = ["relax_cells", "bias_gradient", "expand_codes", "min_hashes", "moments", "evaluate", "weight_gradient"]
TRIED += ["mix_channels", "gelu", "dequantized_dot"]


@functools.cache
def pairs():
    with tempfile.TemporaryDirectory() as folder:
        profiles = [Path(folder, f"{name}.wsp") for name in ["causes", "roles", "triton_pairs", "reported"]]
        for profile in profiles:
            run("zstd", "-dq", FIXTURES / f"{profile.name}.zst", "-o", profile)
        return {pair.name: pair for profile in profiles for pair in score_pairs.pairs_in(WARPSIGHT, profile)}


@pytest.mark.parametrize("name", WITH_GAINS)
def test_fault_ranks_first_with_a_fair_gain(name):
    pair = pairs()[name]
    assert (pair.first["rule"], pair.first["severity"]) == (pair.rule, "warning")
    assert 1 / 2 < pair.first["estimated_speedup"] / pair.gain < 2
    assert pair.rule not in pair.warnings_when_fixed


@pytest.mark.parametrize("name", ["relax_cells", "running_totals", "clamp_values", "weight_gradient", "broadcast_add"])
def test_what_a_full_unit_hid_is_not_taken_for_the_next_limit(name):
    pair = pairs()[name]
    assert pair.first["estimated_speedup"] == pytest.approx(pair.gain, rel=0.15)


@pytest.mark.parametrize("name", TRIED)
def test_a_tried_gain_is_near_that_of_the_real_fix(name):
    pair = pairs()[name]
    assert pair.first["rule"] == pair.rule
    assert pair.first["measured_speedup"] == pytest.approx(pair.gain, rel=0.25)


@pytest.mark.parametrize(("name", "why"), [("largest_eight", "could reach a branch"), ("depth_buffer", "steers it")])
def test_a_patch_that_could_steer_is_refused(name, why):
    first = pairs()[name].first
    assert why in first["why_not_tried"] and "measured_speedup" not in first


def test_no_fix_worth_twice_goes_without_a_warning():
    assert [pair.name for pair in pairs().values() if pair.gain >= 2 and pair.first.get("severity") != "warning"] == []


def test_rows_that_start_inside_a_sector():
    """The kernel has too little of the program's time for a warning."""
    pair = pairs()["look_up_rows"]
    assert (pair.first["rule"], pair.first["estimated_speedup"]) == (pair.rule, pytest.approx(pair.gain, rel=0.25))


def test_waiting_for_instructions_promises_nothing():
    """Its fix gained 1.03x."""
    first = pairs()["recurrence"].first
    assert (first["rule"], first["severity"], "estimated_speedup" in first) == ("instruction-cache", "note", False)


def test_an_epilogue_with_erf_is_exposed():
    """Its fix gained nothing."""
    first = pairs()["activation"].first
    assert (first["rule"], first["severity"]) == ("exposed-epilogue", "note")


def test_a_debug_build_is_said_once_and_alone():
    for kernel in document("inspect", PROGRAMS / "shapes_of_code_debug")["kernels"]:
        assert [one["rule"] for one in kernel["findings"] if one["rule"] != "deadlock-risk"] == ["debug-build"]


def test_a_slow_kernel_with_no_warning_is_owned_up_to():
    run("zstd", "-dq", FIXTURES / "causes.wsp.zst", "-o", "causes.wsp")
    chosen = ["report", "causes.wsp", "--kernel", "regex:column_sums", "--rule", "bank-conflict"]
    slow, fast = document(*chosen)["kernels"]
    assert slow["unexplained_speedup"] >= 0.9 * slow["time"]["median_ns"] / fast["time"]["median_ns"]
    assert "unexplained_speedup" not in fast
    assert warpsight(*chosen).stdout.count("no finding explains") == 1
