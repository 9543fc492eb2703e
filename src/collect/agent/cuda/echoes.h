// Runs echoes (target/nvidia/rewrite/echo.h), at the moments when the program is least likely to be timing something.
//
// One that needs no memory waits for the end of the context or, in a long run, for about a second. One that needs the
// program's data must run before the next call that could change that. There is one such offer at a time: the latest
// launch. It is taken up at the first call after the program has waited for the GPU, by when its timer has stopped, or
// else just before the change.
#pragma once

#include <span>

#include "collect/agent/cuda/functions.h"

namespace warpsight::agent {

class Echoes {
 public:
  Echoes(Link& link, const Cupti& cupti, Functions& functions, TwinSupply& supply, IdleContext& idle)
      : link_(link), cupti_(cupti), functions_(functions), supply_(supply), idle_(idle) {}

  struct Offer {
    std::shared_ptr<Function> function;
    std::shared_ptr<Series> series;
    wire::Blob arguments;
    bool is_worth_a_drain = false;  // so the GPU is waited for, if the program has not done that
  };
  // After the launch call, outside the gate.
  void offer(Offer launch);

  // Each of these is called from a thread that has not entered the gate. `series` is null if it is not known.
  void before_launch(const Series* series, bool is_new);
  void before_change(bool waits_for_gpu);
  void before_harmless_call();
  void on_program_waited();
  // Every second, on the agent's thread.
  void on_beat();
  // All that is left, waiting for the twins that matter. Of one context, unless that is null.
  void finish(CUcontext context = nullptr);

  // Between these two, modules or contexts may go away, and none is touched.
  void pause();
  void resume() { --pauses_; }

 private:
  enum class Urgency : uint8_t { if_idle, now, last_chance };

  void settle(TwinSupply::Wait wait, bool may_drain);
  void settle_before_new_kernel();
  void catch_up(Urgency urgency, CUcontext context = nullptr);
  void run(Function& function, std::span<const std::shared_ptr<Series>> launches, const wire::Blob* arguments);
  bool can_afford(uint64_t launch_ns) const;

  Link& link_;
  const Cupti& cupti_;
  Functions& functions_;
  TwinSupply& supply_;
  IdleContext& idle_;

  std::atomic<bool> has_offer_ = false;
  std::atomic<bool> has_waited_ = false;    // since the last launch
  std::atomic<bool> has_launched_ = false;  // since the last beat
  std::atomic<bool> is_time_to_catch_up_ = false;
  std::atomic<int> pauses_ = 0;

  std::mutex mutex_;  // held through each echo, so that no other thread changes its data
  Offer offer_;
  uint32_t offers_replaced_ = 0;
  uint64_t spent_ns_ = 0;
  uint64_t last_beat_ns_ = 0;
  uint64_t busy_since_ns_ = 0;
};

}  // namespace warpsight::agent
