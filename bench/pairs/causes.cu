// Kernels with one fault, each beside its fix, in ranges named "CASE RULE" and "CASE fixed".
#include <nvtx3/nvToolsExt.h>

constexpr int count = 1 << 24;
constexpr int threads = 256;

__constant__ float curve[1024];

__device__ int own_index() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }
__device__ unsigned scrambled(unsigned number) { return (number * 2654435761U) >> 22; }

template <bool is_fixed>
__global__ void tone_map(float* __restrict__ out, const float* __restrict__ table) {
  float sum = 0;
  for (unsigned tap = 0; tap < 16; ++tap) {
    const unsigned level = scrambled(own_index() * 31 + tap * 977);
    sum += is_fixed ? table[level] : curve[level];
  }
  out[own_index()] = sum;
}

template <bool is_fixed>
__global__ void splat(float* image) {
  const auto weight = static_cast<float>(own_index() % 977);
  int* cell = reinterpret_cast<int*>(image) + own_index() / 8;
  if (is_fixed) atomicAdd(image + own_index() / 8, weight);
  for (int seen = *cell, assumed = ~seen; !is_fixed && seen != assumed;) {
    assumed = seen;
    seen = atomicCAS(cell, assumed, __float_as_int(__int_as_float(assumed) + weight));
  }
}

// A few sources reach far more cells than the rest. The fix cuts those into pieces.
__global__ void reach_of_sources(int* reach, int pieces) {
  reach[own_index()] = own_index() < 4 * pieces ? 65536 / pieces : 64;
}
template <bool is_fixed>
__global__ void spread(const int* __restrict__ reach, float* __restrict__ out) {
  auto value = static_cast<float>(threadIdx.x);
  for (int cell = 0; cell < reach[blockIdx.x]; ++cell) value = __sinf(value) + 0.5F;
  out[own_index()] = value;
}

template <bool is_fixed>
__global__ void long_recurrence(float* __restrict__ out) {
  auto first = static_cast<float>(threadIdx.x);
  float second = 1;
  for (unsigned round = 0; round < 4 + blockIdx.x % 2; ++round) {
#pragma unroll(is_fixed ? 32 : 8192)
    for (int step = 0; step < 8192; ++step) {
      first = first * 0.5F + second;
      second = second * 0.25F + 1;
    }
  }
  out[own_index()] = first;
}

template <bool is_fixed>
__global__ void column_sums(const float* __restrict__ in, float* __restrict__ out, int columns, int rows) {
  float sum = 0;
#pragma unroll(is_fixed ? 8 : 1)
  for (int row = 0; row < rows; ++row) sum += in[row * columns + own_index()];
  out[own_index()] = sum;
}

template <bool is_fixed>
__global__ void shade(float* __restrict__ out, float gloss) {
  float light = 0;
  for (int lamp = 1; lamp <= 16; ++lamp) {
    const float angle = 1e-7F * static_cast<float>(own_index()) + 0.01F * static_cast<float>(lamp);
    light += is_fixed ? __fdividef(__powf(__sinf(angle), gloss), angle) : powf(sinf(angle), gloss) / angle;
  }
  out[own_index()] = light;
}

template <class... Parameters, class... Arguments>
void run(const char* name, void (*kernel)(Parameters...), int blocks, Arguments... arguments) {
  nvtxRangePushA(name);
  for (int time = 0; time < 20; ++time) kernel<<<blocks, threads>>>(arguments...);
  cudaDeviceSynchronize();
  nvtxRangePop();
}

int main() {
  float* in = nullptr;
  float* out = nullptr;
  int* reach = nullptr;
  cudaMalloc(&in, sizeof(float) * 4 * count);
  cudaMalloc(&out, sizeof(float) * count);
  cudaMalloc(&reach, sizeof(int) * count);
  cudaMemset(in, 0, sizeof(float) * 4 * count);
  run("tone_map divergent-constant", tone_map<false>, count / 4 / threads, out, in);
  run("tone_map fixed", tone_map<true>, count / 4 / threads, out, in);
  run("splat retrying-atomic", splat<false>, count / threads, out);
  run("splat fixed", splat<true>, count / threads, out);
  reach_of_sources<<<128, threads>>>(reach, 1);
  run("spread load-imbalance", spread<false>, 128 * threads, reach, out);
  reach_of_sources<<<128, threads>>>(reach, 256);
  run("spread fixed", spread<true>, 128 * threads, reach, out);
  run("recurrence instruction-cache", long_recurrence<false>, 2048, out);
  run("recurrence fixed", long_recurrence<true>, 2048, out);
  run("column_sums few-loads-in-flight", column_sums<false>, 512, in, out, 512 * threads, 512);
  run("column_sums fixed", column_sums<true>, 512, in, out, 512 * threads, 512);
  run("shade precise-math", shade<false>, count / 4 / threads, out, 2.2F);
  run("shade fixed", shade<true>, count / 4 / threads, out, 2.2F);
  return cudaGetLastError() == cudaSuccess ? 0 : 1;
}
