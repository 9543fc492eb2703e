#include "collect/agent/common/window.h"

#include <gtest/gtest.h>

#include <thread>

namespace warpsight::agent {
namespace {

using Names = std::vector<std::string>;

TEST(Ranges, PushedOnesBelongToTheirThreadAndDomain) {
  Ranges ranges;
  const int domain = 0;
  EXPECT_EQ(ranges.pop(nullptr), -1);
  EXPECT_EQ(ranges.push(nullptr, "outer"), 0);
  const uint64_t started = ranges.start("everywhere");
  EXPECT_EQ(ranges.push(&domain, "library"), 0);
  EXPECT_EQ(ranges.enclosing(), (Names{"outer", "everywhere", "library"}));
  std::jthread([&] { EXPECT_EQ(ranges.enclosing(), Names{"everywhere"}); }).join();
  ranges.pop(nullptr);
  ranges.end(started);
  EXPECT_EQ(ranges.enclosing(), Names{"library"});
}

TEST(Window, SkipsAndCountsEachKernelInsideTheRange) {
  Ranges ranges;
  ranges.push(nullptr, "step 0");
  Window window({.launch_skip = 1, .launch_count = 2, .range = "step *", .kill = true}, ranges);
  std::atomic<uint64_t> first = 0;
  std::atomic<uint64_t> second = 0;
  EXPECT_FALSE(window.admits(first, true, 1));
  EXPECT_TRUE(window.admits(first, true, 2));
  ranges.pop(nullptr);
  EXPECT_FALSE(window.admits(first, true, 3));
  ranges.push(nullptr, "step 1");
  EXPECT_TRUE(window.admits(first, true, 4));
  EXPECT_FALSE(window.admits(first, true, 5));
  EXPECT_FALSE(window.admits(second, true, 6));
  EXPECT_FALSE(window.has_closed(5 + Window::quiet_before_closing_ns));
  EXPECT_TRUE(window.has_closed(6 + Window::quiet_before_closing_ns));
}

TEST(Window, OpensAgainUnlessTheProgramIsToBeKilled) {
  for (const bool kill : {false, true}) {
    Ranges ranges;
    Window window({.profiler_api = true, .opens_ns = 10, .closes_ns = 20, .kill = kill}, ranges);
    std::atomic<uint64_t> seen = 0;
    EXPECT_FALSE(window.admits(seen, true, 10));
    window.set_profiling(true);
    EXPECT_FALSE(window.admits(seen, true, 9));
    EXPECT_TRUE(window.admits(seen, true, 10));
    EXPECT_FALSE(window.admits(seen, true, 20));
    window.set_profiling(false);
    window.set_profiling(true);
    EXPECT_EQ(window.admits(seen, true, 11), !kill);
    EXPECT_EQ(window.has_closed(11), kill);
  }
}

}  // namespace
}  // namespace warpsight::agent
