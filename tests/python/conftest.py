import sys
import textwrap
from pathlib import Path

import pytest

from support import BUILD, PROGRAMS, run

sys.path.insert(0, str(BUILD / "python"))
DRIVER = PROGRAMS / "stand_in/libcuda.so.1"


@pytest.fixture
def stand_in():
    """The environment of a Python that can import warpsight and on_the_stand_in."""
    return {
        "PYTHONPATH": f"{BUILD / 'python'}:{Path(__file__).parent}",
        "PYTHONDONTWRITEBYTECODE": "1",
        "DRIVER": str(DRIVER),
        "WARPSIGHT_CUPTI": str(DRIVER),
        "CUBIN": str(PROGRAMS / "stand_in_dense_1.cubin"),
    }


@pytest.fixture
def python(stand_in):
    """Runs a program that has launched a kernel already, and returns the lines that it prints."""

    def run_program(text, **variables):
        start = "import warpsight\nfrom on_the_stand_in import *\nlaunch()\n"
        Path("program.py").write_text(start + textwrap.dedent(text))
        done = run(sys.executable, "program.py", env=stand_in | variables, timeout=100)
        assert done.stderr == ""
        return done.stdout.splitlines()

    return run_program
