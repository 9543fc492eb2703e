// CUPTI times each kernel of a graph's replay, unless a switch makes it time only the whole. That is one switch for the
// process, so it is on only during the calls that want it, and other calls on executables take turns with those.
//
// It cannot be turned on while stalls are sampled. And CUPTI crashes if it is to time the whole of an executable that
// was made while the switch was off.
#pragma once

#include <condition_variable>

#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

class GraphTiming {
 public:
  GraphTiming(const Cupti& cupti, bool is_wanted);

  bool can_time_whole() const { return can_time_whole_; }
  // Each is for the call that this thread is entering, and does nothing if one has already succeeded for it.
  void try_whole(std::chrono::milliseconds patience);
  void begin_by_kernel();
  // True if the switch was on throughout.
  bool end();

 private:
  void turn_off();

  const Cupti& cupti_;
  bool can_time_whole_;
  std::mutex mutex_;
  std::condition_variable has_changed_;
  bool is_on_ = false;
  uint32_t whole_calls_ = 0;
  uint32_t other_calls_ = 0;  // also those that wait
};

}  // namespace warpsight::agent
