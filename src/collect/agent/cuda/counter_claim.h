// A GPU's counters, which stalls need too, serve one context at a time.
//
// CUPTI turns to the hardware for PC sampling only in the next launch, and if that is busy it shuts down altogether,
// times and all. So it must be known beforehand that the counters are free.
#pragma once

#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

// Keeps other runs of warpsight, such as ranks that share a GPU, off the current context's counters while it lives.
class CounterClaim {
 public:
  CounterClaim();
  CounterClaim(const CounterClaim&) = delete;
  CounterClaim& operator=(const CounterClaim&) = delete;
  ~CounterClaim();

  // False if another has them.
  bool holds() const { return holds_; }

 private:
  int socket_;
  bool holds_ = false;
};

// Which counters can be had, as CUPTI describes them. Throws "cannot <action>: ..." if other tools have them, or this
// user may not.
std::vector<uint8_t> available_counters(const Cupti& cupti, CUcontext context, const std::string& action);
// That question starts CUPTI's profiler, and so does sampling. Until this is called, the launches of all threads take
// turns, and with eight they cost four times as much.
void end_profiler(const Cupti& cupti);

}  // namespace warpsight::agent
