// How much of the GPU's memory is free, and how much of it the agent has taken. The driver does not say what a module
// or a sampler costs, so that is measured.
#pragma once

#include <algorithm>
#include <atomic>
#include <limits>

#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

inline constexpr uint64_t mib = uint64_t{1} << 20;
inline constexpr uint64_t boundless_bytes = std::numeric_limits<uint64_t>::max();
// For loading a module or a function, whose size is not known.
inline constexpr uint64_t bytes_for_code = 256 * mib;
// For a context, or a graph's own allocations.
inline constexpr uint64_t bytes_for_anything = 2048 * mib;
// Every thread that a GPU can hold gets a stack.
inline constexpr uint64_t most_resident_threads = 2048 * 192;

// On the current context's GPU. 0 if the driver will not say.
inline uint64_t free_gpu_bytes() {
  size_t free = 0;
  size_t total = 0;
  return Driver::get().memory_info(&free, &total) == CUDA_SUCCESS ? free : 0;
}

// What one part of the agent holds, and can give back.
class Holding {
 public:
  // Once what was taken can be found, and so given back.
  static void note_taking() { ++takings_so_far; }
  static uint64_t takings() { return takings_so_far; }

  // With its context current. Another process may allocate meanwhile, so no more than `most` is put down to `take`.
  void measure(uint64_t most, const auto& take) {
    const uint64_t before = free_gpu_bytes();
    take();
    const uint64_t after = free_gpu_bytes();
    CUdevice device = 0;
    Driver::get().context_device(&device);
    device_ = device;
    if (after < before) bytes_ += std::min(before - after, most);
  }
  void clear() { bytes_ = 0; }

  uint64_t bytes() const { return bytes_; }
  uint64_t bytes_on(CUdevice device) const { return device == device_ ? bytes() : 0; }

 private:
  static inline std::atomic<uint64_t> takings_so_far = 0;

  std::atomic<CUdevice> device_ = 0;
  std::atomic<uint64_t> bytes_ = 0;
};

}  // namespace warpsight::agent
