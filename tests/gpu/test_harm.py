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
    assert any(kernel["collected"]["counts"]["status"] == "exact" for kernel in report["kernels"])


def test_free_memory_is_what_it_would_be(profile):
    """The driver takes memory for modules in pages of 2 MiB."""
    native = run("timeout", 60, DEMANDING, "free-memory").stdout.split()
    profiled = profile([DEMANDING, "free-memory"], "--every-launch")[0].stdout.split()
    assert list(map(int, profiled)) == pytest.approx(list(map(int, native)), abs=2)
    profiled = profile([DEMANDING, "free-memory"])[0].stdout.split()
    assert list(map(int, profiled)) == pytest.approx(list(map(int, native)), abs=2)


def test_release_that_is_not_the_last_waits_for_nothing(profile):
    done, report = profile([DEMANDING, "retain"])
    [kernel] = report["kernels"]
    assert kernel["launches"] == 200
    assert float(done.stdout) * 1e6 < kernel["time"]["total_ns"] / 4
