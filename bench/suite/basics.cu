// A divergent loop of tiny blocks, a short memory-bound kernel, and a tiled matrix product.
#include "suite.cuh"

__device__ unsigned long long calls;
__constant__ float scale;

extern "C" __global__ void collatz(unsigned* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned long long x = i + 1;
  unsigned s = 0;
  while (x != 1) {
    if (x & 1) {
      x = 3 * x + 1;
      s += __popcll(x) > 40 ? atomicAdd(&calls, 1) * 0 + 1 : 1;
    } else {
      x >>= 1;
      ++s;
    }
  }
  out[i] = s;
}

extern "C" __global__ void saxpy(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = scale * x[i] + y[i];
}

extern "C" __global__ void gemm(const float* a, const float* b, float* c, int n) {
  __shared__ float A[32][32], B[32][32];  // NOLINT(readability-identifier-naming): as matrices are named
  int r = blockIdx.y * 32 + threadIdx.y, q = blockIdx.x * 32 + threadIdx.x;
  float s = 0;
  for (int t = 0; t < n; t += 32) {
    A[threadIdx.y][threadIdx.x] = a[r * n + t + threadIdx.x];
    B[threadIdx.y][threadIdx.x] = b[(t + threadIdx.y) * n + q];
    __syncthreads();
    for (int k = 0; k < 32; ++k) s += A[threadIdx.y][k] * B[k][threadIdx.x];
    __syncthreads();
  }
  c[r * n + q] = s;
}

namespace {

constexpr int elements = 1 << 24;

std::vector<float> sevens(size_t count) {
  std::vector<float> values(count);
  for (size_t index = 0; index < count; ++index) values[index] = static_cast<float>(index % 7);
  return values;
}

const Case collatz_case("collatz", [] {
  const DeviceArray<unsigned> steps(elements / 4);
  measure([&] { collatz<<<elements / 4 / 256, 256>>>(steps, elements / 4 - 5); });
  return steps.checksum();
});

const Case saxpy_case("saxpy", [] {
  const float two = 2;
  const DeviceArray<float> x(sevens(elements));
  const DeviceArray<float> y(elements);
  check(cudaMemcpyToSymbol(scale, &two, sizeof two));
  measure([&] { saxpy<<<elements / 256, 256>>>(x, y, elements - 5); });
  return y.checksum();
});

const Case gemm_case("gemm", [] {
  constexpr size_t size = 2048;
  const DeviceArray<float> a(sevens(size * size));
  const DeviceArray<float> c(size * size);
  measure([&] { gemm<<<dim3(size / 32, size / 32), dim3(32, 32)>>>(a, a, c, size); });
  return c.checksum();
});

}  // namespace
