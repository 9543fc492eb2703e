// When to try for a moment at which the GPU is idle, and how long to wait for one.
//
// A program that keeps its queue full has none, and each try costs its thread a flush of CUPTI's records. So after a
// failure the next waits longer, which loses little while the GPU has work, and comes later.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace warpsight::agent {

class Backoff {
 public:
  static constexpr uint64_t shortest_interval_ns = 100'000'000;
  static constexpr std::chrono::milliseconds least_patience{5};

  // The interval doubles at most so often.
  explicit Backoff(uint32_t most_doublings) : most_doublings_(most_doublings) {}

  // True for one thread only.
  bool take_turn(uint64_t now_ns) {
    uint64_t next_ns = next_ns_;
    return now_ns >= next_ns && next_ns_.compare_exchange_strong(next_ns, now_ns + interval_ns());
  }
  // What was needed once is kept, since the queue will be as long the next time.
  std::chrono::milliseconds patience() const { return least_patience * (1 << 2 * std::min(failures_.load(), 3U)); }
  void note(bool has_succeeded, uint64_t now_ns) {
    if (!has_succeeded) ++failures_;
    failures_in_a_row_ = has_succeeded ? 0 : failures_in_a_row_ + 1;
    next_ns_ = now_ns + interval_ns();
  }

 private:
  uint64_t interval_ns() const { return shortest_interval_ns << std::min(failures_in_a_row_.load(), most_doublings_); }

  uint32_t most_doublings_;
  std::atomic<uint64_t> next_ns_ = 0;
  std::atomic<uint32_t> failures_ = 0;
  std::atomic<uint32_t> failures_in_a_row_ = 0;
};

}  // namespace warpsight::agent
