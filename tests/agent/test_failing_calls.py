"""Each of the agent's calls of the driver and CUPTI fails in turn. The profile may suffer, but not the program."""

import pytest
from stand_in import command, profile

TOTALS = [str(2 * 20 * (10 + 100 + 10)), str(2 * 3 * 11 + 10)]
# These change only the calling thread, and the driver never refuses them.
INFALLIBLE = {"cuCtxPopCurrent_v2", "cuThreadExchangeStreamCaptureMode"}


@pytest.mark.parametrize(("kernels", "options"), [("gathering", []), ("dense", ["--every-launch", "--per-launch"])])
def test_program_outlives_each_failure(kernels, options):
    [tallies] = profile(command("tour", kernels=kernels), options=options).tallies
    calls = {name: count for name, count in tallies.items() if name.startswith("cu") and name not in INFALLIBLE}
    assert len(calls) > 35
    # One call halfway, and all from the first.
    faults = [f"{name}:{when}" for name, count in calls.items() for when in (count // 2 + 1, "1+")]
    runs = [
        step for fault in faults for step in (f"echo {fault}", command("tour", kernels=kernels, STAND_IN_FAIL=fault))
    ]
    outcome = profile(*runs, options=options)
    assert outcome.output == [word for fault in faults for word in (fault, *TOTALS)]
    assert sum("faults" in one for one in outcome.tallies) > 0.9 * len(faults)
