// Which launches a kernel that has no echo gives up to its twin.
#include "collect/agent/common/schedule.h"

#include <gtest/gtest.h>

namespace warpsight::agent {
namespace {

struct Work {
  uint64_t scalars = 0;
  uint64_t ns = 0;
  uint32_t blocks = 100;
};

// Their numbers, from 1. Each launch's time is known before the next, unless the program never waits.
std::vector<size_t> probed_among(size_t launches, const std::function<Work(size_t)>& work_of, bool waits = true) {
  Schedule schedule;
  const wire::Blob arguments;
  std::vector<size_t> probed;
  for (size_t launch = 1; launch <= launches; ++launch) {
    const Work work = work_of(launch);
    const std::shared_ptr<Series> series =
        schedule.series_of({{work.blocks, 1, 1}, {256, 1, 1}}, work.scalars, &arguments);
    const bool probes = schedule.on_launch(*series).may_be_probed;
    if (probes) schedule.on_probed(*series);
    if (probes) probed.push_back(launch);
    if (waits) schedule.on_timed(series, {probes ? work.ns * 14 / 10 : work.ns, probes});
  }
  return probed;
}
using Numbers = std::vector<size_t>;

TEST(Schedule, SparesTheFirstLaunchAndThenProbesEverFewer) {
  EXPECT_EQ(probed_among(1, [](size_t) { return Work{0, 50'000}; }), Numbers());
  EXPECT_EQ(probed_among(3000, [](size_t) { return Work{0, 50'000}; }), Numbers({2, 64, 2048}));
}

TEST(Schedule, ExpectsQueuedLaunchesToTakeAsLongAsThoseThatEnded) {
  Schedule schedule;
  const std::shared_ptr<Series> series = schedule.series_of({{100, 1, 1}, {256, 1, 1}}, 0, nullptr);
  schedule.on_launch(*series, 8);
  EXPECT_EQ(schedule.expected_total_ns(), 0U);
  schedule.on_timed(series, {100'000});
  schedule.on_timed(series, {300'000});
  EXPECT_EQ(schedule.expected_total_ns(), 8 * 200'000U);
}

TEST(Schedule, ProbesARareSeriesThatComesLate) {
  const auto work = [](size_t launch) { return launch % 500 == 0 ? Work{1, 9'000'000} : Work{0, 3000}; };
  EXPECT_EQ(probed_among(1000, work, false), Numbers({2, 64, 1000}));
}

TEST(Schedule, TakesAStepsNumberForNoNewWork) {
  const auto work = [](size_t launch) { return Work{launch, 50'000}; };
  EXPECT_LE(probed_among(5000, work).size(), 2U);
  EXPECT_EQ(probed_among(5000, work, false).size(), 1U);
}

TEST(Schedule, FollowsWorkThatGrowsWithTheData) {
  const std::vector<uint64_t> levels_us = {20, 20, 20, 70, 70, 190, 1000, 2400, 940, 130, 20};
  const Numbers probed =
      probed_among(levels_us.size(), [&](size_t level) { return Work{level, 1000 * levels_us[level - 1]}; });
  EXPECT_EQ(std::ranges::count(probed, 8), 1);
}

TEST(Schedule, KeepsTheTimesOfASweepOverSizes) {
  EXPECT_EQ(probed_among(12, [](size_t step) { return Work{step, uint64_t{2000} << step, 1U << step}; }), Numbers());
}

TEST(Schedule, TakesUnsetBytesThatRepeatForNoNewWork) {
  Schedule schedule;
  const wire::Blob arguments;
  const auto series_of = [&](uint64_t scalars) {
    return schedule.series_of({{100, 1, 1}, {256, 1, 1}}, scalars, &arguments);
  };
  uint64_t scalars = 0;
  while (++scalars <= Schedule::most_series) {
    const std::shared_ptr<Series> series = series_of(scalars);
    const bool probes = schedule.on_launch(*series).may_be_probed;
    if (probes) schedule.on_probed(*series);
    schedule.on_timed(series, {50'000, probes});
  }
  // Each comes twice before its time does.
  for (; scalars < 1000; ++scalars) {
    schedule.on_launch(*series_of(scalars));
    ASSERT_FALSE(schedule.on_launch(*series_of(scalars)).may_be_probed) << scalars;
  }
  schedule.on_timed(series_of(999), {9'000'000});
  EXPECT_TRUE(schedule.on_launch(*series_of(999)).may_be_probed);
}

TEST(Schedule, DoesNotProbeOneSeriesForAnotherOfItsShape) {
  const auto work = [](size_t launch) { return launch % 20 == 0 ? Work{1, 900'000} : Work{0, 50'000}; };
  // The second launch of each.
  EXPECT_EQ(probed_among(60, work), Numbers({2, 40}));
}

TEST(Schedule, ProbesASeriesAgainWhenItsOwnWorkChanges) {
  const auto work = [](size_t launch) { return Work{0, launch < 20 ? 50'000U : 900'000U}; };
  EXPECT_EQ(probed_among(60, work), Numbers({2, 21}));
}

TEST(Schedule, TriesEverMoreSeldomWhereTheTwinCannotRun) {
  Schedule schedule;
  const std::shared_ptr<Series> series = schedule.series_of({{100, 1, 1}, {256, 1, 1}}, 0, nullptr);
  std::vector<size_t> tried;
  for (size_t launch = 1; launch <= 1'000'000; ++launch) {
    if (!schedule.on_launch(*series).may_be_probed) continue;
    schedule.on_missed();
    tried.push_back(launch);
  }
  // Every launch from 2 to 34, and then at steps of an eighth: log(1e6 / 34) / log(9 / 8) is 87.
  EXPECT_EQ(tried.at(32), 34U);
  EXPECT_NEAR(static_cast<double>(tried.size()), 33 + 87, 2);
  EXPECT_GE(tried.back(), 1'000'000U * 8 / 9);
  schedule.on_twin_loaded();
  EXPECT_TRUE(schedule.on_launch(*series).may_be_probed);
}

TEST(Schedule, GivesUpFewLaunchesOfAKernelThatNeverRepeats) {
  const auto work = [](size_t launch) { return Work{launch, 1000 * (1 + launch * 7919 % 9973)}; };
  EXPECT_LT(probed_among(100'000, work).size(), 120U);
}

}  // namespace
}  // namespace warpsight::agent
