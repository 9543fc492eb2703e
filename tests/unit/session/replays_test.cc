// Which launches are replayed for their counters.
#include "collect/measure/counters/replays.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace warpsight::session::replays_test {
namespace {

class Replays : public testing::Test {
 protected:
  void add_kernel(uint32_t function, std::string name, uint64_t time_ns) {
    FunctionRecord& record = process_.functions[function] = {std::move(name)};
    record.is_chosen = true;
    record.shapes[{}].untouched.add(time_ns);
  }
  wire::ReplayAnswer ask(wire::ReplayQuestion question) { return chooser_.answer(question, process_, why_not_); }
  const std::string& why_not() const { return why_not_; }

 private:
  ProcessRecords process_;
  ReplayChooser chooser_{nullptr, nullptr};
  std::string why_not_;
};

TEST_F(Replays, TakeTheFirstKernelsAtOnceAndLaterOnesOnlyIfHot) {
  for (uint32_t function = 1; function <= 16; ++function) {
    add_kernel(function, "early", 1'000'000);
    EXPECT_TRUE(ask({function, 1, false, true}).now);
  }
  add_kernel(17, "cold", 1000);
  add_kernel(18, "hot", 5'000'000);
  EXPECT_FALSE(ask({18, 1, false, true}).now);
  EXPECT_FALSE(ask({17, 2, false, true}).now);
  EXPECT_TRUE(contains(why_not(), "hottest"));
  for (const uint64_t launch : {2, 4, 8}) {
    const wire::ReplayAnswer answer = ask({18, launch, false, true});
    EXPECT_TRUE(answer.now && answer.ask_again == (launch != 8));
  }
}

TEST_F(Replays, NeverTakeAKernelThatOthersMayWaitFor) {
  add_kernel(1, "_Z40ncclDevKernel_AllReduce_Sum_f32_RING_LL", 1000);
  add_kernel(2, "plain", 1000);
  EXPECT_FALSE(ask({1, 1, false, true}).ask_again);
  EXPECT_TRUE(contains(why_not(), "communicates"));
  EXPECT_FALSE(ask({2, 1, true, true}).now);
  const wire::ReplayAnswer beside_another = ask({2, 1, false, false});
  EXPECT_TRUE(!beside_another.now && beside_another.ask_again);
}

}  // namespace
}  // namespace warpsight::session::replays_test
