"""The %%warpsight cell magic."""

from __future__ import annotations

import argparse
import shlex
import sys
from typing import Any

from ._block import profile_with
from ._results import Run


def load_ipython_extension(shell: Any) -> None:
    def warpsight(line: str, cell: str) -> Run:
        """%%warpsight [OPTIONS]: profiles the cell with `warpsight profile`'s options. The result is `_`."""
        options = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
        options.add_argument("-o", "--output")
        own, flags = options.parse_known_args(shlex.split(line))
        with profile_with(flags, "this cell", own.output) as run:
            # As IPython runs a cell, so that its source is kept and an exception stops the notebook.
            source = shell.transform_cell(cell)
            exec(shell.compile(source, shell.compile.cache(source), "exec"), shell.user_global_ns, shell.user_ns)
        return run

    shell.register_magic_function(warpsight, "cell")


def register_if_in_ipython() -> None:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is not None:
        load_ipython_extension(shell)
