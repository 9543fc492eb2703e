"""Running scenarios on the stand-in driver, with the agent under a sanitizer."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

from support import PROGRAMS, document, run, script, warpsight

FOLDER = PROGRAMS / "stand_in"
SANITIZERS = ["address", "thread"]
KINDS_OF_KERNELS = ["dense", "gathering", "polling"]
ENVIRONMENT = {
    "WARPSIGHT_CUPTI": FOLDER / "libcuda.so.1",
    "STAND_IN_REPORT": "tallies.jsonl",
    # What lives as long as the process is not freed. The stand-in counts what is left on the GPU.
    # And of the agent's operators new, which are linked statically, ASan replaces only some.
    "ASAN_OPTIONS": "detect_leaks=0:alloc_dealloc_mismatch=0",
    "TSAN_OPTIONS": f"suppressions='{Path(__file__).with_name('tsan.supp')}' atexit_sleep_ms=0",
}


@dataclass
class Outcome:
    output: list  # the words that were printed
    report: dict
    tallies: list  # for each process, what the stand-in has counted

    def kernel(self, name):
        [found] = (kernel for kernel in self.report["kernels"] if kernel["name"] == name)
        return found


@functools.cache
def fixed_addresses():
    """Sanitizers of some versions cannot start where addresses are as random as Linux can make them."""
    return ["setarch", "-R"] if run("setarch", "-R", "true", status=None).returncode == 0 else []


def command(scenario, sanitizer="address", kernels="dense", **variables):
    variables["CUDA_INJECTION64_PATH"] = FOLDER / f"libagent_{sanitizer}.so"
    variables["SCENARIO_KERNELS"] = kernels
    settings = [f"{name}={value}" for name, value in variables.items()]
    return ["timeout", 100, "env", *settings, *fixed_addresses(), FOLDER / f"scenarios_{sanitizer}", *scenario.split()]


def profile(*commands, options=()):
    """Runs them in turn. None may fail, misuse the driver or draw a sanitizer's report."""
    Path("tallies.jsonl").unlink(missing_ok=True)
    program = script("exec >output.txt 2>errors.txt", "set -e", *commands)
    done = warpsight("profile", "-o", "run.wsp", *options, "--", *program, env=ENVIRONMENT, status=None)
    assert (errors := Path("errors.txt").read_text()) == "", errors[:6000]
    assert done.returncode == 0, done.stderr
    tallies = [json.loads(line) for line in Path("tallies.jsonl").read_text().splitlines()]
    return Outcome(Path("output.txt").read_text().split(), document("report", "run.wsp"), tallies)


def native_output(scenario):
    done = run(*(word for word in command(scenario) if "CUDA_INJECTION64_PATH" not in str(word)), env=ENVIRONMENT)
    assert done.stderr == ""
    return done.stdout.split()
