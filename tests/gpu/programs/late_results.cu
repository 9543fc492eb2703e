// Kernels in which the compiler leaves out scoreboards, since it knows in what order results come. Prints checksums.
#include <cuda_fp16.h>

#include <cstdio>
#include <vector>

constexpr unsigned blocks = 64;
constexpr unsigned threads = 256;
constexpr unsigned size = 2 * blocks * threads;

extern "C" __global__ void adds_pairs_of_halves(const unsigned* keys, unsigned* sums) {
  const unsigned key = keys[blockIdx.x * threads + threadIdx.x];
  atomicAdd(reinterpret_cast<__half2*>(sums) + key % 1024, __floats2half2_rn(static_cast<float>(key % 2), 1));
}

// Sorts each block's keys, and takes their first places along.
extern "C" __global__ void sorts_in_shared_memory(const unsigned* keys, unsigned* places) {
  __shared__ unsigned key[2 * threads];
  __shared__ unsigned place[2 * threads];
  for (const unsigned at : {threadIdx.x, threadIdx.x + threads}) {
    key[at] = keys[2 * threads * blockIdx.x + at];
    place[at] = at;
  }
#pragma unroll
  for (unsigned run = 1; run <= threads; run *= 2) {
#pragma unroll
    for (unsigned gap = run; gap != 0; gap /= 2) {
      __syncthreads();
      const unsigned low = 2 * threadIdx.x - threadIdx.x % gap;
      const unsigned high = low + gap;
      if ((key[low] < key[high]) == ((threadIdx.x & run) == 0)) continue;
      const unsigned lower_key = key[low];
      key[low] = key[high];
      key[high] = lower_key;
      const unsigned lower_place = place[low];
      place[low] = place[high];
      place[high] = lower_place;
    }
  }
  __syncthreads();
  for (const unsigned at : {threadIdx.x, threadIdx.x + threads}) places[2 * threads * blockIdx.x + at] = place[at];
}

int main() {
  std::vector<unsigned> values(size);
  for (unsigned at = 0; at < size; ++at) values[at] = at * 2654435761U >> 12;
  unsigned* in = nullptr;
  unsigned* out = nullptr;
  cudaMalloc(&in, size * sizeof(unsigned));
  cudaMalloc(&out, size * sizeof(unsigned));
  cudaMemcpy(in, values.data(), size * sizeof(unsigned), cudaMemcpyHostToDevice);
  for (const auto kernel : {adds_pairs_of_halves, sorts_in_shared_memory}) {
    cudaMemset(out, 0, size * sizeof(unsigned));
    kernel<<<blocks, threads>>>(in, out);
    if (cudaMemcpy(values.data(), out, size * sizeof(unsigned), cudaMemcpyDeviceToHost) != cudaSuccess) return 1;
    unsigned checksum = 0;
    for (const unsigned value : values) checksum = checksum * 31 + value;
    std::printf("%08x\n", checksum);
  }
}
