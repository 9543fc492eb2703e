"""Real Open MPI jobs, workers and faults, on a CPU device."""

import pytest

from job_checks import JobChecks


@pytest.fixture(autouse=True)
def on_cpu_device(cpu_device, monkeypatch):
    for name, value in cpu_device.items():
        monkeypatch.setenv(name, str(value))


class TestOnOpenCl(JobChecks):
    api = "opencl"
    seconds_to_start = 7
