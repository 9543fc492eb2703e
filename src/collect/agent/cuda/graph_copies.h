// The executables that run in place of the program's when a replay is timed whole.
//
// One executable cannot be timed in both ways. Once CUPTI has timed its kernels they go on writing their times, where
// other records then are; and CUPTI crashes on the whole of one that was not made for that.
#pragma once

#include "collect/agent/cuda/gpu_memory.h"
#include "collect/agent/cuda/graph.h"

namespace warpsight::agent {

class GraphCopies {
 public:
  // It is destroyed once it is dropped and no launch call holds it.
  using Copy = std::shared_ptr<CUgraphExec_st>;

  Copy find(const Graph& graph);
  // Null if the GPU is too full, or the driver refuses.
  Copy make(const Graph& graph, CUcontext context);
  // True if there was one.
  bool drop(const Graph& graph);
  void drop_all() { give_back(boundless_bytes); }
  // As those of Functions.
  uint64_t give_back(uint64_t wanted);
  uint64_t held_bytes(CUdevice device);

 private:
  struct Kept {
    CUcontext context;
    Copy copy;
    std::unique_ptr<Holding> holding;
  };

  std::mutex mutex_;
  std::map<const Graph*, Kept> copies_;
};

}  // namespace warpsight::agent
