"""As cuda_device.py, on an OpenCL device."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "opencl"))
from host import Buffer, build, kernel, launch  # noqa: E402

numbers = Buffer("i", [0] * 1024)
adding = kernel(
    build("kernel void increment(global int* numbers) { ++numbers[get_global_id(0)]; }"), "increment", numbers
)


def step(times):
    for _ in range(times):
        launch(adding, [1024], [256])
    return numbers.read()[0]


def meet():
    """OpenCL has no cooperative launch."""
