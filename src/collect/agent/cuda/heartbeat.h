// The agent's own thread, which ships records every second, and sooner when the process may be about to end unseen.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace warpsight::agent {

class Heartbeat {
 public:
  // `beat` returns whether there is to be another.
  void start(std::function<bool()> beat);
  // Waits for a beat that is under way.
  void stop();

  // After the program has waited for the GPU, which is when a short one has its results, and when it crashes or calls
  // _exit. A beat then holds it up for some tens of microseconds, so most waits get none. The wait for it is bounded,
  // since its copies can queue behind a kernel that is waiting for this thread.
  void on_program_waited();
  // Such a process nearly always ends unseen.
  bool is_forked() const { return is_forked_; }

 private:
  using Clock = std::chrono::steady_clock;

  void run(const std::function<bool()>& beat);
  bool may_hold_up_program();

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_over_ = false;
  uint64_t asked_ = 0;
  uint64_t answered_ = 0;
  uint64_t waits_ = 0;
  bool is_forked_ = false;
  Clock::time_point started_;
  Clock::duration held_up_{};
  std::thread thread_;
};

}  // namespace warpsight::agent
