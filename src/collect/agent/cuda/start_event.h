// A program times a launch by recording an event just before it, and whatever the agent then does would be in that
// time. So the agent records the event again when it has done. The event still stands for the same work of the
// program's, since nothing has been put in its stream meanwhile.
//
// Only the first event after a wait for the GPU is taken to start a timer. A later one may be ending one.
#pragma once

#include <atomic>
#include <mutex>

#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

class StartEvent {
 public:
  void on_program_waited() {
    forget();
    next_is_a_start_ = true;
  }

  void on_record(CUevent event, CUstream stream) {
    if (!next_is_a_start_.exchange(false)) return forget();
    const std::lock_guard hold(mutex_);
    event_ = event;
    stream_ = or_legacy(stream);
  }

  // Before any other call that adds to a stream, or destroys an event.
  void forget() {
    if (event_ == nullptr) return;
    const std::lock_guard hold(mutex_);
    event_ = nullptr;
  }

  // Around the agent's work for a launch. The second takes what the first gave.
  uint64_t begin_pause() const { return event_ != nullptr ? wire::monotonic_ns() : 0; }
  void end_pause(uint64_t began_ns, CUstream stream) {
    if (began_ns == 0) return;
    const std::lock_guard hold(mutex_);
    CUevent event = event_;
    // Each thread has its own stream of that name.
    if (event != nullptr && or_legacy(stream) == stream_ && stream != CU_STREAM_PER_THREAD &&
        wire::monotonic_ns() > began_ns + shortest_pause_ns)
      Driver::get().record_event(event, stream);
    // Only now, so that a thread that is about to destroy the event waits for the lock.
    event_ = nullptr;
  }

 private:
  static constexpr uint64_t shortest_pause_ns = 10'000;

  static CUstream or_legacy(CUstream stream) { return stream != nullptr ? stream : CU_STREAM_LEGACY; }

  std::atomic<bool> next_is_a_start_ = true;
  std::mutex mutex_;
  std::atomic<CUevent> event_ = nullptr;
  CUstream stream_ = nullptr;
};

}  // namespace warpsight::agent
