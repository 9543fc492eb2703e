#include "collect/agent/cuda/idle_context.h"

#include "collect/agent/cuda/launch_log.h"

namespace warpsight::agent {

// Other threads are held back, so that the GPU drains, but in stretches: a kernel may be waiting for one of theirs too.
bool IdleContext::run(CUcontext context, bool may_wait, const std::function<void()>& action) {
  using std::chrono::milliseconds;
  constexpr int64_t least_patience_ms = 100;
  const auto deadline = std::chrono::steady_clock::now() + milliseconds(may_wait ? patience_ms_.load() : 0);
  for (milliseconds stretch{may_wait ? 8 : 0};;) {
    if (const LaunchGate::Hold alone(gate_, stretch); alone && launch_log_.wait_until_idle(stretch, context)) {
      action();
      return true;
    }
    if (launch_log_.has_polling_launch(context) && stretch.count() >= least_patience_ms) return false;
    const auto left = std::chrono::duration_cast<milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0) break;
    stretch = std::min(2 * stretch, left);
    std::this_thread::sleep_for(milliseconds(1));
  }
  if (may_wait) patience_ms_ = std::max(patience_ms_ / 4, least_patience_ms);
  return false;
}

}  // namespace warpsight::agent
