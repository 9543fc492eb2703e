// graphs WAY: makes a CUDA graph in one of the ways that programs do, replays it, and prints the last of the numbers
// that its kernels add to.
#include <cooperative_groups.h>

#include <functional>
#include <map>
#include <string>

#include "numbers.cuh"

__constant__ int constant_amount;

__device__ void add_to_own(int* numbers, int amount) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size) atomicAdd(&numbers[i], amount);
}

extern "C" __global__ void add(int* numbers, int amount) { add_to_own(numbers, amount); }
extern "C" __global__ void add_twice(int* numbers, int amount) { add_to_own(numbers, 2 * amount); }
extern "C" __global__ void add_constant(int* numbers) { add_to_own(numbers, constant_amount); }

extern "C" __global__ void add_together(int* numbers, int amount) {
  cooperative_groups::this_grid().sync();
  add_to_own(numbers, amount);
}

extern "C" __global__ void add_cluster_size(int* numbers) {
#if __CUDA_ARCH__ >= 900
  add_to_own(numbers, static_cast<int>(cooperative_groups::this_cluster().num_blocks()));
#endif
}

template <unsigned microseconds>
__global__ void wait_and_add(int* numbers) {
  const auto now = [] {
    unsigned long long nanoseconds = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
  };
  for (const unsigned long long start = now(); now() < start + 1000ULL * microseconds;) __nanosleep(100);
  if (threadIdx.x == 0) ++numbers[size - 1];
}

namespace {

cudaStream_t stream = nullptr;
cudaGraphExec_t executable = nullptr;

cudaGraph_t capture(const std::function<void()>& work) {
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work();
  check(cudaStreamEndCapture(stream, &graph));
  return graph;
}

cudaGraph_t capture_adding(int amount) {
  return capture([=] {
    for (int time = 0; time < 2; ++time) add<<<blocks, threads, 0, stream>>>(numbers, amount);
  });
}

void replay(int times) {
  for (int time = 0; time < times; ++time) check(cudaGraphLaunch(executable, stream));
}

void instantiate_and_replay(cudaGraph_t graph, int times) {
  check(cudaGraphInstantiate(&executable, graph));
  check(cudaGraphDestroy(graph));
  replay(times);
}

void built_and_changed() {
  int amount = 1;
  void* arguments[] = {static_cast<void*>(&numbers), &amount};
  cudaKernelNodeParams kernel{reinterpret_cast<void*>(add), blocks, threads, 0, arguments};
  cudaMemsetParams clearing{numbers, 0, 0, sizeof(int), 1, 1};
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t clears = nullptr;
  cudaGraphNode_t adds = nullptr;
  check(cudaGraphCreate(&graph, 0));
  check(cudaGraphAddMemsetNode(&clears, graph, nullptr, 0, &clearing));
  check(cudaGraphAddKernelNode(&adds, graph, &clears, 1, &kernel));
  check(cudaGraphInstantiate(&executable, graph));
  replay(1);
  amount = 10;
  kernel.func = reinterpret_cast<void*>(add_twice);
  clearing.dst = &numbers[size - 1];
  clearing.value = 5000;
  check(cudaGraphExecMemsetNodeSetParams(executable, clears, &clearing));
  check(cudaGraphExecKernelNodeSetParams(executable, adds, &kernel));
  replay(1);
  // On a GPU that other processes keep busy, driver 580 often fails the next replay, with or without warpsight.
  check(cudaGraphNodeSetEnabled(executable, clears, 0));
  replay(2);
}

void updated() {
  instantiate_and_replay(capture_adding(1), 1);
  cudaGraphExecUpdateResultInfo outcome{};
  check(cudaGraphExecUpdate(executable, capture_adding(100), &outcome));
  replay(2);
}

void nested() {
  cudaGraph_t parent = nullptr;
  cudaGraphNode_t child = nullptr;
  check(cudaGraphCreate(&parent, 0));
  check(cudaGraphAddChildGraphNode(&child, parent, nullptr, 0, capture_adding(1)));
  instantiate_and_replay(parent, 3);
}

void with_attributes() {
  const cudaGraph_t graph = capture([] {
    cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {2, 1, 1};
    const cudaLaunchConfig_t configuration{blocks, threads, 0, stream, &cluster, 1};
    check(cudaLaunchKernelEx(&configuration, add_cluster_size, numbers));
    int amount = 10;
    void* arguments[] = {static_cast<void*>(&numbers), &amount};
    check(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(add_together), blocks, threads, arguments, 0, stream));
  });
  instantiate_and_replay(graph, 3);
}

void with_constants_set_outside() {
  instantiate_and_replay(capture([] { add_constant<<<blocks, threads, 0, stream>>>(numbers); }), 1);
  const int amount = 7;
  check(cudaMemcpyToSymbolAsync(constant_amount, &amount, sizeof amount, 0, cudaMemcpyHostToDevice, stream));
  replay(2);
}

void with_constants_set_inside() {
  const cudaGraph_t graph = capture([] {
    add<<<blocks, threads, 0, stream>>>(numbers, 1);
    check(cudaMemcpyToSymbolAsync(constant_amount, numbers, sizeof(int), 0, cudaMemcpyDeviceToDevice, stream));
    add_constant<<<blocks, threads, 0, stream>>>(numbers);
  });
  instantiate_and_replay(graph, 3);
}

void allocating() {
  const cudaGraph_t graph = capture([] {
    void* scratch = nullptr;
    check(cudaMallocAsync(&scratch, size, stream));
    add<<<blocks, threads, 0, stream>>>(numbers, 1);
    check(cudaFreeAsync(scratch, stream));
  });
  instantiate_and_replay(graph, 3);
}

// Long enough for most replays to be timed whole. Each kind of change comes while they are.
void steady() {
  const auto capture_steps = [] {
    return capture([] {
      check(cudaMemsetAsync(numbers, 0, 4 * sizeof(int), stream));
      wait_and_add<40><<<1, 32, 0, stream>>>(numbers);
      check(cudaMemcpyAsync(numbers + 4, numbers, 4 * sizeof(int), cudaMemcpyDeviceToDevice, stream));
      wait_and_add<120><<<1, 32, 0, stream>>>(numbers);
    });
  };
  const auto replay_and_wait = [] {
    for (int time = 0; time < 200; ++time) {
      replay(1);
      check(cudaStreamSynchronize(stream));
    }
  };
  instantiate_and_replay(capture_steps(), 0);
  check(cudaGraphUpload(executable, stream));
  replay_and_wait();
  cudaGraphExecUpdateResultInfo outcome{};
  check(cudaGraphExecUpdate(executable, capture_steps(), &outcome));
  replay_and_wait();
  check(cudaGraphExecDestroy(executable));
  built_and_changed();
  replay_and_wait();
  check(cudaGraphExecDestroy(executable));
  allocating();
  replay_and_wait();
  check(cudaGraphExecDestroy(executable));
  check(cudaMemset(&numbers[size - 1], 0, sizeof(int)));
  instantiate_and_replay(capture_steps(), 600);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::map<std::string, void (*)()> ways = {{"captured", [] { instantiate_and_replay(capture_adding(1), 40); }},
                                                  {"built", built_and_changed},
                                                  {"updated", updated},
                                                  {"nested", nested},
                                                  {"attributes", with_attributes},
                                                  {"constants_outside", with_constants_set_outside},
                                                  {"constants_inside", with_constants_set_inside},
                                                  {"allocating", allocating},
                                                  {"steady", steady}};
  allocate();
  check(cudaStreamCreate(&stream));
  ways.at(arguments[1])();
  check(cudaGraphExecDestroy(executable));
  print_last_number();
}
