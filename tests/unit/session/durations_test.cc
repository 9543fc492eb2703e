#include "collect/session/durations.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <numeric>
#include <random>

namespace warpsight::session {
namespace {

RC_GTEST_PROP(Durations, AreExactButForTheMedianOfMany, (uint32_t seed)) {
  std::mt19937 random(seed);
  std::vector<uint64_t> times(2 * (random() % 2000) + 1);
  Durations durations;
  for (uint64_t& ns : times) durations.add(ns = 1000 + random() % 1'000'000);
  std::ranges::sort(times);
  const profile::Timing timing = durations.summary().value();
  RC_ASSERT(timing.launches == times.size() && timing.min_ns == times.front() && timing.max_ns == times.back());
  RC_ASSERT(timing.total_ns == std::accumulate(times.begin(), times.end(), uint64_t{0}));
  const auto median = static_cast<double>(times[times.size() / 2]);
  RC_ASSERT(std::abs(static_cast<double>(timing.median_ns) - median) <= (times.size() <= 1024 ? 0 : 0.004 * median));
}

TEST(Durations, StayFewHoweverManyAreAdded) {
  Durations durations;
  for (uint64_t ns = 1 << 20; ns < 2 << 20; ++ns) durations.add(ns);
  EXPECT_LE(durations.bins().size(), 1024U + 256);
}

}  // namespace
}  // namespace warpsight::session
