// A copy of what one of the program's executable graphs does, from which the same with twins in it can be made.
//
// An executable graph cannot be read, and the graph that it was made from may be changed or destroyed at once.
// So that is cloned as it is instantiated, and each later change to the executable is made to the clone too.
#pragma once

#include <functional>
#include <memory>
#include <set>

#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

// Each kernel that a launch of the graph runs, but for those in conditional nodes.
std::vector<CUDA_KERNEL_NODE_PARAMS> kernels_in(CUgraph graph, const std::set<CUgraphNode>& disabled = {});

// Each method throws if it cannot do its job, and the shadow is then of no more use.
class ShadowGraph {
 public:
  // Returns what to put in the node, or null to leave it. `after_copies` if the graph also copies or sets memory.
  using Swap = std::function<CUfunction(const CUDA_KERNEL_NODE_PARAMS& node, bool after_copies)>;

  ShadowGraph(CUgraph graph, CUgraphExec executable);

  // Nodes are the program's own. `call` is the name of the driver's function that changed the executable.
  void repeat_change(const std::string& call, CUgraphNode node, const void* value);
  void set_enabled(CUgraphNode node, bool enabled);
  bool has_disabled_nodes() const { return !disabled_.empty(); }

  // Each kernel that a replay runs.
  std::vector<CUDA_KERNEL_NODE_PARAMS> kernels() const { return kernels_in(graph_.get(), disabled_); }
  CUgraphExec instantiate(const Swap& swap) const;

 private:
  struct Destroy {
    void operator()(CUgraph graph) const { Driver::get().destroy_graph(graph); }
  };
  using Graph = std::unique_ptr<CUgraph_st, Destroy>;

  static Graph clone(CUgraph graph);

  Graph graph_;
  cuuint64_t flags_ = 0;
  std::set<CUgraphNode> disabled_;
};

}  // namespace warpsight::agent
