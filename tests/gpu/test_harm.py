"""Programs that fill the GPU, churn contexts or launch from many threads end as they do without warpsight."""

import pytest

from support import PROGRAMS, run

DEMANDING = PROGRAMS / "demanding"


@pytest.mark.parametrize("options", [[], ["--every-launch"]])
@pytest.mark.parametrize(("way", "launches"), [("fill", 3 * 160), ("threads", 8 * 10 * 24), ("contexts", 4 * 16)])
def test_output_is_the_same(profile, way, launches, options):
    done, report = profile([DEMANDING, way], *options)
    assert done.stdout == run("timeout", 60, DEMANDING, way).stdout
    assert (report["status"], sum(kernel["launches"] for kernel in report["kernels"])) == ("complete", launches)
    # A full GPU has no room for a twin.
    assert way == "fill" or any(kernel["collected"]["counts"]["status"] == "exact" for kernel in report["kernels"])


@pytest.mark.parametrize("options", [[], ["--every-launch"]])
def test_free_memory_lacks_only_what_cupti_keeps(profile, options):
    """The driver takes memory in pages of 2 MiB, and docs/jobs.md allows CUPTI 16."""
    native = run("timeout", 60, DEMANDING, "free-memory").stdout.split()
    profiled = profile([DEMANDING, "free-memory"], *options)[0].stdout.split()
    assert all(-2 <= int(one) - int(other) <= 16 for one, other in zip(native, profiled, strict=True)), (
        native,
        profiled,
    )


def test_release_that_is_not_the_last_waits_for_nothing(profile):
    done, report = profile([DEMANDING, "retain"])
    [kernel] = report["kernels"]
    assert kernel["launches"] == 200
    assert float(done.stdout) * 1e6 < kernel["time"]["total_ns"] / 4
