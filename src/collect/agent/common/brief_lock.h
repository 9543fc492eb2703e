// For what a launch holds for a few instructions. A mutex would put a thread that meets another to sleep, which takes
// longer than the launch, and in a sandbox many times longer.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

namespace warpsight::agent {

class BriefLock {
 public:
  void lock() {
    constexpr int spins_before_yielding = 2000;
    constexpr int spins_before_sleeping = 2200;
    for (int spins = 0; is_held_.exchange(true, std::memory_order_acquire);) {
      while (is_held_.load(std::memory_order_relaxed)) {
        if (spins < spins_before_sleeping) ++spins;
        if (spins == spins_before_sleeping) std::this_thread::sleep_for(std::chrono::microseconds(50));
        if (spins > spins_before_yielding) std::this_thread::yield();
      }
    }
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_held_ = false;
};

}  // namespace warpsight::agent
