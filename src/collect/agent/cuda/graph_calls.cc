#include "collect/agent/cuda/graph_calls.h"

namespace warpsight::agent {
namespace {

// Its replays are sampled for stalls only until they are steady, since timing each kernel slows them.
constexpr size_t kernels_of_a_large_graph = 64;

// From a launch's entry to its exit.
thread_local Graph* replaying = nullptr;
thread_local GraphCopies::Copy replayed_copy;

// The first arguments, which all calls of a kind have in common.
struct Instantiation {
  CUgraphExec* executable;
  CUgraph graph;
};
struct Update {
  CUgraphExec executable;
  CUgraph graph;
};
struct NodeChange {
  CUgraphExec executable;
  CUgraphNode node;
  const void* value;
};

bool concerns_executables(std::string_view name) {
  return (name.starts_with("cuGraphExec") && !name.starts_with("cuGraphExecGet")) ||
         name.starts_with("cuGraphInstantiate") || name.starts_with("cuGraphLaunch") ||
         name.starts_with("cuGraphUpload") || name.starts_with("cuGraphNodeSetEnabled") ||
         name.starts_with("cuStreamEndCapture") || name.starts_with("cuStreamBeginCapture");
}

}  // namespace

CUstream stream_of_replay(const std::string& name, const CUpti_CallbackData& call) {
  CUstream given = arguments_as<cuGraphLaunch_params>(call.functionParams).hStream;
  return given == nullptr && name.ends_with("_ptsz") ? CU_STREAM_PER_THREAD : given;
}

GraphCalls::GraphCalls(const Cupti& cupti, Functions& functions, LaunchLog& launch_log, Window& window,
                       StallSampler& sampler, LaunchGate& gate, Contexts& contexts, HostCalls& host_calls,
                       Captures& captures, GraphCopies& copies, bool may_time_whole)
    : cupti_(cupti),
      timing_(cupti, may_time_whole),
      functions_(functions),
      launch_log_(launch_log),
      window_(window),
      sampler_(sampler),
      gate_(gate),
      contexts_(contexts),
      host_calls_(host_calls),
      captures_(captures),
      copies_(copies),
      names_(cupti.calls_named(concerns_executables)) {}

std::shared_ptr<Graph> GraphCalls::graph_of(CUgraphExec executable) {
  const std::lock_guard hold(mutex_);
  std::shared_ptr<Graph>& graph = graphs_[executable];
  if (graph) return graph;
  graph = std::make_shared<Graph>(functions_);
  graph->follow([](auto&) {
    throw std::runtime_error("it was made before the block began; make it inside, or use 'warpsight profile'");
  });
  return graph;
}

void GraphCalls::release() {
  copies_.drop_all();
  std::unique_lock hold(mutex_);
  const auto graphs = std::exchange(graphs_, {});
  hold.unlock();
  for (const auto& [executable, graph] : graphs) graph->release();
}

void GraphCalls::on_own_call(const CUpti_CallbackData& call) {
  static thread_local bool has_own_turn = false;
  if (call.callbackSite == CUPTI_API_ENTER) {
    has_own_turn = timing_.begin_by_kernel();
  } else if (std::exchange(has_own_turn, false)) {
    timing_.end();
  }
}

void GraphCalls::on_call(const std::string& name, const CUpti_CallbackData& call, bool measuring) {
  const bool was_whole = call.callbackSite == CUPTI_API_EXIT && timing_.end();
  if (name.starts_with("cuGraphLaunch")) {
    CUstream stream = stream_of_replay(name, call);
    return call.callbackSite == CUPTI_API_EXIT ? after_launch(call, stream, was_whole)
                                               : before_launch(call, stream, measuring);
  }
  if (!measuring || name.starts_with("cuGraphUpload")) return;
  if (name.starts_with("cuStreamBeginCapture")) {
    if (call.callbackSite == CUPTI_API_ENTER) captures_.begin();
    if (call.callbackSite == CUPTI_API_EXIT && !succeeded(call)) captures_.take_back();
  } else if (name.starts_with("cuStreamEndCapture")) {
    const CUgraph* graph = arguments_as<cuStreamEndCapture_params>(call.functionParams).phGraph;
    if (call.callbackSite == CUPTI_API_EXIT) captures_.end(succeeded(call) && graph != nullptr ? *graph : nullptr);
  } else if (name == "cuGraphExecDestroy") {
    if (call.callbackSite != CUPTI_API_ENTER) return;
    CUgraphExec executable = arguments_as<CUgraphExec>(call.functionParams);
    const std::shared_ptr<Graph> graph = graph_of(executable);
    copies_.drop(*graph);
    graph->release();
    const std::lock_guard hold(mutex_);
    graphs_.erase(executable);
  } else if (call.callbackSite == CUPTI_API_EXIT && succeeded(call)) {
    on_change(name, call.functionParams, call.context);
  }
}

void GraphCalls::on_change(const std::string& name, const void* arguments, CUcontext context) {
  if (name.starts_with("cuGraphInstantiate")) {
    const Instantiation call = arguments_as<Instantiation>(arguments);
    const auto graph = std::make_shared<Graph>(functions_);
    {
      // One that had this handle went with its context, and so did all that was held for it.
      const std::lock_guard hold(mutex_);
      graphs_[*call.executable] = graph;
    }
    graph->callers = captures_.of(call.graph);
    graph->follow([&](auto& shadow) { shadow.emplace(call.graph, *call.executable); });
    return graph->read_for_echoes(call.graph, context);
  }
  const std::shared_ptr<Graph> graph = graph_of(arguments_as<CUgraphExec>(arguments));
  if (copies_.drop(*graph)) graph->note_copy_in_vain();
  graph->follow([&](std::optional<ShadowGraph>& shadow) {
    if (!shadow) return;
    if (name.starts_with("cuGraphExecUpdate")) {
      // They stay disabled, and nothing tells which of the new graph's nodes they are.
      if (shadow->has_disabled_nodes()) throw std::runtime_error("it was updated while a node was disabled");
      shadow.emplace(arguments_as<Update>(arguments).graph, arguments_as<Update>(arguments).executable);
    } else if (name == "cuGraphNodeSetEnabled") {
      const auto& call = arguments_as<cuGraphNodeSetEnabled_params>(arguments);
      shadow->set_enabled(call.hNode, call.isEnabled != 0);
    } else if (name.find("NodeSet") != std::string::npos && name.starts_with("cuGraphExec")) {
      shadow->repeat_change(name, arguments_as<NodeChange>(arguments).node, arguments_as<NodeChange>(arguments).value);
    } else {
      throw std::runtime_error("cannot follow " + name);
    }
  });
}

// Null if the replay must be timed by kernel after all.
GraphCopies::Copy GraphCalls::begin_timing_whole(Graph& graph, CUcontext context) {
  GraphCopies::Copy copy = copies_.find(graph);
  if ((!copy && !graph.deserves_a_copy()) || !timing_.try_whole()) return nullptr;
  if (!copy) copy = copies_.make(graph, context);
  if (copy && timing_.is_whole()) return copy;
  timing_.end();
  copies_.drop(graph);
  graph.note_copy_in_vain();
  return nullptr;
}

void GraphCalls::after_launch(const CUpti_CallbackData& call, CUstream stream, bool was_whole) {
  if (replaying == nullptr) return;
  gate_.leave();
  if (std::exchange(replayed_copy, nullptr) && !was_whole) copies_.drop(*replaying);
  if (!succeeded(call)) launch_log_.withdraw(call.correlationId);
  std::exchange(replaying, nullptr)->end_replay(stream, succeeded(call));
}

void GraphCalls::before_launch(const CUpti_CallbackData& call, CUstream stream, bool measuring) {
  CUgraphExec& executable = arguments_as<cuGraphLaunch_params>(call.functionParams).hGraph;
  const auto [context, multiprocessors] = measuring ? contexts_.of(stream, call.context) : Contexts::Place();
  if (context == nullptr) return;
  const std::shared_ptr<Graph> graph = graph_of(executable);
  const bool in_window = window_.admits_now(graph->seen_by_window, graph->has_chosen_kernel());
  CUgraphExec with_twins = graph->begin_replay(context, stream, in_window);
  const std::shared_ptr<GraphSample> sample =
      timing_.can_time_whole() && in_window && with_twins == nullptr ? graph->sample() : nullptr;
  const bool is_steady = sample && graph->count_replay_and_check_steady(cupti_);
  if (is_steady && graph->kernels()->launches >= kernels_of_a_large_graph)
    graph->sampled_launches = StallSampler::launches_to_sample;
  const uint64_t previous_ns = std::exchange(graph->last_replay_ns, wire::monotonic_ns());
  const bool sampled =
      sampler_.before_launch(context, in_window && graph->has_chosen_kernel() ? &graph->sampled_launches : nullptr) &&
      !(is_steady && sampler_.stop_for_a_graph(previous_ns));
  replayed_copy =
      is_steady && !sampled && !graph->is_due_for_a_sample() ? begin_timing_whole(*graph, context) : nullptr;
  if (with_twins == nullptr) graph->keep_order(context, stream, replayed_copy != nullptr);
  if (replayed_copy) executable = replayed_copy.get();
  gate_.enter();
  replaying = graph.get();
  if (with_twins != nullptr) executable = with_twins;
  launch_log_.announce_replay(call.correlationId, graph->kernels(), graph->callers, sample,
                              {.probed = with_twins != nullptr,
                               .in_window = in_window,
                               .sampled = sampled,
                               .context = context,
                               .kind = {.multiprocessors = multiprocessors},
                               .origin = {.caller = in_window ? host_calls_.caller_in_window() : 0}});
}

}  // namespace warpsight::agent
