// many_launches COUNT: launches a kernel that does next to nothing, so that all its time is the cost of launching.
// Prints the launches that the GPU saw, their seconds, and the process's peak memory in kilobytes.
#include <sys/resource.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

__device__ unsigned long long launches_seen;

extern "C" __global__ void tick() { ++launches_seen; }

int main(int count, char** arguments) {
  const long long launches = count < 2 ? 1 : std::atoll(arguments[1]);
  // The first launch loads the module, and under warpsight waits for its twin.
  tick<<<1, 1>>>();
  cudaDeviceSynchronize();
  const auto start = std::chrono::steady_clock::now();
  for (long long launch = 1; launch < launches; ++launch) tick<<<1, 1>>>();
  unsigned long long seen = 0;
  if (cudaMemcpyFromSymbol(&seen, launches_seen, sizeof seen) != cudaSuccess) return 1;
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%llu %f %ld\n", seen, taken.count(), usage.ru_maxrss);
}
