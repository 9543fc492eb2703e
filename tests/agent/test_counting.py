"""Which launches are counted, and how: by echoes where the kernel allows, and else by twins in their place."""

import pytest
from stand_in import KINDS_OF_KERNELS, command, profile

from support import document

THREADS = 64


@pytest.mark.parametrize("afterwards", ["none", "change", "free", "unload", "release"])
@pytest.mark.parametrize("kernels", ["dense", "gathering"])
def test_single_launch_gets_its_time_its_stalls_and_its_counts(kernels, afterwards):
    """The stand-in objects to an echo that stores, or that finds other data than the launch did."""
    outcome = profile(command(f"once {afterwards}", kernels=kernels))
    kernel = outcome.kernel("add")
    assert outcome.output == ["4000"]
    assert (kernel["time"]["total_ns"], kernel["time"]["probed"]) == (4_000_000, False)
    assert [kernel["collected"][part]["status"] for part in ("counts", "stalls")] == ["exact", "sampled"]
    assert document("report", "run.wsp", "--instructions")["kernels"][0]["instructions"][0]["lanes"] == 8 * THREADS
    assert (outcome.tallies[0]["echoes"], outcome.tallies[0].get("twins in place")) == (1, None)


def test_single_launch_that_no_echo_can_count_keeps_its_time():
    kernel = profile(command("once none", kernels="polling")).kernel("add")
    assert (kernel["time"]["total_ns"], kernel["time"]["probed"]) == (4_000_000, False)
    assert kernel["collected"]["counts"]["status"] == "skipped"


@pytest.mark.parametrize("kernels", KINDS_OF_KERNELS)
@pytest.mark.parametrize("what", ["shape", "argument", "data"])
def test_late_launches_that_hold_the_time_are_counted(kernels, what):
    """A twin may have taken one launch's place."""
    outcome = profile(command(f"late-and-large {what}", kernels=kernels))
    kernel = outcome.kernel("add")
    assert outcome.output == [str(200 * 10 + 6 * 5000)]
    largest = kernel["classes"][0]
    assert largest["launches"] in (5, 6) and largest["time"]["median_ns"] == 5_000_000
    assert "totals" in largest
