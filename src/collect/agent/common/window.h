// Decides which launches are in the user's window, and when no more will be.
#pragma once

#include "collect/agent/common/ranges.h"
#include "collect/wire/messages.h"

namespace warpsight::agent {

class Window {
 public:
  // One kernel may have had its launches long before another has its first.
  static constexpr uint64_t quiet_before_closing_ns = 1'000'000'000;

  Window(wire::Window rules, Ranges& ranges);

  // `seen` is the kernel's or graph's own count, of the launches that only --launch-skip and --launch-count can
  // keep out. Those that the user has not `chosen` have no say in when the window closes.
  bool admits(std::atomic<uint64_t>& seen, bool chosen, uint64_t now_ns);
  // The same, without reading the clock if the user has set no window.
  bool admits_now(std::atomic<uint64_t>& seen, bool chosen) {
    return admits_all_ || admits(seen, chosen, wire::monotonic_ns());
  }
  void set_profiling(bool on);
  // Without --kill only when its time is over, since a range can be entered again.
  bool has_closed(uint64_t now_ns) const;

 private:
  bool has_been_left() const;

  wire::Window rules_;
  bool admits_all_ = rules_.is_open_from_the_start() && rules_.launch_count == wire::Window::unlimited &&
                     rules_.closes_ns == wire::Window::unlimited;
  Ranges& ranges_;
  std::atomic<bool> profiling_ = false;
  std::atomic<bool> profiling_stopped_ = false;
  std::atomic<bool> one_is_full_ = false;
  std::atomic<uint64_t> last_progress_ns_ = 0;
};

}  // namespace warpsight::agent
