#include "collect/agent/common/backoff.h"

#include <gtest/gtest.h>

namespace warpsight::agent {
namespace {

constexpr uint64_t millisecond_ns = 1'000'000;

TEST(Backoff, CostsAProgramThatIsNeverIdleLittleOfAnHour) {
  Backoff backoff(16);
  std::vector<int64_t> waits_ms;
  for (uint64_t now_ns = 0; now_ns < 3'600'000 * millisecond_ns; now_ns += 10 * millisecond_ns) {
    if (!backoff.take_turn(now_ns)) continue;
    waits_ms.push_back(backoff.patience().count());
    backoff.note(false, now_ns);
  }
  // Try n comes after 0.1 * (2^n - 2) s.
  ASSERT_EQ(waits_ms.size(), 15U);
  waits_ms.resize(5);
  EXPECT_EQ(waits_ms, (std::vector<int64_t>{5, 20, 80, 320, 320}));
}

TEST(Backoff, KeepsItsPatienceAfterASuccess) {
  Backoff backoff(16);
  backoff.note(false, 0);
  backoff.note(true, 0);
  EXPECT_EQ(backoff.patience().count(), 20);
  EXPECT_FALSE(backoff.take_turn(99 * millisecond_ns));
  EXPECT_TRUE(backoff.take_turn(100 * millisecond_ns));
  EXPECT_FALSE(backoff.take_turn(100 * millisecond_ns));
}

}  // namespace
}  // namespace warpsight::agent
