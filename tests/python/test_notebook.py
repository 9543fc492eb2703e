"""A real IPython kernel, on the stand-in driver, and its output in a real browser."""

import os
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

from support import ROOT, run

LINE = 'driver.cuLaunchKernel(*arguments_of("add"))'


@pytest.fixture
def cell(stand_in):
    """Runs a cell, and returns what it shows and the name of what it raises."""
    manager, client = start_new_kernel(env=os.environ | stand_in | {"IPYTHONDIR": str(Path.cwd())})

    def run_cell(code):
        messages = []
        # By default the kernel drops a cell that comes just after an error.
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=100, stop_on_error=False)
        shown = [message["content"]["data"] for message in messages if message["msg_type"] == "execute_result"]
        return shown[0] if shown else {}, reply["content"].get("ename")

    assert run_cell("import warpsight\nfrom on_the_stand_in import *\nlaunch()") == ({}, None)
    yield run_cell
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_a_cell_is_profiled_and_its_source_shown(cell):
    shown, error = cell(f"%%warpsight -o cell.wsp --kernel add\nfor _ in range(3):\n    {LINE}")
    assert error is None and "3 launches" in shown["text/plain"] and Path("cell.wsp").exists()
    Path("notebook.html").write_text(f'<!doctype html><meta charset="utf-8">{shown["text/html"]}')
    variables = {"NOTEBOOK": Path("notebook.html").resolve(), "LINE": LINE}
    done = run("node", ROOT / "web/tests/notebook.test.mjs", env=variables, status=None)
    assert done.returncode == 0, done.stdout


def test_an_error_in_a_cell_is_the_cells_own(cell):
    assert cell("%%warpsight\nanswer = 42\nlaunch()\n1 / 0") == ({}, "ZeroDivisionError")
    shown, error = cell("with warpsight.profile() as run:\n    launch()\nanswer, run.kernels[0]['launches']")
    assert (shown["text/plain"], error) == ("(42, 1)", None)
