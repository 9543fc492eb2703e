#include "collect/agent/cuda/graph_timing.h"

#include <utility>

namespace warpsight::agent {
namespace {

// The switch has been tried with no older one.
constexpr uint32_t version_of_cuda_13 = 130'000;
// The other thread's call may be waiting for the GPU, and that for this thread.
constexpr std::chrono::seconds longest_wait{2};

thread_local bool is_in_a_call = false;

bool is_recent(const Cupti& cupti) {
  uint32_t version = 0;
  return cupti.get_version(&version) == CUPTI_SUCCESS && version >= version_of_cuda_13;
}

}  // namespace

GraphTiming::GraphTiming(const Cupti& cupti, bool is_wanted)
    : cupti_(cupti), can_time_whole_(is_wanted && is_recent(cupti)) {}

void GraphTiming::begin(Mode mode, bool insists) {
  end();
  std::unique_lock hold(mutex_);
  if (!can_time_whole_) mode = Mode::by_kernel;
  const auto other = static_cast<size_t>(mode == Mode::whole ? Mode::by_kernel : Mode::whole);
  uint32_t& waiting = waiting_.at(static_cast<size_t>(mode));
  ++waiting;
  const bool has_turn = has_changed_.wait_for(
      hold, longest_wait, [&] { return calls_ == 0 || (mode == mode_ && waiting_.at(other) == 0); });
  --waiting;
  ++calls_;
  is_in_a_call = true;
  if (!can_time_whole_) mode = Mode::by_kernel;
  if (mode == mode_ || (!has_turn && !insists)) return;
  const auto set = mode == Mode::whole ? cupti_.enable_activity : cupti_.disable_activity;
  if (set(CUPTI_ACTIVITY_KIND_GRAPH_TRACE) == CUPTI_SUCCESS) {
    mode_ = mode;
  } else {
    can_time_whole_ = false;
  }
}

void GraphTiming::end() {
  if (!std::exchange(is_in_a_call, false)) return;
  const std::lock_guard hold(mutex_);
  if (--calls_ == 0) has_changed_.notify_all();
}

}  // namespace warpsight::agent
