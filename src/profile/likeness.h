// When two launches are taken to do like work. The agent probes by this, and the recorder makes its classes by it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <tuple>

namespace warpsight::profile {

struct Shape {
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  uint32_t dynamic_shared_bytes = 0;

  uint64_t blocks() const { return uint64_t{grid[0]} * grid[1] * grid[2]; }
  uint64_t threads() const { return blocks() * block[0] * block[1] * block[2]; }
  auto fields() { return std::tie(grid, block, dynamic_shared_bytes); }
  friend auto operator<=>(const Shape&, const Shape&) = default;
};

// The most that two launches of one class differ by, as a ratio. The agent is stricter, so that each of the recorder's
// classes has a launch that the agent took for a kind of its own.
inline constexpr double spread_in_a_class = 1.3;
inline constexpr double spread_in_the_agent = 1.15;
// Brief launches jitter by about this, whatever they do.
inline constexpr double jitter_ns = 800;
// What probes can make of a launch's time. A short one also pays for fetching code that has not run before.
inline constexpr double least_probed_ratio = 0.7;
inline constexpr double most_probed_ratio = 3.5;
inline constexpr double cold_twin_ns = 12'000;

inline bool are_within(double one, double other, double ratio, double slack = 0) {
  return std::max(one, other) <= ratio * std::min(one, other) + slack;
}

inline bool have_like_times(uint64_t one_ns, uint64_t other_ns, double ratio) {
  return are_within(static_cast<double>(one_ns), static_cast<double>(other_ns), ratio, jitter_ns);
}

inline bool have_like_shapes(const Shape& one, const Shape& other, double ratio) {
  return one.block == other.block && are_within(one.dynamic_shared_bytes, other.dynamic_shared_bytes, ratio) &&
         are_within(static_cast<double>(one.blocks()), static_cast<double>(other.blocks()), ratio);
}

inline bool may_be_its_probed_time(uint64_t probed_ns, uint64_t untouched_ns) {
  const auto probed = static_cast<double>(probed_ns);
  const auto untouched = static_cast<double>(untouched_ns);
  return probed + cold_twin_ns / 2 >= least_probed_ratio * untouched &&
         probed <= most_probed_ratio * untouched + cold_twin_ns;
}

}  // namespace warpsight::profile
