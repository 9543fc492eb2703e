#include "collect/agent/cuda/graph_timing.h"

#include <utility>

namespace warpsight::agent {
namespace {

// The switch has been tried with no older one.
constexpr uint32_t version_of_cuda_13 = 130'000;
// The other thread's call may be waiting for the GPU, and that for this thread.
constexpr std::chrono::seconds longest_wait{2};
constexpr std::chrono::milliseconds patience_for_whole{2};

enum class Turn : uint8_t { none, by_kernel, whole };
thread_local Turn turn = Turn::none;

bool is_recent(const Cupti& cupti) {
  uint32_t version = 0;
  return cupti.get_version(&version) == CUPTI_SUCCESS && version >= version_of_cuda_13;
}

}  // namespace

GraphTiming::GraphTiming(const Cupti& cupti, bool is_wanted)
    : cupti_(cupti), can_time_whole_(is_wanted && is_recent(cupti)) {}

bool GraphTiming::try_whole() {
  if (!can_time_whole_ || turn != Turn::none) return false;
  std::unique_lock hold(mutex_);
  const auto is_free = [&] { return other_calls_ == 0 && (is_on_ || whole_calls_ == 0); };
  if (!has_changed_.wait_for(hold, patience_for_whole, is_free)) return false;
  if (!is_on_ && cupti_.enable_activity(CUPTI_ACTIVITY_KIND_GRAPH_TRACE) != CUPTI_SUCCESS) return false;
  is_on_ = true;
  ++whole_calls_;
  turn = Turn::whole;
  return true;
}

bool GraphTiming::begin_by_kernel() {
  if (!can_time_whole_ || turn != Turn::none) return false;
  std::unique_lock hold(mutex_);
  ++other_calls_;
  turn = Turn::by_kernel;
  has_changed_.wait_for(hold, longest_wait, [&] { return !is_on_; });
  turn_off();
  return true;
}

bool GraphTiming::is_whole() {
  const std::lock_guard hold(mutex_);
  return turn == Turn::whole && is_on_;
}

bool GraphTiming::end() {
  const Turn ended = std::exchange(turn, Turn::none);
  if (ended == Turn::none) return false;
  const std::lock_guard hold(mutex_);
  const bool was_whole = ended == Turn::whole && is_on_;
  --(ended == Turn::whole ? whole_calls_ : other_calls_);
  if (whole_calls_ == 0) turn_off();
  has_changed_.notify_all();
  return was_whole;
}

void GraphTiming::turn_off() {
  if (std::exchange(is_on_, false)) cupti_.disable_activity(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
}

}  // namespace warpsight::agent
