// Records the program's calls of the driver, who made them, and the time that the agent takes around them.
#pragma once

#include <condition_variable>
#include <thread>
#include <unordered_map>

#include "collect/agent/common/callers.h"
#include "collect/agent/cuda/cuda_api.h"

namespace warpsight::agent {

class HostCalls {
 public:
  static constexpr size_t most_calls = 2 * wire::most_spans;

  HostCalls(Link& link, const Cupti& cupti, const wire::Settings& settings);

  // Around all that the agent does in a callback of the program's. Without `call` it only takes the time.
  class Callback {
   public:
    Callback(HostCalls& calls, CUpti_CallbackId id, const CUpti_CallbackData* call);
    Callback(const Callback&) = delete;
    ~Callback();

   private:
    HostCalls& calls_;
    uint64_t began_ns_ = 0;
    bool enters_ = false;
  };

  // Of the call that this thread is in. A launch in a window opens the record.
  uint32_t caller_in_window();
  uint32_t caller();
  // The program's own timers: when it records an event, and what it reads between two.
  void on_event_recorded(CUevent event);
  void on_time_read(CUevent start, CUevent end, float milliseconds);
  // Whether Python has yet to run a request that names this object.
  bool is_awaited() const { return is_sample_due_; }
  void ship();
  // It also stops the thread that looks for Python in long stretches without a call.
  void stop();

 private:
  void add(const profile::Call& call);
  void watch_gaps();
  static int take_sample(void* calls);

  Link& link_;
  Callers callers_;
  std::vector<std::optional<profile::CallKind>> kinds_;  // by CUPTI's number
  const bool is_wanted_;
  std::atomic<bool> is_open_;
  std::atomic<bool> is_full_ = false;
  std::atomic<uint64_t> quiet_since_ns_ = 0;  // 0 during a call
  std::atomic<uint64_t> sampled_until_ns_ = 0;
  std::atomic<bool> is_sample_due_ = false;

  BriefLock adding_;
  std::vector<profile::Call> unsent_;
  size_t recorded_ = 0;
  std::unordered_map<CUevent, uint64_t> events_ns_;

  std::mutex mutex_;
  bool is_over_ = false;
  std::condition_variable ending_;
  std::thread watcher_;
};

}  // namespace warpsight::agent
