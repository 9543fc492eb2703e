// Kernels whose threads work together: through shuffles, shared memory and barriers.
#include "suite.cuh"

constexpr unsigned whole_warp = 0xffffffff;
constexpr int block_size = 256;

__device__ float warp_sum(float value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(whole_warp, value, distance);
  return value;
}

extern "C" __global__ void reduction(const float* values, float* sums, int count) {
  __shared__ float partial[block_size];
  float sum = 0;
  for (unsigned i = blockIdx.x * block_size + threadIdx.x; i < count; i += gridDim.x * block_size) sum += values[i];
  partial[threadIdx.x] = sum;
  __syncthreads();
  for (unsigned half = blockDim.x / 2; half >= 32; half /= 2) {
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    __syncthreads();
  }
  if (threadIdx.x >= 32) return;
  sum = warp_sum(partial[threadIdx.x]);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

__device__ uint32_t warp_scan(uint32_t value) {
  for (int distance = 1; distance < 32; distance *= 2) {
    const uint32_t below = __shfl_up_sync(whole_warp, value, distance);
    if (threadIdx.x % 32 >= distance) value += below;
  }
  return value;
}

extern "C" __global__ void scan(const uint32_t* values, uint32_t* sums, uint32_t* block_totals) {
  __shared__ uint32_t warp_totals[32];
  const unsigned i = blockIdx.x * block_size + threadIdx.x;
  const unsigned warp = threadIdx.x / 32;
  uint32_t sum = warp_scan(values[i]);
  if (threadIdx.x % 32 == 31) warp_totals[warp] = sum;
  __syncthreads();
  if (warp == 0) warp_totals[threadIdx.x] = warp_scan(threadIdx.x < block_size / 32 ? warp_totals[threadIdx.x] : 0);
  __syncthreads();
  if (warp > 0) sum += warp_totals[warp - 1];
  sums[i] = sum;
  if (threadIdx.x == block_size - 1) block_totals[blockIdx.x] = sum;
}

extern "C" __global__ void histogram(const uint32_t* values, uint32_t* bins, int count) {
  __shared__ uint32_t own_bins[block_size];
  own_bins[threadIdx.x] = 0;
  __syncthreads();
  for (unsigned i = blockIdx.x * block_size + threadIdx.x; i < count; i += gridDim.x * block_size) {
    if (values[i] % 5 != 0) atomicAdd(&own_bins[values[i] >> 24], 1);
  }
  __syncthreads();
  if (own_bins[threadIdx.x] != 0) atomicAdd(&bins[threadIdx.x], own_bins[threadIdx.x]);
}

// A warp for each row.
extern "C" __global__ void softmax(const float* in, float* out, int columns) {
  const size_t row = (static_cast<size_t>(blockIdx.x) * block_size + threadIdx.x) / 32 * columns;
  const int lane = static_cast<int>(threadIdx.x % 32);
  float largest = -INFINITY;
  for (int column = lane; column < columns; column += 32) largest = fmaxf(largest, in[row + column]);
  for (int distance = 16; distance > 0; distance /= 2)
    largest = fmaxf(largest, __shfl_xor_sync(whole_warp, largest, distance));
  float sum = 0;
  for (int column = lane; column < columns; column += 32) sum += expf(in[row + column] - largest);
  sum = warp_sum(sum);
  for (int column = lane; column < columns; column += 32) out[row + column] = expf(in[row + column] - largest) / sum;
}

extern "C" __global__ void bitonic_sort(const uint32_t* in, uint32_t* out) {
  __shared__ uint32_t keys[2 * block_size];
  const unsigned own = threadIdx.x;
  keys[own] = in[blockIdx.x * blockDim.x + own];
  __syncthreads();
  for (unsigned run = 2; run <= blockDim.x; run *= 2) {
    for (unsigned distance = run / 2; distance > 0; distance /= 2) {
      const unsigned other = own ^ distance;
      if (other > own && (keys[own] > keys[other]) == ((own & run) == 0)) {
        const uint32_t key = keys[own];
        keys[own] = keys[other];
        keys[other] = key;
      }
      __syncthreads();
    }
  }
  out[blockIdx.x * blockDim.x + own] = keys[own];
}

namespace {

constexpr int elements = 1 << 24;
constexpr int strided_blocks = 2048;

const Case reduction_case("reduction", [] {
  const DeviceArray<float> values(random_floats(elements));
  const DeviceArray<float> sums(strided_blocks);
  measure([&] { reduction<<<strided_blocks, block_size>>>(values, sums, elements - 77); });
  return sums.checksum();
});

const Case scan_case("scan", [] {
  const DeviceArray<uint32_t> values(random_words(elements));
  const DeviceArray<uint32_t> sums(elements);
  const DeviceArray<uint32_t> totals(elements / block_size);
  measure([&] { scan<<<elements / block_size, block_size>>>(values, sums, totals); });
  return sums.checksum() ^ totals.checksum();
});

const Case histogram_case("histogram", [] {
  const DeviceArray<uint32_t> values(random_words(elements));
  const DeviceArray<uint32_t> bins(block_size);
  measure([&] { histogram<<<strided_blocks, block_size>>>(values, bins, elements - 3); });
  return bins.checksum();
});

const Case softmax_case("softmax", [] {
  constexpr size_t rows = 16384;
  constexpr int columns = 1000;
  const DeviceArray<float> in(random_floats(rows * columns));
  const DeviceArray<float> out(rows * columns);
  measure([&] { softmax<<<rows * 32 / block_size, block_size>>>(in, out, columns); });
  return out.checksum();
});

const Case bitonic_case("bitonic_sort", [] {
  const DeviceArray<uint32_t> in(random_words(elements / 4));
  const DeviceArray<uint32_t> out(elements / 4);
  measure([&] { bitonic_sort<<<elements / 8 / block_size, 2 * block_size>>>(in, out); });
  return out.checksum();
});

}  // namespace
