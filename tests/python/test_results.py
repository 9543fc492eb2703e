import shutil
import sys
from pathlib import Path

import pandas
import pytest
import warpsight

import support
from support import BUILD, EXAMPLE, PROGRAMS, document


def test_a_profile_is_what_the_command_shows():
    run = warpsight.open(shutil.copy(EXAMPLE, "-mon profil é.wsp"))
    Path("-mon profil é.wsp").unlink()
    kernels = document("report", EXAMPLE)["kernels"]
    assert run.kernels == kernels
    assert run.findings[0] == {"kernel": "gather", **kernels[0]["findings"][0]}
    assert len(run.findings) == sum(len(kernel["findings"]) for kernel in kernels)
    assert "neighbours.cu:12  warning  divergent-branch" in str(run)
    run.save("copy.wsp")
    assert Path("copy.wsp").read_bytes() == EXAMPLE.read_bytes()


def test_pandas_takes_kernels_and_findings():
    run = warpsight.open(EXAMPLE)
    assert list(pandas.DataFrame(run.kernels).launches) == [20, 20]
    assert pandas.DataFrame(run.findings).rule[0] == "divergent-branch"


def test_compare_takes_runs_and_files():
    run = warpsight.open(EXAMPLE)
    for comparison in [warpsight.compare(run, EXAMPLE), run.compare(run)]:
        assert [one["time_ratio"] for one in comparison.comparisons] == [1, 1]
        assert "gather" in str(comparison)


def test_inspect():
    cubin = PROGRAMS / "stand_in_dense_1.cubin"
    assert [kernel["name"] for kernel in warpsight.inspect(cubin, kernel="add_bias").kernels] == ["add_bias"]


@pytest.mark.parametrize("read", [warpsight.open, warpsight.inspect, lambda path: warpsight.compare(EXAMPLE, path)])
def test_a_bad_file_is_named(read):
    Path("notes.txt").write_text("no profile")
    for name in ["notes.txt", "absent.wsp"]:
        with pytest.raises(warpsight.Error, match=name):
            read(name)


def test_the_command_passes_nothing_of_python_on():
    """Python ignores SIGPIPE, and sets LC_CTYPE in the C locale."""
    show = ["sh", "-c", "grep SigIgn /proc/self/status; echo $LC_CTYPE"]
    start = ["env", "-i", f"PYTHONPATH={BUILD / 'python'}", "PYTHONDONTWRITEBYTECODE=1", "PATH=/usr/bin"]
    through_python = support.run(*start, sys.executable, "-m", "warpsight", "profile", "--", *show, status=None)
    assert (
        through_python.stdout
        == support.run(*start, support.WARPSIGHT, "profile", "--", *show, status=None).stdout
        != ""
    )
