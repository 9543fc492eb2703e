// Graphs of kernels, in a chain.
#include "activity.h"
#include "calls.h"
#include "kernels.h"

namespace stand_in {
namespace {

struct Executable : Object {
  using Handle = CUgraphExec;
  std::vector<Node> nodes;
  unsigned long long flags = 0;
  std::shared_ptr<Work> last_replay;
  bool can_be_timed_whole = times_whole_graphs();

  Node& copy_of(CUgraphNode node) {
    const auto found = std::ranges::find(nodes, static_cast<const void*>(node), &Node::original);
    if (found == nodes.end()) throw Failure{CUDA_ERROR_INVALID_VALUE};
    return *found;
  }
};

Launch launch_of(const CUDA_KERNEL_NODE_PARAMS& node) {
  return {machine().use<Function>(node.func),
          {node.gridDimX, node.gridDimY, node.gridDimZ},
          {node.blockDimX, node.blockDimY, node.blockDimZ},
          node.sharedMemBytes,
          read_arguments(node.kernelParams, node.extra)};
}

}  // namespace

void add_node(Graph& graph, const Launch& launch, const void* original) {
  Node& node = *graph.nodes.emplace_back(machine().create<Node>(nullptr));
  node.launch = launch;
  node.original = original;
  node.argument_pointers = {&node.launch.arguments.totals, &node.launch.arguments.more, &node.launch.arguments.work};
}

}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h has its own style.
CUresult cuGraphClone(CUgraph* handle, CUgraph original) {
  STAND_IN_CALL(cuGraphClone, handle, original) {
    const std::shared_ptr<Graph> from = machine().use<Graph>(original);
    const std::shared_ptr<Graph> clone = machine().create<Graph>(nullptr);
    for (const std::shared_ptr<Node>& node : from->nodes) add_node(*clone, node->launch, node->handle);
    *handle = handle_of(clone);
  };
}

CUresult cuGraphDestroy(CUgraph handle) {
  STAND_IN_CALL(cuGraphDestroy, handle) {
    const std::shared_ptr<Graph> graph = machine().use<Graph>(handle);
    for (const std::shared_ptr<Node>& node : graph->nodes) machine().destroy(*node);
    machine().destroy(*graph);
  };
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* handles, size_t* count) {
  STAND_IN_CALL(cuGraphGetNodes, graph, handles, count) {
    const std::vector<std::shared_ptr<Node>>& nodes = machine().use<Graph>(graph)->nodes;
    *count = handles == nullptr ? nodes.size() : std::min(*count, nodes.size());
    for (size_t index = 0; handles != nullptr && index < *count; ++index) handles[index] = handle_of(nodes[index]);
  };
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  STAND_IN_CALL(cuGraphNodeGetType, node, type) {
    machine().use<Node>(node);
    *type = CU_GRAPH_NODE_TYPE_KERNEL;
  };
}

CUresult cuGraphNodeFindInClone(CUgraphNode* found, CUgraphNode original, CUgraph clone) {
  STAND_IN_CALL(cuGraphNodeFindInClone, found, original, clone) {
    const std::vector<std::shared_ptr<Node>>& nodes = machine().use<Graph>(clone)->nodes;
    const auto node = std::ranges::find(nodes, static_cast<const void*>(original), &Node::original);
    if (node == nodes.end()) throw Failure{CUDA_ERROR_INVALID_VALUE};
    *found = handle_of(*node);
  };
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS* parameters) {
  STAND_IN_CALL(cuGraphKernelNodeGetParams, handle, parameters) {
    Node& node = *machine().use<Node>(handle);
    const auto& [function, grid, block, shared_bytes, arguments] = node.launch;
    *parameters = {handle_of(function), grid[0], grid[1], grid[2], block[0], block[1], block[2], shared_bytes};
    parameters->kernelParams = node.argument_pointers.data();
  };
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* parameters) {
  STAND_IN_CALL(cuGraphKernelNodeSetParams, node, parameters) {
    machine().use<Node>(node)->launch = launch_of(*parameters);
  };
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph, unsigned long long flags) {
  STAND_IN_CALL(cuGraphInstantiateWithFlags, handle, graph, flags) {
    const std::shared_ptr<Graph> from = machine().use<Graph>(graph);
    const auto executable = machine().create<Executable>(&machine().current_context(), page_bytes);
    for (const std::shared_ptr<Node>& node : from->nodes) executable->nodes.emplace_back(*node).original = node->handle;
    executable->flags = flags;
    *handle = handle_of(executable);
  };
}

CUresult cuGraphExecGetFlags(CUgraphExec executable, cuuint64_t* flags) {
  STAND_IN_CALL(cuGraphExecGetFlags, executable, flags) { *flags = machine().use<Executable>(executable)->flags; };
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  STAND_IN_CALL(cuGraphExecDestroy, executable) { machine().destroy(*machine().use<Executable>(executable)); };
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* parameters) {
  STAND_IN_CALL(cuGraphExecKernelNodeSetParams, executable, node, parameters) {
    machine().use<Executable>(executable)->copy_of(node).launch = launch_of(*parameters);
  };
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned is_enabled) {
  STAND_IN_CALL(cuGraphNodeSetEnabled, executable, node, is_enabled) {
    machine().use<Executable>(executable)->copy_of(node).is_enabled = is_enabled != 0;
  };
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream given_stream) {
  STAND_IN_CALL(cuGraphLaunch, handle, given_stream) {
    const std::shared_ptr<Executable> executable = machine().use<Executable>(call.hGraph);
    const std::shared_ptr<Stream> stream = machine().stream(given_stream);
    machine().submit(*stream, {.after = {executable->last_replay}});
    for (const Node& node : executable->nodes) {
      if (node.is_enabled) run(node.launch, *stream);
    }
    executable->last_replay = stream->last;
    executable->can_be_timed_whole &= times_whole_graphs();
    if (!times_whole_graphs()) return;
    if (!executable->can_be_timed_whole) report_misuse("a graph was timed whole that was made or launched otherwise");
    record_as_whole_graph();
  };
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
