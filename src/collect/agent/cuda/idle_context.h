// Loading or unloading a module waits for every kernel of its context, and so does starting to sample stalls. One of
// those may itself be waiting for the launch that is being held up, as the parts of a collective do, and then neither
// would ever end. So the agent does its own waiting, which it can give up, and goes to the driver only once nothing
// runs.
#pragma once

#include <functional>

#include "collect/agent/cuda/cuda_api.h"
#include "collect/agent/cuda/launch_gate.h"

namespace warpsight::agent {

class LaunchLog;

class IdleContext {
 public:
  IdleContext(LaunchLog& launch_log, LaunchGate& gate) : launch_log_(launch_log), gate_(gate) {}

  // Runs `action` while nothing runs in the context and nothing can be launched. False if it was not run. From a thread
  // that has not entered the gate.
  bool run(CUcontext context, bool may_wait, const std::function<void()>& action);

 private:
  LaunchLog& launch_log_;
  LaunchGate& gate_;
  // It shrinks with each wait that was in vain, so that a kernel that never ends costs seconds in all.
  std::atomic<int64_t> patience_ms_ = 10'000;
};

}  // namespace warpsight::agent
