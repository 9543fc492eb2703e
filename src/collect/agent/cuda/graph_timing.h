// Whether CUPTI times each kernel of a graph's replay, or only the whole. That is one switch for the process, so calls
// that need it set differently take turns.
//
// CUPTI crashes if it is to time the whole of an executable that was made while the switch was off. So the switch is
// used only if the agent sees every executable being made, and is on for that.
#pragma once

#include <condition_variable>

#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

class GraphTiming {
 public:
  enum class Mode : uint8_t { by_kernel, whole };

  GraphTiming(const Cupti& cupti, bool is_wanted);

  bool can_time_whole() const { return can_time_whole_; }
  // Each lasts until this thread calls `end`.
  void begin_replay(Mode mode) { begin(mode, false); }
  void begin_making() { begin(Mode::whole, true); }
  void end();

 private:
  void begin(Mode mode, bool insists);

  const Cupti& cupti_;
  std::atomic<bool> can_time_whole_;
  std::mutex mutex_;
  std::condition_variable has_changed_;
  Mode mode_ = Mode::by_kernel;
  uint32_t calls_ = 0;
  std::array<uint32_t, 2> waiting_{};  // for each mode
};

}  // namespace warpsight::agent
