// Forty faults of kinds that public bug reports and real projects have had. reported_*.cu have the kernels.
#include "pairs.cuh"

namespace {

__device__ unsigned long long sum_of_bits;

__global__ void make_inputs(float* in, unsigned* keys) {
  unsigned key = own_index() * 2654435761U;
  key = (key ^ key >> 15) * 2246822519U;
  keys[own_index()] = key ^= key >> 13;
  in[own_index()] = static_cast<float>(key >> 29);
}

__global__ void add_up_bits(const unsigned* out) {
  unsigned long long sum = 0;
  for (int at = own_index(); at < 4 * count; at += 1024 * threads) sum += out[at] * (at % 61 + 1ULL);
  atomicAdd(&sum_of_bits, sum);
}

}  // namespace

void measure(const Data& data, const std::string& range, const void* kernel, const Launch& launch, void** arguments) {
  cudaMemset(data.out, 0, sizeof(float) * 4 * count);
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(launch.shared_bytes));
  nvtxRangePushA(range.c_str());
  for (int time = 0; time < 12; ++time)
    cudaLaunchKernel(kernel, launch.grid, launch.block, arguments, launch.shared_bytes, nullptr);
  cudaDeviceSynchronize();
  nvtxRangePop();
  add_up_bits<<<1024, threads>>>(reinterpret_cast<const unsigned*>(data.out));
  unsigned long long sum = 0;
  cudaMemcpyFromSymbol(&sum, sum_of_bits, sizeof sum);
  std::printf("%s %016llx %s\n", range.c_str(), sum, cudaGetErrorName(cudaGetLastError()));
}

int main() {
  Data data;
  cudaMalloc(&data.in, sizeof(float) * 4 * count);
  cudaMalloc(&data.keys, sizeof(unsigned) * 4 * count);
  cudaMalloc(&data.out, sizeof(float) * 4 * count);
  make_inputs<<<4 * count / threads, threads>>>(data.in, data.keys);
  run_memory_pairs(data);
  run_sharing_pairs(data);
  run_arithmetic_pairs(data);
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
