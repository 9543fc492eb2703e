// many_launches COUNT [THREADS]: launches a kernel that does next to nothing, so that all its time is the cost of
// launching. Prints the launches that the GPU saw, their seconds, and the process's peak memory in kilobytes.
#include <sys/resource.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

__device__ unsigned long long launches_seen;

extern "C" __global__ void tick() { atomicAdd(&launches_seen, 1); }

int main(int count, char** arguments) {
  const long long launches = count < 2 ? 1 : std::atoll(arguments[1]);
  std::vector<std::thread> threads(count < 3 ? 1 : std::atoi(arguments[2]));
  const auto stride = static_cast<long long>(threads.size());
  // The first launch loads the module, and under warpsight waits for its twin.
  tick<<<1, 1>>>();
  cudaDeviceSynchronize();
  const auto start = std::chrono::steady_clock::now();
  for (long long first = 1; first <= stride; ++first) {
    threads[first - 1] = std::thread([=] {
      cudaStream_t stream = nullptr;
      cudaStreamCreate(&stream);
      for (long long launch = first; launch < launches; launch += stride) tick<<<1, 1, 0, stream>>>();
    });
  }
  for (std::thread& thread : threads) thread.join();
  unsigned long long seen = 0;
  if (cudaMemcpyFromSymbol(&seen, launches_seen, sizeof seen) != cudaSuccess) return 1;
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%llu %f %ld\n", seen, taken.count(), usage.ru_maxrss);
}
