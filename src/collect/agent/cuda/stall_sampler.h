// Samples where warps are, and why they wait, with CUPTI's PC sampling in its continuous mode.
//
// That slows no kernel, but decoding keeps a core busy, and one period cannot suit both a launch and a week. So it is
// on only while some kernel has had few launches under it. Turning it on or off waits for the GPU, so that is done
// only when nothing runs there or is being captured, and off after twice as long a lull each time: a run of any length
// pays for a handful of switches.
#pragma once

#include "collect/agent/common/backoff.h"
#include "collect/agent/cuda/launch_gate.h"
#include "collect/agent/cuda/launch_log.h"

namespace warpsight::agent {

class StallSampler {
 public:
  static constexpr uint32_t launches_to_sample = 32;

  StallSampler(Link& link, const Cupti& cupti, LaunchLog& launch_log, LaunchGate& gate, IdleContext& idle,
               const Captures& captures, const wire::Settings& settings);
  ~StallSampler();

  // Before the gate is entered; true if the launch will be sampled. `launches` is the kernel's or the graph's own
  // count of these calls, and null if the launch is of no interest.
  bool before_launch(CUcontext context, std::atomic<uint32_t>* launches);
  // Before the first launch, so that that need not wait.
  void start_early(CUcontext context);
  // Gives the counters back if no launch has followed. From the agent's thread.
  void stop_if_unused();
  // Until this is called, samples are taken so often that a kernel of a microsecond gets some.
  void expect_long_kernels();
  void on_program_waited() { stop_if_sampled_enough(tries_after_waits_, Backoff::least_patience); }
  // CUPTI cannot time graphs whole beside it. So it stops without a lull, unless a launch has needed it since then, or
  // such stops have grown dear. True if it is off.
  bool stop_for_a_graph(uint64_t unneeded_since_ns);
  // Sends what CUPTI has decoded so far. Safe under the driver's locks.
  void ship();
  // Much of it comes only now. If a kernel still runs after `patience`, sampling goes on.
  // In one context, unless that is null.
  void stop(std::chrono::milliseconds patience, CUcontext context = nullptr) { end_sessions(patience, context, true); }
  void forget(CUcontext context);

  // As those of Functions. It then pauses, twice as long each time.
  uint64_t give_back(uint64_t wanted);
  uint64_t held_bytes(CUdevice device);

 private:
  class Session;
  // CUPTI writes to the buffer of one that could not be stopped, so that is never freed.
  struct EndSession {
    void operator()(Session* session) const;
  };

  bool start(CUcontext context);
  void stop_if_period_is_stale();
  void stop_if_sampled_enough(Backoff& tries, std::chrono::milliseconds patience);
  void stop_unless_capturing(std::chrono::milliseconds patience) { end_sessions(patience, nullptr, false); }
  void end_sessions(std::chrono::milliseconds patience, CUcontext context, bool is_urgent);
  void open_session(CUcontext context);
  void check_hardware(CUcontext context);

  Link& link_;
  const Cupti& cupti_;
  LaunchLog& launch_log_;
  LaunchGate& gate_;
  IdleContext& idle_;
  const Captures& captures_;

  std::atomic<uint32_t> period_exponent_;
  std::atomic<uint32_t> brief_period_exponent_;  // 0 once it is not to be used
  std::atomic<uint64_t> started_early_ns_ = 0;   // 0 after a launch
  std::atomic<bool> is_on_ = false;
  std::atomic<bool> has_stale_period_ = false;
  std::atomic<uint64_t> overflowed_ns_ = 0;  // when that was noticed
  std::atomic<bool> has_launched_ = false;
  std::atomic<bool> needed_launch_may_run_ = false;
  std::atomic<bool> has_sampled_ = false;
  std::atomic<CUcontext> newest_context_ = nullptr;
  std::atomic<CUcontext> waiting_context_ = nullptr;  // for another on the same GPU
  std::atomic<uint64_t> start_put_off_ns_ = 0;
  std::atomic<uint64_t> paused_until_ns_ = 0;
  std::atomic<bool> has_taken_memory_ = false;
  std::atomic<uint64_t> last_need_ns_ = 0;
  Backoff tries_at_launches_{16};
  Backoff tries_after_waits_{4};
  std::atomic<uint64_t> next_stop_for_a_graph_ns_ = 0;
  std::atomic<uint32_t> stops_for_graphs_ = 0;
  std::atomic<uint64_t> lull_ns_ = 500'000'000;

  std::recursive_mutex mutex_;  // held across CUPTI's calls, which can call back
  std::map<CUcontext, std::unique_ptr<Session, EndSession>> sessions_;
};

}  // namespace warpsight::agent
