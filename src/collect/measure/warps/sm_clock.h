// Brings one multiprocessor's clock to the time that the whole GPU shares.
//
// The clocks of different multiprocessors start apart and drift, and their rate changes under load. The GPU's timer is
// common to all, but moves in steps of 32 ns or more. So the readings of both are averaged over short stretches, and
// times are read off the line through those points.
#pragma once

#include "target/nvidia/rewrite/probe.h"

namespace warpsight::measure {

class SmClock {
 public:
  // At least one.
  explicit SmClock(std::vector<rewrite::Moment> moments);

  uint64_t time_of(uint64_t clock) const;
  // The timer's own reading if the clock cannot be right, as after the warp was moved to another multiprocessor.
  uint64_t time_of(rewrite::Moment moment) const;
  // 0 if the readings are too close together to tell.
  uint32_t khz() const { return khz_; }

 private:
  // From the origin.
  struct Point {
    double cycles = 0;
    double ns = 0;
  };

  double cycles_at(uint64_t clock) const;

  rewrite::Moment origin_;
  std::vector<Point> points_;
  double ns_per_cycle_ = 0.5;
  uint32_t khz_ = 0;
};

}  // namespace warpsight::measure
