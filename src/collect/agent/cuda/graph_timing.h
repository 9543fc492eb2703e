// CUPTI times each kernel of a graph's replay, unless a switch makes it time only the whole. That is one switch for the
// process, so it is on only during the calls that want it, and other calls on executables take turns with those.
//
// It cannot be turned on while stalls are sampled.
#pragma once

#include <condition_variable>

#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

class GraphTiming {
 public:
  GraphTiming(const Cupti& cupti, bool is_wanted);

  bool can_time_whole() const { return can_time_whole_; }
  // Each takes a turn for this thread, and fails if that has one.
  bool try_whole();
  bool begin_by_kernel();
  // Whether the switch has been on throughout this thread's turn. `end` tells the same.
  bool is_whole();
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
