// How launches are put in classes, and which class a set of counts is given to.
#include "collect/session/classes.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace warpsight::session {
namespace {

class History {
 public:
  History& untouched(uint32_t series, uint64_t ns, size_t times = 1, uint32_t blocks = 100) {
    for (size_t time = 0; time < times; ++time)
      record_.history.add({.grid = {blocks, 1, 1}, .block = {256, 1, 1}}, {series}, ns, false);
    return *this;
  }

  // In a reading of its own, unless it is `with_the_last`.
  History& probed(uint32_t series, uint64_t ns, double issued = 1, bool with_the_last = false) {
    if (!with_the_last) sources_.push_back({&record_, static_cast<uint32_t>(sources_.size()), nullptr, issued});
    record_.history.add({.probed = true, .grid = {100, 1, 1}, .block = {256, 1, 1}}, {series, sources_.back().reading},
                        ns, false);
    return *this;
  }

  Classes classes(const History* first_run = nullptr) const {
    const std::array counted = {&record_};
    const std::array timed = {first_run != nullptr ? &first_run->record_ : &record_};
    return classify({}, std::nullopt, timed, counted, sources_);
  }

 private:
  FunctionRecord record_;
  std::vector<CountSource> sources_;
};

std::vector<uint64_t> launches_in(const Classes& classes) {
  std::vector<uint64_t> counts(classes.all.size());
  std::ranges::transform(classes.all, counts.begin(), [](auto& one) { return one.launches.count; });
  return counts;
}
using Sizes = std::vector<uint64_t>;
using Places = std::vector<std::optional<size_t>>;

TEST(Classes, PutsTheOneWithMostTimeFirstAndGivesEachItsOwnCounts) {
  const Classes classes =
      History().untouched(1, 2000, 189).probed(1, 5000).untouched(2, 400'000, 9).probed(2, 500'000).classes();
  EXPECT_EQ(launches_in(classes), Sizes({10, 190}));
  EXPECT_EQ(classes.of_sources, Places({1, 0}));
  EXPECT_EQ(classes.all[0].estimated_total_ns(), 10 * 400'000U);
}

TEST(Classes, TellsLaunchesApartByTimeWhereTheirArgumentsAgree) {
  const Classes classes = History().untouched(1, 20'000, 20).probed(1, 26'000).untouched(1, 900'000, 3).classes();
  EXPECT_EQ(launches_in(classes), Sizes({3, 21}));
  EXPECT_EQ(classes.of_sources, Places({1}));
}

TEST(Classes, GivesNoClassTheCountsOfLaunchesOfTwo) {
  History history;
  history.untouched(1, 2000, 5).untouched(2, 400'000, 5).probed(1, 3000).probed(2, 500'000, 1, true);
  EXPECT_EQ(history.classes().of_sources, Places({std::nullopt}));
}

TEST(Classes, JoinsSeriesThatDifferOnlyInAStepsNumber) {
  History history;
  for (uint32_t step = 1; step <= 50; ++step)
    step == 6 ? history.probed(step, 150'000) : history.untouched(step, 100'000 + step * 100);
  EXPECT_EQ(launches_in(history.classes()), Sizes({50}));
}

TEST(Classes, KeepsSeriesApartWhoseCountsDiffer) {
  History history;
  history.untouched(1, 3000, 6).probed(1, 4000, 100).untouched(2, 3100, 4).probed(2, 4000, 1000);
  EXPECT_EQ(launches_in(history.classes()), Sizes({7, 5}));
}

TEST(Classes, KeepsTheTimeOfAProbedLaunchThatIsLikeNoOther) {
  const Classes classes = History().untouched(1, 20'000).probed(2, 2'400'000).untouched(3, 20'000).classes();
  EXPECT_EQ(launches_in(classes), Sizes({1, 2}));
  EXPECT_EQ(classes.all[0].estimated_total_ns(), 2'400'000U);
}

TEST(Classes, TakesNoInterruptedLaunchForAClass) {
  EXPECT_EQ(launches_in(History().untouched(1, 50'000, 200).untouched(1, 300'000).classes()), Sizes({201}));
}

TEST(Classes, MatchesASecondRunsLaunchesByTheirOrder) {
  History first;
  first.untouched(1, 20'000).untouched(2, 2'000'000).untouched(3, 200'000);
  EXPECT_EQ(History().probed(1, 1).probed(2, 1).probed(3, 1).classes(&first).of_sources, Places({2, 0, 1}));
}

RC_GTEST_PROP(Classes, HoldEveryLaunchOnce, ()) {
  History history;
  uint64_t untouched_ns = 0;
  const size_t launches = *rc::gen::inRange(1, 200);
  for (size_t launch = 0; launch < launches; ++launch) {
    const uint32_t series = *rc::gen::inRange(0, 5);
    const uint64_t ns = uint64_t{*rc::gen::inRange(0U, 64U)} << *rc::gen::inRange(0, 24);
    const bool probed = *rc::gen::inRange(0, 8) == 0;
    probed ? history.probed(series, ns) : history.untouched(series, ns, 1, 100 << *rc::gen::inRange(0, 2));
    untouched_ns += probed ? 0 : ns;
  }
  const Classes classes = history.classes();
  uint64_t held = 0;
  for (const profile::LaunchClass& one : classes.all) {
    held += one.launches.count;
    untouched_ns -= one.launches.untouched.value_or(profile::Timing()).total_ns;
  }
  RC_ASSERT(held == launches && untouched_ns == 0U);
  RC_ASSERT(std::ranges::is_sorted(classes.all, std::greater(), &profile::LaunchClass::estimated_total_ns));
}

}  // namespace
}  // namespace warpsight::session
