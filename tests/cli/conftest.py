import pytest

from support import FIXTURES, PROGRAMS, cuda_program, run, warpsight

SOURCE = """\
__device__ __forceinline__ float twice(float x) {
  return x + x * x;
}
template <int N>
__global__ void scale(float* out) {
  __shared__ float staged[N];
  staged[threadIdx.x] = twice(out[threadIdx.x]);
  __syncthreads();
  out[threadIdx.x] = staged[N - 1 - threadIdx.x] + __sinf(out[0]);
}
template __global__ void scale<64>(float*);
template __global__ void scale<256>(float*);
extern "C" __global__ void fill(int* out, int n) {
  for (int i = threadIdx.x; i < n; i += 32) out[i] = i;
}
int main() {}
"""


@pytest.fixture(scope="session")
def nvcc(tmp_path_factory):
    """Compiles SOURCE, once for each name."""
    folder = tmp_path_factory.mktemp("built")
    (folder / "kernels.cu").write_text(SOURCE)

    def build(name, *flags):
        if not (folder / name).exists():
            run(cuda_program("nvcc"), *flags, "-o", name, "kernels.cu", cwd=folder)
        return folder / name

    return build


@pytest.fixture(scope="session")
def cubin(nvcc):
    return nvcc("lines.cubin", "-cubin", "-arch=sm_90", "-lineinfo")


@pytest.fixture(scope="session")
def replay():
    """The command that stands in for a program whose run was recorded on a GPU."""
    return lambda name, *more: [PROGRAMS / "replay_agent", FIXTURES / f"{name}.records", *more]


@pytest.fixture(scope="session")
def suite_profile(tmp_path_factory, replay):
    path = tmp_path_factory.mktemp("profile") / "suite.wsp"
    warpsight("profile", "-o", path, "--exclude-kernel", "hold_stream", "--collect", "counts", "--", *replay("suite"))
    return path
