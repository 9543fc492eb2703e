// Keeps other threads' launches out of CUPTI while it is being set up or taken down, which it does not survive
// beside them, and while a kernel is replayed.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

namespace warpsight::agent {

class LaunchGate {
 public:
  // Around each launch call.
  void enter() {
    for (++inside_; is_shut_; ++inside_) {
      --inside_;
      const std::lock_guard wait(shut_);
    }
  }
  void leave() { --inside_; }

  // From a thread that has not entered. False, and the gate open, if a launch call is still under way after
  // `patience`, as one is that waits for room in its stream.
  bool shut(std::chrono::milliseconds patience) {
    shut_.lock();
    is_shut_ = true;
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (inside_ != 0) {
      if (std::chrono::steady_clock::now() >= deadline) {
        open();
        return false;
      }
      std::this_thread::yield();
    }
    return true;
  }
  void open() {
    is_shut_ = false;
    shut_.unlock();
  }

  // Shuts the gate for as long as it lives, if it can.
  class Hold {
   public:
    Hold(LaunchGate& gate, std::chrono::milliseconds patience) : gate_(gate), holds_(gate.shut(patience)) {}
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() {
      if (holds_) gate_.open();
    }
    explicit operator bool() const { return holds_; }

   private:
    LaunchGate& gate_;
    bool holds_;
  };

 private:
  std::atomic<int> inside_ = 0;
  std::atomic<bool> is_shut_ = false;
  std::mutex shut_;
};

}  // namespace warpsight::agent
