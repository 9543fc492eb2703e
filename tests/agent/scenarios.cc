// scenarios NAME [ARGUMENT...]
// Programs for the stand-in driver. Each prints its totals, which test_agent.py knows from arithmetic.
#include <sys/wait.h>

#include <chrono>
#include <latch>

#include "program.h"

namespace scenario {
namespace {

void steady() {
  use_primary_context();
  const Module module;
  CUfunction of_library = kernel_of_a_library("add");
  Total total;
  for (unsigned launch = 0; launch < 100; ++launch) {
    module.set_bias(launch);
    total.add(module["add_bias"], 50);
    total.add(of_library, 200, nullptr, 4);
    // The driver refuses it, and the program goes on.
    if (total.try_to_add(module["add_bias"], 50, nullptr, 0) != CUDA_ERROR_INVALID_VALUE) must(CUDA_ERROR_UNKNOWN);
  }
  total.print();
}

// For 5 s it keeps 30 ms of work or more in its queue.
void never_idle(const std::string& kernel) {
  use_primary_context();
  const Module module;
  Total total;
  // Enough for "meet" to end by itself.
  total.add(module["add_again"], 2);
  std::array<CUevent, 4> ends{};
  for (CUevent& end : ends) must(cuEventCreate(&end, CU_EVENT_DISABLE_TIMING));
  for (unsigned launch = 0; launch < 500; ++launch) {
    CUevent end = ends.at(launch % ends.size());
    if (launch >= ends.size()) must(cuEventSynchronize(end));
    total.add(module[kernel.c_str()], 10'000);
    must(cuEventRecord(end, nullptr));
  }
  total.print();
}

void many_threads() {
  CUcontext context = use_primary_context();
  const std::array kernels = {kernel_of_a_library("add"), Module()["add_again"]};
  in_threads(8, [&](unsigned thread) {
    must(cuCtxSetCurrent(context));
    Total total;
    for (unsigned round = 0; round < 10; ++round) {
      CUstream stream = new_stream(thread % 2 == 0 ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT);
      CUevent start = nullptr;
      must(cuEventCreate(&start, 0));
      must(cuEventRecord(start, nullptr));
      for (unsigned launch = 0; launch < 19; ++launch) total.add(kernels.at(launch % 2), 20, stream, 1 + thread % 3);
      must(cuEventDestroy(start));
      must(cuStreamSynchronize(stream));
      total.add(kernels[0], 20);
      must(cuStreamSynchronize(nullptr));
      must(cuStreamDestroy(stream));
    }
    total.print();
    total.free();
  });
}

// Its last launches are still running when each context goes.
void many_contexts() {
  must(cuInit(0));
  CUfunction kernel = kernel_of_a_library("add");
  in_threads(4, [&](unsigned thread) {
    for (unsigned round = 0; round < 5; ++round) {
      CUcontext context = new_context(static_cast<CUdevice>(thread % 2));
      Total total;
      for (unsigned launch = 0; launch < 40; ++launch) total.add(kernel, 20);
      const Module passing;
      for (unsigned launch = 0; launch < 4; ++launch) total.add(passing["add_bias"], 50);
      must(cuModuleUnload(passing.handle));
      total.print();
      total.add(Module()["add_again"], 2000);
      must(cuCtxDestroy(context));
    }
  });
}

void primary_contexts() {
  for (unsigned round = 0; round < 4; ++round) {
    use_primary_context();
    CUfunction kernel = Module()["add"];
    Total total;
    for (unsigned launch = 0; launch < 40; ++launch) total.add(kernel, 20);
    total.print();
    total.add(kernel, 20);
    if (round % 2 == 0) must(cuDevicePrimaryCtxReset(0));
    must(cuDevicePrimaryCtxRelease(0));
  }
}

// Each module gets the handles of one with other code under the same names.
void many_modules(unsigned thread_count, unsigned rounds) {
  CUcontext context = use_primary_context();
  in_threads(thread_count, [&](unsigned thread) {
    must(cuCtxSetCurrent(context));
    Total total;
    CUstream stream = new_stream();
    for (unsigned round = 0; round < rounds; ++round) {
      const Module module((thread + round) % 2 == 0 ? 1 : 3);
      for (unsigned launch = 0; launch < 3; ++launch) total.add(module["add_bias"], 20, stream);
      must(cuModuleUnload(module.handle));
    }
    total.print(stream);
  });
}

CUgraphExec capture(CUstream stream, CUgraph& graph, const std::function<void()>& launches) {
  CUgraphExec executable = nullptr;
  must(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  launches();
  must(cuStreamEndCapture(stream, &graph));
  must(cuGraphInstantiateWithFlags(&executable, graph, 0));
  return executable;
}

void graphs() {
  use_primary_context();
  const Module module;
  Total total;
  CUstream stream = new_stream(CU_STREAM_DEFAULT);
  for (unsigned round = 0; round < 2; ++round) {
    CUgraph graph = nullptr;
    CUgraphExec executable = capture(stream, graph, [&] {
      total.add(module["add"], 10, stream);
      total.add(module["add_again"], 100, stream);
    });
    const auto replay = [&] {
      for (unsigned launch = 0; launch < 20; ++launch) must(cuGraphLaunch(executable, stream));
    };
    replay();
    std::array<CUgraphNode, 2> nodes{};
    size_t count = nodes.size();
    must(cuGraphGetNodes(graph, nodes.data(), &count));
    CUDA_KERNEL_NODE_PARAMS changed{};
    must(cuGraphKernelNodeGetParams(nodes[0], &changed));
    changed.gridDimX = 2;
    must(cuGraphExecKernelNodeSetParams(executable, nodes[0], &changed));
    must(cuGraphNodeSetEnabled(executable, nodes[1], 0));
    replay();
    must(cuGraphExecDestroy(executable));
    must(cuGraphDestroy(graph));
  }
  total.print();
}

// Each thread makes a graph while the others replay theirs. Its second kernel does `more` in every third replay.
void many_replays(unsigned threads, unsigned more) {
  CUcontext context = use_primary_context();
  const Module module;
  std::vector<Total> totals(threads);
  std::vector<CUgraph> made(threads);
  for (unsigned index = 0; index < made.size(); ++index) {
    CUstream stream = new_stream();
    must(cuGraphExecDestroy(capture(stream, made.at(index), [&] {
      totals.at(index).add(module["add"], 20, stream);
      totals.at(index).add(module["add_again"], 60, stream);
    })));
  }
  in_threads(made.size(), [&](unsigned index) {
    must(cuCtxSetCurrent(context));
    CUstream stream = new_stream();
    CUgraphExec executable = nullptr;
    usleep(10'000 * index);
    must(cuGraphInstantiateWithFlags(&executable, made.at(index), 0));
    for (unsigned replay = 0; replay < 300; ++replay) {
      if (more != 0) totals.at(index).set_more(replay % 3 == 0 ? more : 0);
      must(cuGraphLaunch(executable, stream));
      must(cuStreamSynchronize(stream));
    }
    must(cuGraphExecDestroy(executable));
  });
  for (const Total& total : totals) total.print();
}

// While one thread captures, another launches new kernels and waits for them, which wakes the agent's own thread too.
void capture_beside_launches() {
  CUcontext context = use_primary_context();
  const Module module;
  std::array<Total, 2> totals;
  totals[0].add(module["add"], 10);
  CUstream captured = new_stream(CU_STREAM_DEFAULT);
  CUstream other = new_stream();
  CUgraph graph = nullptr;
  CUgraphExec executable = capture(captured, graph, [&] {
    totals[0].add(module["add"], 10, captured);
    in_threads(1, [&](unsigned) {
      CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
      must(cuCtxSetCurrent(context));
      must(cuThreadExchangeStreamCaptureMode(&mode));
      for (unsigned launch = 0; launch < 40; ++launch) {
        totals[1].add(module["add_bias"], 10, other);
        must(cuStreamSynchronize(other));
      }
    });
    totals[1].add(module["add_again"], 10, other);
    totals[0].add(module["add_again"], 10, captured);
  });
  must(cuGraphLaunch(executable, captured));
  totals[0].print();
  totals[1].print(other);
}

// Its first large allocation makes the sampler change its period.
void allocates_in_a_capture() {
  use_primary_context();
  const Module module;
  Total total;
  CUstream captured = new_stream();
  CUgraph graph = nullptr;
  total.add(module["add"], 10, captured);
  must(cuStreamSynchronize(captured));
  CUgraphExec executable = capture(captured, graph, [&] {
    CUdeviceptr scratch = 0;
    must(cuMemAllocAsync(&scratch, mib, captured));
    total.add(module["add"], 10, captured);
  });
  must(cuGraphLaunch(executable, captured));
  total.print(captured);
}

// One child starts the driver itself. The others inherit the agent, and end with its exit handler, or without.
void forks() {
  const auto in_child = [](const std::function<void()>& action) {
    std::fflush(stdout);
    int status = 1;
    if (const pid_t child = fork(); child != 0) {
      waitpid(child, &status, 0);
      return must(status == 0 ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN);
    }
    action();
    std::exit(0);
  };
  const auto work = [](const std::function<void()>& halfway) {
    use_primary_context();
    CUfunction kernel = Module()["add"];
    Total total;
    for (unsigned launch = 0; launch < 40; ++launch) {
      total.add(kernel, 20);
      if (launch == 20) halfway();
    }
    total.print();
  };
  in_child([&] { work([] {}); });
  work([&] {
    in_child([] {});
    in_child([] { _exit(cuCtxSynchronize() == CUDA_ERROR_NOT_INITIALIZED ? 0 : 1); });
  });
}

void exits_during_launches() {
  CUcontext context = use_primary_context();
  constexpr unsigned thread_count = 4;
  auto* under_way = new std::latch(thread_count);
  for (unsigned thread = 0; thread < thread_count; ++thread) {
    std::thread([context, under_way, image = cubin()] {
      must(cuCtxSetCurrent(context));
      Total total;
      CUstream stream = new_stream();
      for (unsigned round = 0;; ++round) {
        CUmodule module = nullptr;
        CUfunction kernel = nullptr;
        must(cuModuleLoadData(&module, image.data()));
        must(cuModuleGetFunction(&kernel, module, "add"));
        for (unsigned launch = 0; launch < 5; ++launch) total.add(kernel, 100, stream);
        if (round == 1) under_way->count_down();
      }
    }).detach();
  }
  under_way->wait();
  std::printf("leaving\n");
  std::exit(0);
}

void kernels_that_meet() {
  use_primary_context();
  const Module module;
  const std::array streams = {new_stream(), new_stream()};
  Total total;
  total.add(module["meet"], 1, streams[0]);
  total.add(module["meet"], 1, streams[1]);
  total.print(streams[0]);
}

void faulting_kernel() {
  use_primary_context();
  const Module module;
  Total total;
  total.add(module["add"], 10);
  total.more = 8;
  total.add(module["add_again"], 10);
  std::printf("%d\n", cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS ? 1 : 0);
  must(cuDevicePrimaryCtxRelease(0));
}

void retains(unsigned pairs) {
  CUcontext context = use_primary_context();
  CUfunction kernel = Module()["add"];
  Total total;
  for (unsigned launch = 0; launch < 50; ++launch) {
    total.add(kernel, 500);
    for (unsigned pair = 0; pair < pairs; ++pair) {
      must(cuDevicePrimaryCtxRetain(&context, 0));
      must(cuDevicePrimaryCtxRelease(0));
    }
  }
  must(cuDevicePrimaryCtxRelease(0));
}

// Nothing that the agent does as one context ends may wait for the kernel in the other.
void context_beside_a_waiting_kernel() {
  use_primary_context();
  const Module module;
  Total arrivals;
  const std::array streams = {new_stream(), new_stream()};
  arrivals.add(module["meet"], 1, streams[0]);
  in_threads(1, [](unsigned) {
    CUcontext other = new_context(1);
    CUfunction kernel = Module()["add"];
    Total total;
    for (unsigned launch = 0; launch < 5; ++launch) total.add(kernel, 100);
    must(cuCtxDestroy(other));
  });
  arrivals.add(module["meet"], 1, streams[1]);
  arrivals.print(streams[0]);
}

// For long enough that the agent's own thread does all that it can, while contexts come and go. Prints how far each
// thread's total is from what it added.
void for_seconds() {
  CUcontext primary = use_primary_context();
  CUfunction kernel = kernel_of_a_library("add");
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(3500);
  in_threads(3, [&](unsigned thread) {
    unsigned missing = 0;
    for (unsigned round = 0; std::chrono::steady_clock::now() < end; ++round) {
      CUcontext context = thread == 0 ? primary : new_context(static_cast<CUdevice>(thread % 2));
      must(cuCtxSetCurrent(context));
      Total total;
      for (unsigned launch = 0; launch < 8; ++launch) total.add(kernel, 5000, nullptr, 1U << round % 10);
      missing += 8 * 5000 - total.read();
      thread == 0 ? total.free() : must(cuCtxDestroy(context));
    }
    std::printf("%u\n", missing);
  });
}

// The green context alone holds the primary one for a while.
void green_context() {
#if CUDA_VERSION >= 12050
  CUcontext context = use_primary_context();
  CUgreenCtx green = nullptr;
  CUstream stream = nullptr;
  must(cuGreenCtxCreate(&green, nullptr, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  must(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
  const Module module;
  Total total;
  for (unsigned launch = 0; launch < 10; ++launch) {
    must(cuDevicePrimaryCtxRelease(0));
    total.add(module["add"], 100, stream);
    must(cuDevicePrimaryCtxRetain(&context, 0));
  }
  total.print(stream);
  must(cuStreamDestroy(stream));
  must(cuGreenCtxDestroy(green));
  total.add(module["add_again"], 100);
  must(cuDevicePrimaryCtxRelease(0));
#endif
}

// A little of everything, for calls to fail in.
void tour() {
  graphs();
  Total total;
  for (unsigned round = 0; round < 2; ++round) {
    const Module module;
    module.set_bias(1);
    for (unsigned launch = 0; launch < 3; ++launch) total.add(module["add_bias"], 10);
    must(cuModuleUnload(module.handle));
  }
  total.add(kernel_of_a_library("add"), 10);
  total.print();
  must(cuDevicePrimaryCtxRelease(0));
}

const Scenarios scenarios_of_harm = {
    {"steady", [](auto&) { steady(); }},
    {"many-threads", [](auto&) { many_threads(); }},
    {"many-contexts", [](auto&) { many_contexts(); }},
    {"primary-contexts", [](auto&) { primary_contexts(); }},
    {"many-modules", [](auto& given) { many_modules(std::stoi(given.at(0)), std::stoi(given.at(1))); }},
    {"graphs", [](auto&) { graphs(); }},
    {"many-replays", [](auto& given) { many_replays(std::stoi(given.at(0)), std::stoi(given.at(1))); }},
    {"capture-beside-launches", [](auto&) { capture_beside_launches(); }},
    {"allocates-in-a-capture", [](auto&) { allocates_in_a_capture(); }},
    {"forks", [](auto&) { forks(); }},
    {"exits-during-launches", [](auto&) { exits_during_launches(); }},
    {"kernels-that-meet", [](auto&) { kernels_that_meet(); }},
    {"faulting-kernel", [](auto&) { faulting_kernel(); }},
    {"retains", [](auto& given) { retains(std::stoi(given.at(0))); }},
    {"context-beside-a-waiting-kernel", [](auto&) { context_beside_a_waiting_kernel(); }},
    {"never-idle", [](auto& given) { never_idle(given.at(0)); }},
    {"for-seconds", [](auto&) { for_seconds(); }},
    {"green-context", [](auto&) { green_context(); }},
    {"tour", [](auto&) { tour(); }},
};

}  // namespace
}  // namespace scenario

int main(int count, char** arguments) {
  try {
    if (count < 2) throw std::runtime_error("usage: scenarios NAME [ARGUMENT...]");
    scenario::Scenarios all = scenario::scenarios_of_harm;
    all.merge(scenario::scenarios_on_a_full_gpu());
    all.merge(scenario::scenarios_of_counting());
    all.at(arguments[1])({arguments + 2, arguments + count});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
