#include "collect/agent/cuda/shadow_graph.h"

namespace warpsight::agent {
namespace {

struct Contents {
  std::vector<std::pair<CUgraphNode, CUDA_KERNEL_NODE_PARAMS>> kernels;
  bool copies = false;
};

void read_graph(CUgraph graph, const std::set<CUgraphNode>& disabled, Contents& contents) {
  const Driver& driver = Driver::get();
  size_t count = 0;
  check(driver.graph_nodes(graph, nullptr, &count), "read it");
  std::vector<CUgraphNode> nodes(count);
  if (count != 0) check(driver.graph_nodes(graph, nodes.data(), &count), "read it");
  for (CUgraphNode node : nodes) {
    CUgraphNodeType type{};
    check(driver.node_type(node, &type), "read it");
    if (disabled.contains(node)) continue;
    contents.copies |= type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL)
      check(driver.kernel_node(node, &contents.kernels.emplace_back(node, CUDA_KERNEL_NODE_PARAMS()).second),
            "read its kernels");
    if (type != CU_GRAPH_NODE_TYPE_GRAPH) continue;
    CUgraph child = nullptr;
    check(driver.child_graph(node, &child), "read its child graph");
    read_graph(child, disabled, contents);
  }
}

CUgraphNode same_node_in(CUgraph clone, CUgraphNode node) {
  CUgraphNode found = nullptr;
  check(Driver::get().node_in_clone(&found, node, clone), "follow a change to one of its nodes");
  return found;
}

}  // namespace

ShadowGraph::Graph ShadowGraph::clone(CUgraph graph) {
  CUgraph copy = nullptr;
  check(Driver::get().clone_graph(&copy, graph),
        "copy it, as with nodes that allocate, are conditional or are updated from the GPU");
  return Graph(copy);
}

ShadowGraph::ShadowGraph(CUgraph graph, CUgraphExec executable) : graph_(clone(graph)) {
  check(Driver::get().executable_flags(executable, &flags_), "read its flags");
  if ((flags_ & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) throw std::runtime_error("the GPU may launch it");
  flags_ &= ~cuuint64_t{CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD};
}

// Beside each cuGraphExecXNodeSetY(executable, node, value) the driver has a cuGraphXNodeSetY(node, value).
void ShadowGraph::repeat_change(const std::string& call, CUgraphNode node, const void* value) {
  const size_t stem = std::string_view("cuGraphExec").size();
  void* found = dlsym(Driver::get().library, ("cuGraph" + call.substr(stem)).c_str());
  if (found == nullptr) throw std::runtime_error("cannot follow " + call);
  check(reinterpret_cast<CUresult (*)(CUgraphNode, const void*)>(found)(same_node_in(graph_.get(), node), value),
        "follow " + call);
}

void ShadowGraph::set_enabled(CUgraphNode node, bool enabled) {
  CUgraphNode own = same_node_in(graph_.get(), node);
  disabled_.erase(own);
  if (!enabled) disabled_.insert(own);
}

std::vector<CUDA_KERNEL_NODE_PARAMS> kernels_in(CUgraph graph, const std::set<CUgraphNode>& disabled) {
  Contents contents;
  read_graph(graph, disabled, contents);
  std::vector<CUDA_KERNEL_NODE_PARAMS> kernels(contents.kernels.size());
  for (size_t index = 0; index < kernels.size(); ++index) kernels[index] = contents.kernels[index].second;
  return kernels;
}

CUgraphExec ShadowGraph::instantiate(const Swap& swap) const {
  const Driver& driver = Driver::get();
  const Graph copy = clone(graph_.get());
  std::set<CUgraphNode> disabled;
  for (CUgraphNode node : disabled_) disabled.insert(same_node_in(copy.get(), node));
  Contents contents;
  read_graph(copy.get(), disabled, contents);
  for (auto& [node, kernel] : contents.kernels) {
    kernel.func = swap(kernel, contents.copies);
    kernel.kern = nullptr;
    if (kernel.func != nullptr) check(driver.set_kernel_node(node, &kernel), "put a twin in it");
  }
  CUgraphExec executable = nullptr;
  check(driver.instantiate_graph(&executable, copy.get(), flags_), "instantiate it with twins");
  for (CUgraphNode node : disabled) {
    const CUresult result = driver.enable_node(executable, node, 0);
    if (result != CUDA_SUCCESS) driver.destroy_executable(executable);
    check(result, "disable the same nodes");
  }
  return executable;
}

}  // namespace warpsight::agent
