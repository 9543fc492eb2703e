// The agent: what happens at each of CUPTI's callbacks, every second, and at the end of the process.
#pragma once

#include "collect/agent/cuda/graph_calls.h"
#include "collect/agent/cuda/heartbeat.h"
#include "collect/agent/cuda/preparation.h"
#include "collect/agent/cuda/primary_contexts.h"
#include "collect/agent/cuda/prober.h"
#include "collect/agent/cuda/replayer.h"
#include "collect/agent/cuda/room.h"
#include "collect/agent/cuda/start_event.h"
#include "collect/agent/cuda/trials.h"
#include "collect/agent/cuda/watched_calls.h"

namespace warpsight::agent {

// CUPTI_CB_DOMAIN_STATE and CUPTI_CBID_STATE_FATAL_ERROR, which headers have from CUDA 12.3.
inline constexpr auto state_domain = static_cast<CUpti_CallbackDomain>(6);
inline constexpr CUpti_CallbackId fatal_error_id = 1;

class Agent {
 public:
  // `is_late` if the program may have used the GPU already.
  Agent(Link& link, const wire::Settings& settings, bool is_late);

  const Cupti& cupti() const { return cupti_; }
  LaunchLog& launch_log() { return launch_log_; }
  HostCalls& host_calls() { return host_calls_; }

  // Asks for the callbacks that it handles, and starts its own thread.
  void start(CUpti_SubscriberHandle subscriber);
  void on_fatal_error(const void* data);
  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data);
  void on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData& call);
  // In place of that, for the calls that the agent makes.
  void on_own_call(CUpti_CallbackId id, const CUpti_CallbackData& call);
  bool launches(CUpti_CallbackId id) const;
  // While the driver and CUPTI are still whole. No echo runs after it.
  void before_exit();
  void finish();
  // From a thread of the program's, outside the driver: after a late start, and in place of the two above.
  void catch_up();
  void leave();

 private:
  // From the entry to the exit of a launch that is probed or replayed.
  struct OpenLaunch {
    std::shared_ptr<Function> function;
    bool is_replayed;
  };

  void follow_call(CUpti_CallbackId id, const CUpti_CallbackData& call);
  static std::optional<LaunchCall> read_launch(CUpti_CallbackId id, const void* arguments);
  void enter_launch(const LaunchCall& launch, const CUpti_CallbackData& call);
  void enter_blind_launch(CUcontext context, const CUpti_CallbackData& call);
  void exit_blind_launch(LaunchCall launch, const CUpti_CallbackData& call);
  void exit_launch(const LaunchCall& launch, const CUpti_CallbackData& call);
  void exit_loading_call(CUpti_CallbackId id, const void* arguments);
  void on_graph_call(const std::string& name, const CUpti_CallbackData& call);
  void enter_watched_call(const WatchedCalls::Call& watched, const CUpti_CallbackData& call);
  void exit_watched_call(const WatchedCalls::Call& watched, const CUpti_CallbackData& call);
  void after_wait(CUcontext current);
  void note_gpu_error(CUresult result);
  void on_retain(const CUpti_CallbackData& call);
  void on_context_ending_call(CUpti_CallbackId id, const CUpti_CallbackData& call);
  void before_context_ends(CUcontext context);
  void describe_devices();
  void wait_for_current_context();
  bool ship();
  void ship_the_rest();
  bool is_measuring() const { return !finished_ && link_.is_open(); }

  Link& link_;
  Cupti cupti_;
  HostCalls host_calls_;
  ModuleWatch modules_;
  Contexts contexts_;
  TwinSupply supply_;
  Functions functions_;
  LaunchLog launch_log_;
  Window window_;
  LaunchGate gate_;
  Captures captures_;
  GraphCopies graph_copies_;
  IdleContext idle_{launch_log_, gate_};
  StallSampler sampler_;
  Replayer replayer_;
  Preparation preparation_;
  Echoes echoes_;
  Prober prober_;
  StartEvent start_event_;
  GraphCalls graph_calls_;
  WatchedCalls watched_calls_;
  Room room_;
  std::optional<Trials> trials_;
  PrimaryContexts primaries_;
  bool is_late_;
  bool has_echoes_;
  std::atomic<bool> is_exiting_ = false;
  std::atomic<uint64_t> waits_ = 0;
  bool with_spans_;
  std::atomic<bool> devices_described_ = false;
  std::atomic<bool> has_gpu_error_ = false;

  std::atomic<bool> finished_ = false;
  uint64_t window_closed_ns_ = 0;
  Heartbeat heartbeat_;
};

}  // namespace warpsight::agent
