// suite LAUNCHES [KERNEL...]   runs the kernels, or all of them; "suite list" names them.
// Prints a line for each: its name, a checksum of its result, then each launch's time in microseconds.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#include "suite.cuh"

// Keeps the GPU busy while the next launch is queued, so that the events around it time the GPU and not the host.
extern "C" __global__ void hold_stream() {
  constexpr long long cycles = 400'000;
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

namespace {

int launches = 0;
std::vector<float> milliseconds;

std::map<std::string, uint64_t (*)()>& cases() {
  static std::map<std::string, uint64_t (*)()> all;
  return all;
}

}  // namespace

Case::Case(const char* name, uint64_t (*run)()) { cases()[name] = run; }

void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "suite: %s\n", cudaGetErrorString(result));
  std::exit(1);
}

void measure(const std::function<void()>& launch) {
  cudaEvent_t start = nullptr;
  cudaEvent_t end = nullptr;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&end));
  milliseconds.assign(launches, 0);
  for (float& time : milliseconds) {
    hold_stream<<<1, 1>>>();
    check(cudaEventRecord(start));
    launch();
    check(cudaGetLastError());
    check(cudaEventRecord(end));
    check(cudaEventSynchronize(end));
    check(cudaEventElapsedTime(&time, start, end));
  }
}

int main(int count, char** arguments) {
  launches = count < 2 ? 5 : std::atoi(arguments[1]);
  std::vector<std::string> names(arguments + std::min(count, 2), arguments + count);
  for (const auto& [name, run] : cases()) {
    if (count <= 2) names.push_back(name);
  }
  for (const std::string& name : names) {
    if (launches == 0) {
      std::printf("%s\n", name.c_str());
      continue;
    }
    std::printf("%s %016llx", name.c_str(), static_cast<unsigned long long>(cases().at(name)()));
    for (const float time : milliseconds) std::printf(" %.2f", time * 1000);
    std::printf("\n");
    std::fflush(stdout);
  }
}
