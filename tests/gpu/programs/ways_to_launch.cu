// ways_to_launch WAY: launches a kernel that adds 1 to each of 1,000 numbers, in one of the ways that programs do,
// and prints the last of the numbers.
#include <cooperative_groups.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "numbers.cuh"

// Their header is not in every toolkit.
extern "C" cudaError_t cudaProfilerStart();  // NOLINT(readability-identifier-naming)
extern "C" cudaError_t cudaProfilerStop();   // NOLINT(readability-identifier-naming)

extern "C" __global__ void increment(int* numbers) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size) atomicAdd(&numbers[i], 1);
}

extern "C" __global__ void increment_together(int* numbers) {
  cooperative_groups::this_grid().sync();
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size) ++numbers[i];
}

extern "C" __global__ void increment_through_shared(int* numbers, int last_word) {
  extern __shared__ int staged[];
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  staged[last_word - threadIdx.x] = 1;
  __syncthreads();
  if (i < size) numbers[i] += staged[last_word - (threadIdx.x ^ 1)];
}

namespace {

void launch(int times, cudaStream_t stream = nullptr) {
  for (int time = 0; time < times; ++time) increment<<<blocks, threads, 0, stream>>>(numbers);
}

void from_threads() {
  std::vector<std::thread> workers(4);
  for (std::thread& worker : workers) worker = std::thread([] { launch(50, cudaStreamPerThread); });
  for (std::thread& worker : workers) worker.join();
}

void across_a_reset() {
  launch(2);
  check(cudaDeviceReset());
  allocate();
  launch(3);
}

void in_clusters() {
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {2, 1, 1};
  const cudaLaunchConfig_t configuration{blocks, threads, 0, nullptr, &cluster, 1};
  check(cudaLaunchKernelEx(&configuration, increment, numbers));
}

void cooperatively() {
  void* arguments[] = {static_cast<void*>(&numbers)};
  check(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(increment_together), blocks, threads, arguments));
}

void with_much_shared_memory() {
  constexpr int bytes = 60 * 1024;
  check(cudaFuncSetAttribute(increment_through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
  increment_through_shared<<<blocks, threads, bytes>>>(numbers, bytes / 4 - 1);
}

void in_two_shapes() {
  launch(3);
  for (int time = 0; time < 2; ++time) increment<<<2 * blocks, threads / 2>>>(numbers);
}

void after_a_refused_launch() {
  increment<<<blocks, 2048>>>(numbers);
  std::printf("%s\n", cudaGetLastError() == cudaSuccess ? "accepted" : "refused");
  launch(1);
}

void without_waiting() {
  launch(3);
  std::exit(7);
}

void and_die() {
  launch(3);
  check(cudaDeviceSynchronize());
  sleep(3);
  _exit(9);
}

void in_growing_grids() {
  for (int grid = blocks; grid < blocks + 20; ++grid)
    increment<<<grid, threads, 0, grid % 2 == 0 ? nullptr : cudaStreamPerThread>>>(numbers);
}

void in_ranges() {
  launch(1);
  const nvtxRangeId_t epoch = nvtxRangeStartW(L"\u00e9poque");
  for (int step = 0; step < 2; ++step) {
    nvtxRangePushA("step");
    launch(2);
    nvtxDomainHandle_t domain = nvtxDomainCreateA("a library");
    nvtxEventAttributes_t inner{NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    inner.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    inner.message.registered = nvtxDomainRegisterStringA(domain, "inner");
    nvtxDomainRangePushEx(domain, &inner);
    with_much_shared_memory();
    nvtxDomainRangePop(domain);
    nvtxRangePop();
  }
  nvtxRangeEnd(epoch);
  check(cudaProfilerStart());
  launch(7);
  check(cudaProfilerStop());
  launch(1);
}

void for_a_minute() {
  in_ranges();
  for (int tick = 0; tick < 600; ++tick, usleep(100'000)) launch(1);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::map<std::string, void (*)()> ways = {{"none", [] {}},
                                                  {"once", [] { launch(1); }},
                                                  {"often", [] { launch(2000); }},
                                                  {"threads", from_threads},
                                                  {"reset", across_a_reset},
                                                  {"cluster", in_clusters},
                                                  {"cooperative", cooperatively},
                                                  {"shared", with_much_shared_memory},
                                                  {"shapes", in_two_shapes},
                                                  {"refused", after_a_refused_launch},
                                                  {"exit", without_waiting},
                                                  {"die", and_die},
                                                  {"growing", in_growing_grids},
                                                  {"ranges", in_ranges},
                                                  {"minute", for_a_minute}};
  allocate();
  ways.at(arguments[1])();
  print_last_number();
}
