#include "collect/measure/warps/warps.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "collect/measure/warps/sm_clock.h"

namespace warpsight::measure::warps_test {
namespace {

constexpr uint64_t today_ns = 1'800'000'000'000'000'000;

// The clock wraps, and its rate drops by a tenth halfway.
RC_GTEST_PROP(SmClock, FindsTheTimeBetweenTheTimersSteps, (uint16_t cycles_before_wrap, bool coarse)) {
  const uint64_t step_ns = coarse ? 1024 : 32;
  const auto clock_at = [&](uint64_t ns) {
    const uint64_t cycles = ns < 1'000'000 ? 2 * ns : 2'000'000 + (ns - 1'000'000) * 18 / 10;
    return (cycles - cycles_before_wrap) % (uint64_t{1} << rewrite::Moment::clock_bits);
  };
  std::vector<rewrite::Moment> moments;
  for (uint64_t ns = 0; ns < 2'000'000; ns += 331) moments.push_back({clock_at(ns), today_ns + ns / step_ns * step_ns});
  const SmClock clock(moments);
  const uint64_t ns =
      *rc::gen::resize(100, rc::gen::inRange<uint64_t>(50'000, 950'000)) + *rc::gen::element(0, 1'000'000);
  // The timer reads half a step early on average, on every multiprocessor alike.
  RC_ASSERT(std::abs(static_cast<int64_t>(clock.time_of(clock_at(ns)) + step_ns / 2 - today_ns - ns)) <=
            static_cast<int64_t>(step_ns / 8));
  RC_ASSERT(clock.khz() / 10'000 == 189U || clock.khz() / 10'000 == 190U);
  RC_ASSERT(clock.time_of({clock_at(ns) + 1'000'000, today_ns + ns}) == today_ns + ns);
}

RC_GTEST_PROP(Warps, AnyRecordsAreFoldedOrRefused, (const std::vector<uint64_t>& words, bool with_marks)) {
  const Bytes memory(reinterpret_cast<const uint8_t*>(words.data()), words.size() * sizeof(uint64_t));
  profile::WarpTimeline launch{.grid = {100, 1, 1}, .block = {33, 1, 1}};
  try {
    fold_warps(rewrite::read_times(memory, with_marks ? 64 : 32, with_marks ? 40'000 : 0), {64, 2}, launch);
  } catch (const Error&) {
    RC_SUCCEED();
  }
  RC_ASSERT(launch.warps_launched == 200U && launch.warps.size() <= words.size() / 4);
  for (const profile::MarkPass& pass : launch.passes) RC_ASSERT(pass.warp < launch.warps.size());
}

TEST(Marks, AreLinesOrOffsets) {
  EXPECT_EQ(MarkRequest::parse("./a b:é.cu:40").file, "a b:é.cu");
  EXPECT_EQ(MarkRequest::parse("0x1a0").number, MarkRequest::parse("416").number);
  for (const char* bad : {"", "a.cu", "a.cu:", "a.cu:0", ":4", "a.cu:4-5", "0x1a1", "-16", "0x", "a.cu:99999999999"})
    EXPECT_THROW(MarkRequest::parse(bad), Error) << bad;
}

}  // namespace
}  // namespace warpsight::measure::warps_test
