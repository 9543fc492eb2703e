// For the programs whose kernels add to each of 1,000 numbers.
#pragma once

#include <cstdio>
#include <cstdlib>

constexpr int size = 1000;
constexpr int blocks = 4;
constexpr int threads = 256;

inline int* numbers = nullptr;

inline void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(result));
  std::exit(1);
}

inline void allocate() {
  check(cudaMalloc(&numbers, size * sizeof(int)));
  check(cudaMemset(numbers, 0, size * sizeof(int)));
  check(cudaDeviceSynchronize());
}

inline void print_last_number() {
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  int last = 0;
  check(cudaMemcpy(&last, &numbers[size - 1], sizeof last, cudaMemcpyDeviceToHost));
  std::printf("%d\n", last);
}
