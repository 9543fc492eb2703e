// What the suite's kernels share: device arrays with seeded contents, and a way to be run and timed.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <functional>
#include <random>
#include <vector>

void check(cudaError_t result);

template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(const std::vector<T>& contents) : size_(contents.size()) {
    check(cudaMalloc(&data_, size_ * sizeof(T)));
    check(cudaMemcpy(data_, contents.data(), size_ * sizeof(T), cudaMemcpyHostToDevice));
  }
  explicit DeviceArray(size_t size) : DeviceArray(std::vector<T>(size)) {}
  DeviceArray(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  operator T*() const { return data_; }

  uint64_t checksum() const {
    std::vector<uint32_t> words(size_ * sizeof(T) / sizeof(uint32_t));
    check(cudaMemcpy(words.data(), data_, size_ * sizeof(T), cudaMemcpyDeviceToHost));
    uint64_t sum = 0;
    for (const uint32_t word : words) sum = sum * 1099511628211ULL + word;
    return sum;
  }

 private:
  T* data_ = nullptr;
  size_t size_;
};

// `make` turns 32 random bits into an element.
template <class T, class Make>
std::vector<T> random_values(size_t count, Make make) {
  std::minstd_rand random(count);
  std::vector<T> values(count);
  for (T& value : values) value = make(static_cast<uint32_t>(random() ^ random() << 16));
  return values;
}

inline std::vector<float> random_floats(size_t count) {
  return random_values<float>(count, [](uint32_t bits) { return static_cast<float>(bits % 2001) / 1000 - 1; });
}

inline std::vector<uint32_t> random_words(size_t count) {
  return random_values<uint32_t>(count, [](uint32_t bits) { return bits; });
}

// Launches a kernel as often as the command line asks, and times each launch.
void measure(const std::function<void()>& launch);

// Registers a case under its kernel's name. `run` sets up, calls `measure`, and returns a checksum of the result.
struct Case {
  Case(const char* name, uint64_t (*run)());
};
