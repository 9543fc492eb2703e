// demanding WAY: asks as much of the GPU and its driver as servers do, and prints what it got.
#include <cuda.h>
#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

constexpr unsigned blocks = 256;
constexpr unsigned threads = 256;
constexpr size_t mib = size_t{1} << 20;

// The atomic's result is an address, so that only a twin in its place can count it.
template <int amount>
__global__ void add_by_ticket(unsigned* numbers) {
  atomicAdd(&numbers[1 + atomicAdd(numbers, 1) % 1000], amount);
}

template <int amount>
__global__ void add(unsigned* numbers) {
  atomicAdd(&numbers[1 + threadIdx.x], amount);
}

namespace {

template <class Result>
void check(Result result) {
  if (result == 0) return;
  std::fprintf(stderr, "error %d\n", static_cast<int>(result));
  std::exit(1);
}

unsigned* new_numbers() {
  unsigned* numbers = nullptr;
  check(cudaMalloc(&numbers, mib));
  check(cudaMemset(numbers, 0, mib));
  check(cudaDeviceSynchronize());
  return numbers;
}

template <int kinds>
void launch_kinds(unsigned* numbers, cudaStream_t stream = nullptr) {
  for (int time = 0; time < 4; ++time) {
    add<kinds><<<blocks, threads, 0, stream>>>(numbers);
    add_by_ticket<kinds><<<blocks, threads, 0, stream>>>(numbers);
    check(cudaStreamSynchronize(stream));
  }
  if constexpr (kinds > 1) launch_kinds<kinds - 1>(numbers, stream);
}

void print_sum(const unsigned* numbers) {
  std::vector<unsigned> values(1001);
  check(cudaMemcpy(values.data(), numbers, values.size() * sizeof(unsigned), cudaMemcpyDeviceToHost));
  unsigned sum = 0;
  for (const unsigned value : values) sum += value;
  std::printf("%u\n", sum);
}

size_t free_bytes() {
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  return free;
}

// The last pages go to the driver's own tables: up to 6 MiB on an H100, as the addresses fall.
void fill() {
  unsigned* numbers = new_numbers();
  void* memory = nullptr;
  check(cudaMalloc(&memory, free_bytes() - 32 * mib));
  launch_kinds<20>(numbers);
  check(cudaMalloc(&memory, 24 * mib));
  check(cudaFree(memory));
  launch_kinds<20>(numbers);
  check(cudaMalloc(&memory, free_bytes() - 8 * mib));
  launch_kinds<20>(numbers);
  print_sum(numbers);
}

void print_free_memory() {
  std::printf("%zu\n", free_bytes() / mib);
  unsigned* numbers = new_numbers();
  std::printf("%zu\n", free_bytes() / mib);
  launch_kinds<20>(numbers);
  std::printf("%zu\n", free_bytes() / mib);
}

void from_eight_threads() {
  unsigned* numbers = new_numbers();
  std::vector<std::thread> workers(8);
  for (std::thread& worker : workers) {
    worker = std::thread([numbers] {
      for (int round = 0; round < 10; ++round) {
        cudaStream_t stream = nullptr;
        check(cudaStreamCreate(&stream));
        launch_kinds<3>(numbers, stream);
        check(cudaStreamDestroy(stream));
      }
    });
  }
  for (std::thread& worker : workers) worker.join();
  print_sum(numbers);
}

void churn_contexts() {
  for (int round = 0; round < 4; ++round) {
    unsigned* numbers = new_numbers();
    launch_kinds<2>(numbers);
    print_sum(numbers);
    check(cudaDeviceReset());
  }
}

// Prints the milliseconds that those calls took.
void retain_and_release() {
  unsigned* numbers = new_numbers();
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto retain = reinterpret_cast<CUresult (*)(CUcontext*, CUdevice)>(dlsym(driver, "cuDevicePrimaryCtxRetain"));
  const auto release = reinterpret_cast<CUresult (*)(CUdevice)>(dlsym(driver, "cuDevicePrimaryCtxRelease_v2"));
  std::chrono::steady_clock::duration spent{};
  for (int round = 0; round < 200; ++round) {
    add<1><<<64 * blocks, threads>>>(numbers);
    const auto start = std::chrono::steady_clock::now();
    CUcontext context = nullptr;
    check(retain(&context, 0));
    check(release(0));
    spent += std::chrono::steady_clock::now() - start;
  }
  check(cudaDeviceSynchronize());
  std::printf("%f\n", std::chrono::duration<double, std::milli>(spent).count());
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::map<std::string, void (*)()> ways = {{"fill", fill},
                                                  {"free-memory", print_free_memory},
                                                  {"threads", from_eight_threads},
                                                  {"contexts", churn_contexts},
                                                  {"retain", retain_and_release}};
  ways.at(arguments[1])();
}
