#include "target/nvidia/sass/early_start.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace warpsight::sass {
namespace {

// It opens its file twice, as nvdisasm does.
TEST(EarlyStarts, AProcessThatWasStartedBeforeReadsTheInput) {
  const std::vector<std::string> command = {"/bin/sh", "-c", R"(: < "$0"; cat "$0")"};
  EarlyStarts starts(2, std::chrono::seconds(60));
  EXPECT_FALSE(starts.run(command, as_bytes("too soon")));
  for (const std::string_view input : {"one", "two", "three"}) {
    const std::optional<Completed> completed = starts.run(command, as_bytes(input));
    if (!completed) GTEST_SKIP() << "the temporary folder has no leases";
    EXPECT_EQ(completed->output, input);
  }
}

}  // namespace
}  // namespace warpsight::sass
