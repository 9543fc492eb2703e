#include "collect/measure/warps/sm_clock.h"

#include <algorithm>
#include <cmath>

namespace warpsight::measure {
namespace {

constexpr double cycles_in_a_stretch = 50'000;
constexpr double fewest_ns_for_a_rate = 3200;  // a hundred of the timer's steps
constexpr int64_t longest_timer_step_ns = 2048;

}  // namespace

SmClock::SmClock(std::vector<rewrite::Moment> moments) : origin_(std::ranges::min(moments, {}, &rewrite::Moment::ns)) {
  std::ranges::sort(moments, {}, [&](const rewrite::Moment& moment) { return cycles_at(moment.clock); });
  const auto point_of = [&](const rewrite::Moment& moment) {
    return Point{cycles_at(moment.clock), static_cast<double>(moment.ns - origin_.ns)};
  };
  for (size_t next = 0; next < moments.size();) {
    const double stretch_end = point_of(moments[next]).cycles + cycles_in_a_stretch;
    Point sum;
    double count = 0;
    for (; next < moments.size() && point_of(moments[next]).cycles < stretch_end; ++next, ++count) {
      sum.cycles += point_of(moments[next]).cycles;
      sum.ns += point_of(moments[next]).ns;
    }
    points_.push_back({sum.cycles / count, std::max(sum.ns / count, points_.empty() ? 0 : points_.back().ns)});
  }
  const double cycles = point_of(moments.back()).cycles - point_of(moments.front()).cycles;
  const double ns = point_of(moments.back()).ns - point_of(moments.front()).ns;
  if (cycles <= 0 || ns <= 0) return;
  ns_per_cycle_ = ns / cycles;
  if (ns >= fewest_ns_for_a_rate) khz_ = static_cast<uint32_t>(std::min(1e6 / ns_per_cycle_, 1e9));
}

// The clock may have wrapped in between.
double SmClock::cycles_at(uint64_t clock) const {
  constexpr unsigned unused_bits = 64 - rewrite::Moment::clock_bits;
  return static_cast<double>(static_cast<int64_t>((clock - origin_.clock) << unused_bits) >> unused_bits);
}

uint64_t SmClock::time_of(uint64_t clock) const {
  const double cycles = cycles_at(clock);
  const auto after = std::ranges::upper_bound(points_, cycles, {}, &Point::cycles);
  const Point& near = after == points_.begin() ? *after : *std::prev(after);
  const bool is_between = after != points_.begin() && after != points_.end();
  const double slope = is_between ? (after->ns - near.ns) / (after->cycles - near.cycles) : ns_per_cycle_;
  return origin_.ns + std::llround(near.ns + (cycles - near.cycles) * slope);
}

uint64_t SmClock::time_of(rewrite::Moment moment) const {
  const uint64_t time = time_of(moment.clock);
  const auto difference = static_cast<int64_t>(time - moment.ns);
  return difference >= -longest_timer_step_ns && difference <= longest_timer_step_ns ? time : moment.ns;
}

}  // namespace warpsight::measure
