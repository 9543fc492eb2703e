"""Running the built warpsight, and finding the programs built beside it."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("WARPSIGHT_BUILD", ROOT / "build")).resolve()
WARPSIGHT = BUILD / "bin/warpsight"
PROGRAMS = BUILD / "programs"
FIXTURES = ROOT / "tests/fixtures"
EXAMPLE = ROOT / "examples/neighbours.wsp"

sys.path.append(str(ROOT / "bench"))
from physics import checked  # noqa: E402


def run(*command, env=None, status=0, timeout=300, **options):
    """`status` is the one expected, or None for any."""
    done = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        timeout=timeout,
        **options,
    )
    assert status is None or done.returncode == status, f"status {done.returncode}\n{done.stderr[-3000:]}"
    return done


def warpsight(*arguments, **options):
    return run(WARPSIGHT, *arguments, **options)


def document(*arguments, **options):
    return checked(json.loads(warpsight(*arguments, "--format", "json", **options).stdout))


def script(*commands):
    """One command that runs these in turn. Each is a line of shell, or a list of words."""
    return ["sh", "-c", "; ".join(one if isinstance(one, str) else shlex.join(map(str, one)) for one in commands)]


def by_name(doc):
    return {kernel["name"]: kernel for kernel in doc["kernels"]}


def counts_of(kernel):
    return [
        [one.get(key) for key in ("warps", "lanes", "lanes_on", "taken", "divergent")] for one in kernel["instructions"]
    ]


def cuda_program(name):
    """From the user's toolkit, or else from the parts that scripts/setup fetched."""
    folders = [f"{os.environ.get('CUDA_HOME')}/bin", os.environ["PATH"], "/usr/local/cuda/bin", ROOT / ".deps/cuda/bin"]
    return shutil.which(name, path=os.pathsep.join(map(str, folders)))


def compiled(source, *options, arch="sm_90"):
    Path("k.cu").write_text(source)
    run(cuda_program("nvcc"), "-cubin", "-std=c++17", f"-arch={arch}", *options, "-o", "k.cubin", "k.cu")
    return "k.cubin"


def has_gpu():
    return run(BUILD / "lib/warpsight/gpu_check", "devices", status=None).returncode == 0
