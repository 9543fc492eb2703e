// Faults of whole programs in CUDA C++: with_cuda CASE faulty|fixed ...
#include <fcntl.h>
#include <sys/file.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>

using Step = std::function<void(int)>;

__global__ void filter(float* samples, int taps) {
  float value = samples[blockIdx.x * blockDim.x + threadIdx.x];
  for (int tap = 0; tap < taps; ++tap) value = value * 0.99F + 0.01F;
  samples[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

__global__ void relax(const float* __restrict__ from, float* __restrict__ to) {
  const unsigned at = 1 + blockIdx.x * blockDim.x + threadIdx.x;
  to[at] = 0.5F * (from[at - 1] + from[at + 1]);
}

float* device_floats(size_t count) {
  float* all = nullptr;
  cudaMalloc(&all, count * sizeof(float));
  cudaMemset(all, 0, count * sizeof(float));
  return all;
}

Step streamed_frames(bool fixed) {
  constexpr int count = 1 << 23;
  float* host = nullptr;
  cudaMallocHost(&host, count * sizeof(float));
  float* frames = device_floats(2 * count);
  cudaStream_t even = nullptr;
  cudaStream_t odd = nullptr;
  cudaStreamCreate(&even);
  cudaStreamCreate(&odd);
  return [=](int number) {
    cudaStream_t stream = fixed && number % 2 != 0 ? odd : even;
    float* frame = frames + number % 2 * count;
    cudaMemcpyAsync(frame, host, count * 4, cudaMemcpyDefault, stream);  // HERE streamed_frames unoverlapped-copy
    filter<<<count / 256, 256, 0, stream>>>(frame, 2000);
  };
}

Step small_sweeps(bool fixed) {
  constexpr int count = 1 << 12;
  float* rod = device_floats(count + 2);
  float* next = device_floats(count + 2);
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  Step sweeps = [=](int /*number*/) {
    for (int sweep = 0; sweep < 400; ++sweep) {
      const bool is_odd = sweep % 2 != 0;
      relax<<<count / 256, 256, 0, stream>>>(is_odd ? next : rod,
                                             is_odd ? rod : next);  // HERE small_sweeps launch-bound
    }
  };
  if (!fixed) return sweeps;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t ready = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  sweeps(0);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&ready, graph);
  return [=](int /*number*/) { cudaGraphLaunch(ready, stream); };
}

int main(int argc, char** argv) {
  constexpr int warm_up = 3;
  constexpr int steps = 40;
  if (const char* turns = std::getenv("TURNS")) flock(open(turns, O_CREAT | O_RDWR, 0600), LOCK_EX);
  for (int variant = 2; variant < argc; ++variant) {
    const auto make = argv[1] == std::string("small_sweeps") ? small_sweeps : streamed_frames;
    const Step step = make(argv[variant] == std::string("fixed"));
    for (int number = 0; number < warm_up; ++number) step(number);
    cudaDeviceSynchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int number = warm_up; number < warm_up + steps; ++number) step(number);
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    std::printf("%s %.0f\n", argv[variant], time.count() / steps);
  }
}
