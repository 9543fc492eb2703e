"""Profiles a block of the running process: the agent is loaded here, and talks to a recorder in a child."""

from __future__ import annotations

import ctypes
import json
import linecache
import os
import subprocess
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from ._program import AGENT, PROGRAM, Error, error_in, flags_of
from ._results import PathLike, Run

_one_at_a_time = threading.Lock()


def _refuse_beside_other_profilers() -> None:
    if os.environ.get("CUDA_INJECTION64_PATH"):
        raise Error("this process already runs under a profiler, and CUPTI has room for one")
    if getattr(sys.modules.get("torch.autograd.profiler"), "_is_profiler_enabled", False):
        raise Error("torch.profiler is running, and CUPTI has room for one; use warpsight before or after it")


def _sources_without_files() -> dict[str, str]:
    """A notebook's cells, and whatever else Python keeps only for tracebacks."""
    entries = list(linecache.cache.items())
    # An entry of one item is a loader that has not been asked yet.
    read = (name for name, entry in entries if isinstance(entry, tuple) and len(entry) > 1)
    return {name: "".join(linecache.getlines(name)) for name in read if not os.path.exists(name)}


def _attach(socket: bytes) -> ctypes.CDLL:
    agent = ctypes.CDLL(str(AGENT))
    agent.warpsight_attach.restype = ctypes.c_char_p
    # torch.profiler never lets go of CUPTI.
    if failure := agent.warpsight_attach(socket, "torch" in sys.modules):
        raise Error(failure.decode(errors="replace"))
    return agent


def _conclude(recorder: subprocess.Popen[bytes], run: Run) -> None:
    sources = json.dumps(_sources_without_files(), ensure_ascii=False).encode(errors="replace")
    stderr = recorder.communicate(sources + b"\n")[1].decode(errors="replace")
    run._why_missing = None if recorder.returncode == 0 else str(error_in(stderr))


@contextmanager
def profile_with(flags: Sequence[str], name: str, output: PathLike | None = None) -> Iterator[Run]:
    run, process = Run(), os.getpid()
    with ExitStack() as afterwards:
        if not _one_at_a_time.acquire(blocking=False):
            raise Error("another block is being profiled")
        afterwards.callback(_one_at_a_time.release)
        _refuse_beside_other_profilers()
        command = [str(PROGRAM), "profile", "--block-of", sys.executable, "-o", str(run._file).replace("%", "%%")]
        # In a session of its own, Ctrl-C does not reach it.
        recorder = subprocess.Popen(
            [*command, *flags, "--", name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert recorder.stdout is not None
        socket = recorder.stdout.readline()
        if not socket.startswith(b"/"):
            raise error_in(recorder.communicate()[1].decode(errors="replace"))
        try:
            agent = _attach(socket.rstrip(b"\n"))
        except BaseException:
            ctypes.CDLL(str(AGENT)).warpsight_detach()
            recorder.communicate(b"{}\n")
            raise
        try:
            yield run
        finally:
            # A forked child leaves all to its parent.
            if os.getpid() == process:
                try:
                    agent.warpsight_detach()
                finally:
                    _conclude(recorder, run)
                if output is not None and run._why_missing is None:
                    run.save(output)
    if run._why_missing is not None and os.getpid() == process:
        warnings.warn(f"warpsight: {run._why_missing}", stacklevel=3)


def profile(*, output: PathLike | None = None, **options: object) -> AbstractContextManager[Run]:
    """Profiles what the block launches, from any thread. Its start and its end wait for the GPU.

    It takes `warpsight profile`'s options as keywords: `kernel="matmul*"`, `collect=["time"]`, `try_=True`.
    """
    return profile_with(flags_of(options), Path(sys.argv[0]).name or "python", output)
