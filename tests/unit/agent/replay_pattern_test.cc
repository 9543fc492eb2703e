#include "collect/agent/common/replay_pattern.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

namespace warpsight::agent {
namespace {

using Intervals = std::vector<Interval>;

// 30 us of work in 100: two that overlap, a gap of 70 us, and a third.
const Intervals three_parts = {{1'090'000, 1'100'000}, {1'000'000, 1'015'000}, {1'005'000, 1'020'000}};

void learn_until_steady(ReplayPattern& pattern) {
  for (int replay = 0; replay < 8; ++replay) {
    EXPECT_FALSE(pattern.is_steady());
    pattern.learn(three_parts);
  }
  EXPECT_TRUE(pattern.is_steady());
}

TEST(ReplayPattern, ShortensTheGapsFirst) {
  ReplayPattern pattern;
  learn_until_steady(pattern);
  EXPECT_EQ(pattern.divide({0, 37'000}), (Intervals{{27'000, 37'000}, {0, 15'000}, {5'000, 20'000}}));
  EXPECT_TRUE(pattern.is_steady());
}

TEST(ReplayPattern, ScalesThePartsIfTheGapsCannotExplainTheWhole) {
  ReplayPattern pattern;
  learn_until_steady(pattern);
  EXPECT_EQ(pattern.divide({0, 15'000}), (Intervals{{10'000, 15'000}, {0, 7'500}, {2'500, 10'000}}));
  learn_until_steady(pattern);
  EXPECT_EQ(pattern.divide({0, 200'000}), (Intervals{{180'000, 200'000}, {0, 30'000}, {10'000, 40'000}}));
  EXPECT_FALSE(pattern.is_steady());
}

TEST(ReplayPattern, DoesNotDivideByOneOddReplay) {
  ReplayPattern pattern;
  learn_until_steady(pattern);
  EXPECT_FALSE(pattern.learn({{0, 5'000'000}, {0, 15'000}, {5'000, 20'000}}));
  EXPECT_FALSE(pattern.is_steady());
  EXPECT_EQ(pattern.divide({0, 37'000}), (Intervals{{27'000, 37'000}, {0, 15'000}, {5'000, 20'000}}));
}

TEST(ReplayPattern, IsUnsteadyWhenWholeReplaysDiffer) {
  ReplayPattern pattern;
  learn_until_steady(pattern);
  pattern.divide({0, 40'000});
  pattern.divide({0, 80'000});
  EXPECT_FALSE(pattern.is_steady());
}

TEST(ReplayPattern, IsUnsteadyWhenTimeMovesBetweenKernels) {
  ReplayPattern pattern;
  for (uint64_t replay = 0; replay < 100; ++replay) {
    const uint64_t middle_ns = replay % 2 == 0 ? 20'000 : 80'000;
    pattern.learn({{0, middle_ns}, {middle_ns, 100'000}});
    EXPECT_FALSE(pattern.is_steady());
  }
}

RC_GTEST_PROP(ReplayPattern, PartsFillTheWhole, ()) {
  const auto times = rc::gen::inRange<uint64_t>(1, 1'000'000);
  Intervals parts(*rc::gen::inRange(1, 20));
  for (Interval& part : parts) {
    part.start_ns = *times;
    part.end_ns = part.start_ns + *times;
  }
  const Interval whole{5, 5 + *times};
  ReplayPattern pattern;
  pattern.learn(parts);
  const Intervals divided = pattern.divide(whole);
  RC_ASSERT(std::ranges::min(divided, {}, &Interval::start_ns).start_ns == whole.start_ns);
  RC_ASSERT(std::ranges::max(divided, {}, &Interval::end_ns).end_ns == whole.end_ns);
  RC_ASSERT(std::ranges::all_of(divided, [](Interval part) { return part.start_ns <= part.end_ns; }));
}

}  // namespace
}  // namespace warpsight::agent
