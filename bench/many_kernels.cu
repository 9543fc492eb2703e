// A thousand small kernels, three times each, and then one that has most of the time. Prints the seconds of its work.
#include <array>
#include <chrono>
#include <cstdio>
#include <utility>

constexpr int threads = 256;

template <int step>
__global__ void advance(float* cells) {
  cells[blockIdx.x * threads + threadIdx.x] += step;
}

extern "C" __global__ void sum_rows(const float* __restrict__ rows, float* __restrict__ sums, int width) {
  const size_t row = blockIdx.x * threads + threadIdx.x;
  float sum = 0;
  for (int column = 0; column < width; ++column) sum += rows[row * width + column];
  sums[row] = sum;
}

template <int... steps>
void advance_by_each(float* cells, std::integer_sequence<int, steps...> /*all*/) {
  const std::array<void (*)(float*), sizeof...(steps)> kernels{&advance<steps>...};
  for (const auto kernel : kernels) kernel<<<64, threads>>>(cells);
}

int main() {
  constexpr size_t rows = 1 << 19;
  float* memory = nullptr;
  cudaMalloc(&memory, sizeof(float) * rows * 257);
  const auto start = std::chrono::steady_clock::now();
  for (int round = 0; round < 3; ++round) advance_by_each(memory, std::make_integer_sequence<int, 1000>());
  for (int round = 0; round < 20; ++round) sum_rows<<<rows / threads, threads>>>(memory + rows, memory, 256);
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  std::printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}
