"""The whole program, on recordings from an H200. The gains that are expected are those of native runs beside them."""

import csv
import json
from pathlib import Path

import pytest

from support import FIXTURES, document, run, warpsight

# bench/ is on the path once `support` is imported.
import whole_programs  # isort: skip

NATIVE_GAINS = {
    "streamed_frames": 1.93,
    "emptied_pool": 1.64,
    "logged_descent": 4.27,
    "recurrent_cell": 1.61,
    "augmented_batches": 8.85,
    "compiled_with_features": 8.17,
    "cast_weights": 2.78,
}


def recorded(name):
    run("zstd", "-dqf", FIXTURES / f"program_{name}.wsp.zst", "-o", f"{name}.wsp")
    return f"{name}.wsp"


def warnings_of(name):
    findings = document("report", recorded(name))["program"]["findings"]
    return [(one["rule"], one["line"]) for one in findings if one["severity"] == "warning"]


@pytest.mark.parametrize("name", NATIVE_GAINS)
def test_fault_ranks_first_with_its_gain(name):
    [case] = (case for case in whole_programs.CASES if case.name == name)
    first = document("report", recorded(name))["program"]["findings"][0]
    assert (first["rule"], Path(first["file"]).name) == (case.rule, case.source.name)
    assert first["estimated_speedup"] == pytest.approx(NATIVE_GAINS[name], rel=0.3)


def test_decoding_is_bound_by_launches_until_it_is_a_graph():
    """Line 29 calls the model, for each of 60 tokens."""
    assert warnings_of("decoding") == [("launch-bound", 29)]
    assert warnings_of("decoding_fixed") == []
    for name in ["decoding", "decoding_fixed"]:
        program = document("report", recorded(name))["program"]
        assert program["phases"][program["main_phase"]]["steps"] == 60
        for phase in program["phases"]:
            idle_ns = sum(one["total_ns"] for one in phase["idle"])
            assert phase["gpu_busy_ns"] + idle_ns + phase["own_ns"] == phase["duration_ns"]
    text = warpsight("report", "decoding.wsp").stdout
    assert text.index("launch-bound") < text.index("aten::mm") < text.index("Kernels are ranked")


def test_training_has_three_faults_that_its_fixes_remove():
    """Line 15 copies the batch, 20 calls the model and 22 has .item()."""
    faults = {("pageable-copy", 15), ("layout-conversion", 20), ("blocking-sync", 22)}
    assert faults <= set(warnings_of("training"))
    assert not faults & set(warnings_of("training_fixed"))


def test_a_generated_kernel_has_its_ops_and_the_users_line():
    """Line 62 of the recorded source is the function that is compiled, which has a softmax."""
    groups = document("report", recorded("compiled_with_features"), "--by=op")["groups"]
    [fused] = (one for one in groups if one.get("op", "").startswith("fused "))
    assert ("softmax" in fused["op"], fused["line"]) == (True, 62)


def test_backward_kernels_have_the_forward_line_in_every_format():
    profile = recorded("training")
    [group] = (
        one
        for one in document("report", profile, "--by=op")["groups"]
        if one.get("op") == "aten::native_batch_norm_backward"
    )
    # ResNet-18 has 20 of them, and the program makes 44 steps.
    assert (group["line"], group["launches"]) == (20, 20 * 44)
    rows = csv.DictReader(warpsight("report", profile, "--by=op", "--format=csv").stdout.splitlines())
    assert any((row["op"], row["total_ns"]) == (group["op"], str(group["total_ns"])) for row in rows)
    for form in ["text", "markdown"]:
        assert "train.py:20" in warpsight("report", profile, "--by=caller", "--format", form).stdout
    names = {
        event.get("name") for event in json.loads(warpsight("report", profile, "--format=chrome").stdout)["traceEvents"]
    }
    assert {"step", "launches", "wait aten::item at train.py:22"} <= names


def test_groups_add_up_to_the_kernels_time():
    report = document("report", recorded("training"), "--by=range")
    kernels_ns = sum(kernel["estimated_total_ns"] for kernel in report["kernels"])
    assert sum(group["total_ns"] for group in report["groups"]) == pytest.approx(kernels_ns, rel=0.001)


def test_comparison_gives_the_steps_and_gates_on_a_named_rule():
    slow, fast = recorded("training"), recorded("training_fixed")
    before, after = (variant["step"] for variant in document("compare", slow, fast)["variants"])
    assert before["parts_ns"]["copies"] > 5 * after["parts_ns"]["copies"]
    assert f"gone from {fast}: pageable-copy at train.py:15" in warpsight("compare", slow, fast).stdout
    warpsight("compare", slow, fast, "--fail-on=pageable-copy")
    warpsight("compare", fast, slow, "--fail-on=pageable-copy", status=1)
    warpsight("report", slow, "--fail-on=pageable-copy", status=1)


def test_a_profile_of_format_3_has_steps_from_its_spans():
    run("zstd", "-dq", FIXTURES / "version3_dependent.wsp.zst", "-o", "old.wsp")
    report = document("report", "old.wsp")
    program = report["program"]
    assert 0 < program["gpu_busy_ns"] <= program["wall_ns"] and program["findings"] == []
    assert sum(phase["launches"] for phase in program["phases"]) == sum(one["launches"] for one in report["kernels"])
