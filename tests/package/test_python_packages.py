"""nvdisasm and CUPTI inside Python's packages, on a machine that seems to have no toolkit."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from support import FIXTURES, PROGRAMS, cuda_program, run

# The fixed places are covered in a mount namespace of the test's own.
HIDE = 'for folder in /usr/local/cuda /opt/cuda; do [ ! -d $folder ] || mount -t tmpfs none $folder || exit; done; "$@"'
# Where each wheel has them.
LAYOUTS = {
    "cuda 13": ("nvidia/cu13/bin/nvdisasm", "nvidia/cu13/lib/libcupti.so.13"),
    "cuda 12": ("triton/backends/nvidia/bin/nvdisasm", "nvidia/cuda_cupti/lib/libcupti.so.12"),
    "triton 3": ("triton/backends/nvidia/bin/nvdisasm", "triton/backends/nvidia/lib/cupti/libcupti.so.12"),
    "triton 2, torch": ("triton/third_party/cuda/bin/nvdisasm", "torch/lib/libcupti.so.12"),
}


@pytest.fixture
def bare(unpacked, tmp_path):
    """Runs the packaged warpsight with only the given variables."""
    hidden = ["unshare", "--map-root-user", "--mount", "sh", "-c", HIDE, "sh"]
    if run(*hidden, "true", status=None).returncode != 0:
        pytest.skip("there are no mount namespaces to hide the toolkit in")

    def warpsight(*arguments, **variables):
        variables = {"PATH": "/nowhere", "HOME": tmp_path} | variables
        settings = [f"{name}={value}" for name, value in variables.items()]
        return run(*hidden, "env", "-i", *settings, unpacked / "bin/warpsight", *arguments).stdout

    return warpsight


def fill(folder, layout):
    nvdisasm, cupti = (Path(folder, path).absolute() for path in layout)
    for path in (nvdisasm, cupti):
        path.parent.mkdir(parents=True, exist_ok=True)
    nvdisasm.symlink_to(cuda_program("nvdisasm"))
    cupti.touch()
    return {"nvdisasm": str(nvdisasm), "cupti": str(cupti)}


def make_environment(name="mon env é"):
    run(sys.executable, "-m", "venv", "--without-pip", name)
    [packages] = Path(name).absolute().glob("lib/python3*/site-packages")
    return Path(name).absolute(), packages


def found(bare, **variables):
    checks = json.loads(bare("doctor", "--format", "json", **variables))["checks"]
    return {
        one["name"]: one["detail"] for one in checks if one["name"] in ("nvdisasm", "cupti") and one["status"] == "ok"
    }


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_wheels_layout(bare, layout):
    prefix, packages = make_environment()
    expected = fill(packages, LAYOUTS[layout])
    assert found(bare, PATH=prefix / "bin") == expected


def test_the_active_environment_comes_before_path_and_a_toolkit_before_both(bare):
    (active, packages), (other, others) = make_environment("active"), make_environment("other")
    fill(others, LAYOUTS["cuda 13"])
    expected = fill(packages, LAYOUTS["cuda 12"])
    assert found(bare, VIRTUAL_ENV=active, PATH=other / "bin") == expected
    toolkit = fill("toolkit", ("bin/nvdisasm", "extras/CUPTI/lib64/libcupti.so.12"))
    assert found(bare, VIRTUAL_ENV=active, CUDA_HOME=Path("toolkit").absolute()) == toolkit


def test_a_prefix_such_as_condas_behind_a_shim_that_talks(bare):
    prefix, _ = make_environment()
    (prefix / "lib64").unlink(missing_ok=True)
    expected = fill(prefix, ("bin/nvdisasm", "lib/libcupti.so.12"))
    shim = Path("shims/python3").absolute()
    shim.parent.mkdir()
    shim.write_text(f'#!/bin/sh\necho /welcome\nexec "{prefix}/bin/python" "$@"\n')
    shim.chmod(0o755)
    assert found(bare, PATH=shim.parent) == expected


def test_the_current_folder_and_a_broken_python_give_nothing(bare):
    prefix, _ = make_environment()
    fill(".", LAYOUTS["cuda 13"])
    shutil.copy(shutil.which("false"), "python3")
    assert found(bare, VIRTUAL_ENV=prefix, PATH=Path.cwd()) == {}


@pytest.mark.parametrize("way", ["directly", "after a launcher", "in a shell", "script", "pip's script"])
def test_the_programs_own_python_need_not_be_activated(bare, way):
    prefix, packages = make_environment("env")
    fill(packages, LAYOUTS["cuda 13"])
    replay = [str(PROGRAMS / "replay_agent"), str(FIXTURES / "suite.records")]
    Path("train.py").write_text(f"#!{prefix}/bin/python\nimport os\nos.execv({replay[0]!r}, {replay!r})\n")
    (prefix / "bin/torchrun").write_text(f'#!/bin/sh\nexec "{prefix}/bin/python" "$@"\n')
    for script in ("train.py", prefix / "bin/torchrun"):
        os.chmod(script, 0o755)
    command = {
        "directly": ["env/bin/python", "train.py"],
        "after a launcher": [shutil.which("nice"), "-n", "1", "env/bin/python3", "train.py"],
        "in a shell": ["/bin/sh", "-c", "env/bin/python train.py"],
        "script": ["./train.py"],
        "pip's script": ["env/bin/torchrun", "train.py"],
    }[way]
    cache = os.environ["WARPSIGHT_CACHE_DIR"]
    bare("profile", "--exclude-kernel", "hold_stream", "--collect", "counts", "--", *command, WARPSIGHT_CACHE_DIR=cache)
    kernels = json.loads(bare("report", "--format", "json"))["kernels"]
    assert {kernel["collected"]["counts"]["status"] for kernel in kernels} <= {"exact", "sampled"}
