// Runs kernels with one fault, each beside its fix, in ranges named "CASE RULE" and "CASE fixed".
#pragma once

#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <string>

constexpr int count = 1 << 24;
constexpr int threads = 256;
constexpr unsigned all_lanes = ~0U;

__device__ inline int own_index() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }
__device__ inline int own_lane() { return static_cast<int>(threadIdx.x % 32); }
__device__ inline float sum_of_warp(float value) {
  for (int distance = 16; distance != 0; distance /= 2) value += __shfl_xor_sync(all_lanes, value, distance);
  return value;
}

// Each has 4 * count elements. The inputs are small whole numbers, so that most sums are the same in any order.
struct Data {
  float* in = nullptr;
  unsigned* keys = nullptr;
  float* out = nullptr;
};

struct Launch {
  dim3 grid;
  dim3 block = threads;
  size_t shared_bytes = 0;
};

// Clears the output before, and prints a sum of its bits after.
void measure(const Data& data, const std::string& range, const void* kernel, const Launch& launch, void** arguments);

template <class... Parameters>
struct Pair {
  std::string name;
  std::string rule;
  void (*slow)(Parameters...);
  void (*fixed)(Parameters...);

  void run(const Data& data, const Launch& before, const Launch& after, Parameters... arguments) const {
    void* pointers[] = {const_cast<void*>(static_cast<const void*>(&arguments))...};  // NOLINT(*-avoid-c-arrays)
    measure(data, name + " " + rule, reinterpret_cast<const void*>(slow), before, pointers);
    measure(data, name + " fixed", reinterpret_cast<const void*>(fixed), after, pointers);
  }
};
template <class... Parameters>
Pair(const char*, const char*, void (*)(Parameters...), void (*)(Parameters...)) -> Pair<Parameters...>;

#define PAIR(kernel, rule) (Pair{#kernel, rule, &kernel<false>, &kernel<true>})

void run_memory_pairs(const Data& data);
void run_sharing_pairs(const Data& data);
void run_arithmetic_pairs(const Data& data);
