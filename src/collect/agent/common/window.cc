#include "collect/agent/common/window.h"

namespace warpsight::agent {

Window::Window(wire::Window rules, Ranges& ranges) : rules_(std::move(rules)), ranges_(ranges) {
  ranges.watch(rules_.range);
}

void Window::set_profiling(bool on) {
  if (profiling_.exchange(on) && !on) profiling_stopped_ = true;
}

// With a count, a range is entered as often as it takes.
bool Window::has_been_left() const {
  return rules_.kill && rules_.launch_count == wire::Window::unlimited &&
         (ranges_.watched_has_ended() || (rules_.profiler_api && profiling_stopped_));
}

bool Window::admits(std::atomic<uint64_t>& seen, bool chosen, uint64_t now_ns) {
  if (now_ns < rules_.opens_ns || now_ns >= rules_.closes_ns || has_been_left()) return false;
  if ((rules_.profiler_api && !profiling_) || (!rules_.range.empty() && !ranges_.watched_is_open())) return false;
  const uint64_t earlier = seen++;
  const bool skipped = earlier < rules_.launch_skip;
  if (!skipped && earlier - rules_.launch_skip >= rules_.launch_count) return false;
  if (chosen) last_progress_ns_ = now_ns;
  if (chosen && !skipped && earlier - rules_.launch_skip + 1 == rules_.launch_count) one_is_full_ = true;
  return !skipped;
}

bool Window::has_closed(uint64_t now_ns) const {
  return now_ns >= rules_.closes_ns || has_been_left() ||
         (rules_.kill && one_is_full_ && now_ns >= last_progress_ns_ + quiet_before_closing_ns);
}

}  // namespace warpsight::agent
