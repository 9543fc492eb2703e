"""A program gets the GPU's last byte, by whatever call, and is told of as much free memory as without warpsight."""

import pytest
from stand_in import SANITIZERS, command, profile

MIB = 2**20
PAGE = 2**16
STACKS = 16384 * 132 * 2048
TAKERS = {
    "allocation": 96 * MIB,
    "large-allocation": 8192 * MIB,
    "allocation-in-stream": 96 * MIB,
    "physical-memory": 96 * MIB,
    "module": PAGE,
    "context": 400 * MIB,
    "limit": STACKS,
    "lazy-load": PAGE,
    "stack": STACKS,
    "graph": PAGE,
    "graph-after-replays": PAGE,
}
MODES = [("polling", []), ("dense", []), ("dense", ["--every-launch"]), ("dense", ["--collect", "warps"])]


@pytest.mark.parametrize(("kernels", "options"), MODES)
def test_each_way_to_take_memory_gets_all_that_is_left(kernels, options):
    outcome = profile(*(command(f"fill {taker}", kernels=kernels) for taker in TAKERS), options=options)
    total = 3 * 30 * 100 + 2000
    assert outcome.output == [str(word) for size in TAKERS.values() for word in (size, 0, total)]
    assert outcome.report["status"] == "complete"
    if (kernels, options) == ("dense", []):
        assert outcome.tallies[-1]["graphs timed whole"] > 0


def test_counts_outlast_giving_memory_back():
    """The 10 launches while nothing is free are untouched. The counts of the others must add up to pass their check."""
    outcome = profile(command("fill allocation"), options=["--every-launch"])
    counts = outcome.kernel("add_again")["collected"]["counts"]
    assert (counts["status"], counts["launches"]) == ("exact", 20)
    assert "filled the GPU's memory" in counts["reason"]


@pytest.mark.parametrize("sanitizer", SANITIZERS)
@pytest.mark.parametrize(("kernels", "options"), MODES[:3])
def test_threads_get_all_that_is_left(kernels, options, sanitizer):
    outcome = profile(command("fill-from-threads", sanitizer, kernels), options=options)
    assert outcome.output == [str(30 * 2 * 100)] * 4
