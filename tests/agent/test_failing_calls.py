"""Each of the agent's calls of the driver and CUPTI fails in turn. The profile may suffer, but not the program."""

import pytest
from stand_in import command, profile

TOTALS = [str(2 * 20 * (10 + 100 + 10)), str(2 * 3 * 11 + 10)]
# These change only the calling thread, and the driver never refuses them.
INFALLIBLE = {"cuCtxPopCurrent_v2", "cuThreadExchangeStreamCaptureMode"}


@pytest.mark.parametrize(
    ("kernels", "options", "lasts"), [("gathering", [], True), ("dense", ["--every-launch", "--per-launch"], False)]
)
def test_program_outlives_each_failure(kernels, options, lasts):
    """A fault either lasts from the first call on, or is of the one call halfway."""
    [tallies] = profile(command("tour", kernels=kernels), options=options).tallies
    calls = {name: count for name, count in tallies.items() if name.startswith("cu") and name not in INFALLIBLE}
    assert len(calls) > 35
    faults = [f"{name}:{'1+' if lasts else count // 2 + 1}" for name, count in calls.items()]
    runs = [
        step for fault in faults for step in (f"echo {fault}", command("tour", kernels=kernels, STAND_IN_FAIL=fault))
    ]
    outcome = profile(*runs, options=options)
    assert outcome.output == [word for fault in faults for word in (fault, *TOTALS)]
    assert sum("faults" in one for one in outcome.tallies) > 0.8 * len(faults)
