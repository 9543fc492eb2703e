"""Who asked for each launch. WARPSIGHT_TEST_PYTHONS adds interpreters, separated as in PATH."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from stand_in import FOLDER

from support import PROGRAMS, document, warpsight

SOURCE = Path(__file__).with_name("from_python.py")
PYTHONS = [sys.executable, *filter(None, os.environ.get("WARPSIGHT_TEST_PYTHONS", "").split(":"))]


def line_of(remark):
    return SOURCE.read_text().split(f"# {remark}")[0].count("\n") + 1


@pytest.mark.parametrize("python", PYTHONS)
def test_python_frames(python):
    program = shutil.copy(SOURCE, Path.cwd() / "übung 1.py")
    driver = FOLDER / "libcuda.so.1"
    command = ["timeout", 60, python, program, driver, PROGRAMS / "stand_in_dense_1.cubin"]
    warpsight("profile", "-o", "run.wsp", "--", *command, env={"WARPSIGHT_CUPTI": driver})
    report = document("report", "run.wsp")
    callers = {
        kernel["name"]: [(one["file"], one["line"], one["function"], one["launches"]) for one in kernel["callers"]]
        for kernel in report["kernels"]
    }
    assert callers == {
        "add": [(str(program), line_of("in a generator"), "batches", 30)],
        "add_again": [(str(program), line_of("in the loop"), "<module>", 30)],
        "add_bias": [(str(program), line_of("in a thread"), "größe", 1)],
    }
    first = report["program"]["findings"][0]
    assert (first["rule"], first["line"]) == ("host-stall", line_of("the stall"))
