// The agent's side of `profile --try`. Before a launch, with the GPU idle and other threads held back, it saves what
// the kernel writes, runs its untouched code and each patched twin, and puts the memory back.
//
// No load that steers the kernel reads what it writes, so every run does the same work with nothing restored between.
#pragma once

#include "collect/agent/cuda/prober.h"

namespace warpsight::agent {

class Trials {
 public:
  Trials(Link& link, Functions& functions, LaunchLog& launch_log, IdleContext& idle, const Captures& captures)
      : link_(link), functions_(functions), launch_log_(launch_log), idle_(idle), captures_(captures) {}

  // From a thread that has not entered the gate.
  void before_launch(Function& function, const LaunchCall& launch);

 private:
  std::vector<uint64_t> run(Function& function, const wire::Twin& untouched, const LaunchCall& launch,
                            wire::Blob& arguments);

  Link& link_;
  Functions& functions_;
  LaunchLog& launch_log_;
  IdleContext& idle_;
  const Captures& captures_;
  std::mutex one_at_a_time_;
};

}  // namespace warpsight::agent
