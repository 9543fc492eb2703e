// Programs that need the GPU's last byte, after the agent has had reason to take some.
#include "program.h"

namespace scenario {
namespace {

constexpr size_t stack_bytes_of_all_threads = size_t{16 << 10} * 132 * 2048;
constexpr size_t page = size_t{64} << 10;

size_t free_bytes() {
  size_t free = 0;
  size_t total = 0;
  must(cuMemGetInfo(&free, &total));
  return free;
}

CUdeviceptr allocate(size_t bytes) {
  CUdeviceptr address = 0;
  must(cuMemAlloc(&address, bytes));
  return address;
}

// A way to use memory. `prepare` takes none, and gives the call that takes `bytes`.
struct Taker {
  size_t bytes;
  std::function<std::function<void()>(const Module&, Total&)> prepare;
};

template <class Call>
auto plainly(Call call) {
  return [call](const Module&, Total&) -> std::function<void()> { return call; };
}

template <unsigned earlier_replays>
std::function<void()> instantiating(const Module& module, Total& total) {
  CUstream stream = new_stream();
  CUgraph graph = nullptr;
  must(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  total.add(module["add"], 0, stream);
  must(cuStreamEndCapture(stream, &graph));
  const auto instantiate = [graph] {
    CUgraphExec executable = nullptr;
    must(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
  };
  CUgraphExec replayed = earlier_replays != 0 ? instantiate() : nullptr;
  for (unsigned left = earlier_replays; left != 0; --left) {
    must(cuGraphLaunch(replayed, stream));
    must(cuStreamSynchronize(stream));
  }
  return instantiate;
}

const std::map<std::string, Taker> takers = {
    {"allocation", {96 * mib, plainly([] { allocate(96 * mib); })}},
    {"large-allocation", {8192 * mib, plainly([] { allocate(8192 * mib); })}},
    {"allocation-in-stream", {96 * mib, plainly([] {
                                CUdeviceptr address = 0;
                                must(cuMemAllocAsync(&address, 96 * mib, nullptr));
                              })}},
    {"physical-memory", {96 * mib, plainly([] {
                           CUmemGenericAllocationHandle handle = 0;
                           const CUmemAllocationProp where{CU_MEM_ALLOCATION_TYPE_PINNED};
                           must(cuMemCreate(&handle, 96 * mib, &where, 0));
                         })}},
    {"module", {page, plainly([] { Module(3); })}},
    {"context", {400 * mib, plainly([] {
                   CUcontext context = new_context(0);
                   must(cuCtxPopCurrent(&context));
                 })}},
    {"limit", {stack_bytes_of_all_threads, plainly([] { must(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 16 << 10)); })}},
    {"lazy-load",
     {page, [](const Module&,
               Total& total) { return [&total, kernel = kernel_of_a_library("add")] { total.add(kernel, 0); }; }}},
    {"stack",
     {stack_bytes_of_all_threads,
      [](const Module& module, Total& total) {
        return [&total, kernel = module["add_with_stack"]] { total.add(kernel, 0); };
      }}},
    {"graph", {page, instantiating<0>}},
    {"graph-after-replays", {page, instantiating<100>}},
};

void run_kernels(const Module& module, Total& total, unsigned blocks) {
  for (unsigned launch = 0; launch < 10; ++launch) {
    for (const char* name : {"add", "add_again", "add_bias"}) total.add(module[name], 100, nullptr, blocks);
    must(cuCtxSynchronize());
  }
}

// Prints the free memory as it goes. Kernels are still running when it takes the last.
void fill(const Taker& taker) {
  use_primary_context();
  const Module module;
  Total total;
  const std::function<void()> take = taker.prepare(module, total);
  const CUdeviceptr most = allocate(free_bytes() - taker.bytes);
  run_kernels(module, total, 1);
  total.add(module["add"], 2000);
  std::printf("%zu\n", free_bytes());
  take();
  run_kernels(module, total, 1);
  std::printf("%zu\n", free_bytes());
  must(cuMemFree(most));
  run_kernels(module, total, 64);
  total.print();
}

// Between them they ask for all that is left, again and again, while each launch has a new shape.
void fill_from_threads() {
  constexpr unsigned thread_count = 4;
  CUcontext context = use_primary_context();
  const Module module;
  std::array<Total, thread_count> totals;
  allocate(free_bytes() - thread_count * mib);
  in_threads(thread_count, [&](unsigned thread) {
    must(cuCtxSetCurrent(context));
    CUstream stream = new_stream();
    for (unsigned round = 0; round < 30; ++round) {
      const CUdeviceptr memory = allocate(mib);
      totals.at(thread).add(module["add"], 100, stream, 1U << round % 12);
      must(cuMemFree(memory));
      totals.at(thread).add(module["add_again"], 100, stream, 1U << round % 12);
    }
    totals.at(thread).print(stream);
  });
}

}  // namespace

Scenarios scenarios_on_a_full_gpu() {
  return {{"fill", [](auto& given) { fill(takers.at(given.at(0))); }},
          {"fill-from-threads", [](auto&) { fill_from_threads(); }}};
}

}  // namespace scenario
