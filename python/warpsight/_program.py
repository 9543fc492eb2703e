"""Runs the warpsight program, which does all the work."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

PROGRAM = Path(__file__).parent.absolute() / "bin/warpsight"
AGENT = Path(__file__).parent.absolute() / "lib/warpsight/libwarpsight_cuda_agent.so"


class Error(RuntimeError):
    """What warpsight could not do, and why."""


def error_in(stderr: str) -> Error:
    return Error(stderr.strip().removeprefix("warpsight: ") or "warpsight ended without a word")


def flags_of(options: Mapping[str, object]) -> list[str]:
    """`launch_count=3` is --launch-count=3, `try_=True` is --try, and a list repeats its option."""
    flags = []
    for name, given in options.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        for value in given if isinstance(given, (list, tuple, set)) else [given]:
            if value is not None and value is not False:
                flags.append(flag if value is True else f"{flag}={value}")
    return flags


def output_of(arguments: Sequence[str | Path]) -> str:
    done = subprocess.run(
        [PROGRAM, *arguments], stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode != 0:
        raise error_in(done.stderr)
    return done.stdout


def main() -> NoReturn:
    """The `warpsight` command. A profiled program inherits nothing of what Python has changed at its start."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    variables = (entry.partition(b"=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0"))
    os.execve(PROGRAM, ["warpsight", *sys.argv[1:]], {name: value for name, _, value in variables if name})
