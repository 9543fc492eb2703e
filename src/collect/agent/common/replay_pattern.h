// How the time of a graph's replay divides among its kernels and copies. It is learned from replays in which each of
// them was timed, and applied to those that were timed as a whole, which costs the program far less.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

namespace warpsight::agent {

struct Interval {
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;

  uint64_t ns() const { return end_ns - start_ns; }
  bool operator==(const Interval&) const = default;
};

// `is_steady` may be asked by any thread, and the rest by one at a time.
class ReplayPattern {
 public:
  // The parts of one replay, in any order. There is at least one. False if it is unlike the one before, and so
  // is not used to divide others.
  bool learn(const std::vector<Interval>& parts);
  // The parts that were accepted last, in their order, as they would lie in `whole`. Timing them had widened the gaps,
  // so those give way first, and the parts keep their lengths if they can.
  std::vector<Interval> divide(Interval whole);
  // Whether the latest replays were alike, so that the next is likely to be.
  bool is_steady() const;

 private:
  // Since the start of the replay: the time in which some part ran, and the rest.
  struct Moment {
    uint64_t busy_ns = 0;
    uint64_t idle_ns = 0;
  };

  std::vector<std::pair<Moment, Moment>> parts_;
  Moment end_;
  std::vector<uint64_t> latest_lengths_ns_;
  uint64_t last_whole_ns_ = 0;
  std::atomic<uint32_t> alike_in_a_row_ = 0;
};

}  // namespace warpsight::agent
