// Follows the driver's calls on executable graphs.
#pragma once

#include "collect/agent/common/window.h"
#include "collect/agent/cuda/contexts.h"
#include "collect/agent/cuda/graph_copies.h"
#include "collect/agent/cuda/graph_timing.h"
#include "collect/agent/cuda/host_calls.h"
#include "collect/agent/cuda/stall_sampler.h"

namespace warpsight::agent {

// `name` is that of either form of cuGraphLaunch.
CUstream stream_of_replay(const std::string& name, const CUpti_CallbackData& call);

class GraphCalls {
 public:
  GraphCalls(const Cupti& cupti, Functions& functions, LaunchLog& launch_log, Window& window, StallSampler& sampler,
             LaunchGate& gate, Contexts& contexts, HostCalls& host_calls, Captures& captures, GraphCopies& copies,
             bool may_time_whole);

  const std::map<CUpti_CallbackId, std::string>& names() const { return names_; }
  // With `measuring` false no launch is announced or probed.
  void on_call(const std::string& name, const CUpti_CallbackData& call, bool measuring);
  // Last at the entry of each of those calls, whatever has failed.
  void take_turn() { timing_.begin_by_kernel(); }
  void on_own_call(const CUpti_CallbackData& call);
  bool next_replay_may_take_memory(CUgraphExec executable) {
    return graph_of(executable)->next_replay_may_take_memory();
  }
  // Frees what is held for all graphs.
  void release();

 private:
  std::shared_ptr<Graph> graph_of(CUgraphExec executable);
  void before_launch(const CUpti_CallbackData& call, CUstream stream, bool measuring);
  void after_launch(const CUpti_CallbackData& call, CUstream stream, bool was_whole);
  void on_change(const std::string& name, const void* arguments, CUcontext context);
  GraphCopies::Copy begin_timing_whole(Graph& graph, CUcontext context);

  const Cupti& cupti_;
  GraphTiming timing_;
  Functions& functions_;
  LaunchLog& launch_log_;
  Window& window_;
  StallSampler& sampler_;
  LaunchGate& gate_;
  Contexts& contexts_;
  HostCalls& host_calls_;
  Captures& captures_;
  GraphCopies& copies_;
  std::map<CUpti_CallbackId, std::string> names_;
  std::mutex mutex_;
  std::map<CUgraphExec, std::shared_ptr<Graph>> graphs_;
};

}  // namespace warpsight::agent
