"""The real agent and recorder, on a stand-in driver that takes each wrong use for a failure."""

import pytest
from stand_in import SANITIZERS, command, native_output, profile

# Each scenario's totals, and its launches.
SCENARIOS = {
    "steady": ([100 * (50 + 200) + sum(range(100))], 200),
    "many-threads": ([10 * 20 * 20] * 8, 8 * 10 * 20),
    "many-contexts": ([40 * 20] * 20, 20 * 41),
    "primary-contexts": ([40 * 20] * 4, 4 * 41),
    "many-modules 1 10": ([10 * 3 * 20], 10 * 3),
    "many-modules 4 10": ([10 * 3 * 20] * 4, 4 * 10 * 3),
    "graphs": ([2 * 20 * (10 + 100 + 10)], 2 * 20 * 3),
    "capture-beside-launches": ([3 * 10, 41 * 10], 44),
    "forks": ([40 * 20] * 2, 80),
    "kernels-that-meet": ([2], 2),
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_stand_in_gives_the_totals_without_the_agent(scenario):
    assert native_output(scenario) == list(map(str, SCENARIOS[scenario][0]))


@pytest.mark.parametrize("sanitizer", SANITIZERS)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_program_is_unharmed_and_every_launch_is_seen(scenario, sanitizer):
    totals, launches = SCENARIOS[scenario]
    outcome = profile(command(scenario, sanitizer))
    assert outcome.output == list(map(str, totals))
    assert sum(kernel["launches"] for kernel in outcome.report["kernels"]) == launches
    assert (outcome.report["status"], outcome.report["diagnostics"]) == ("complete", [])
    for kernel in outcome.report["kernels"]:
        assert kernel["name"] == "meet" or kernel["collected"]["counts"]["status"] == "exact", kernel["collected"]


@pytest.mark.parametrize("sanitizer", SANITIZERS)
def test_exit_while_other_threads_launch(sanitizer):
    outcome = profile(*[command("exits-during-launches", sanitizer)] * 3)
    assert outcome.output == ["leaving"] * 3
    assert outcome.kernel("add")["launches"] >= 3 * 4 * 2 * 5


def test_kernel_that_faults_is_told_of():
    outcome = profile(command("faulting-kernel"))
    assert outcome.output == ["1"]
    assert "gpu-error" in [one["code"] for one in outcome.report["diagnostics"]]
