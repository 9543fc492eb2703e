// Which kernels can be run again unseen, and that such a run writes nothing.
#include "target/nvidia/rewrite/echo.h"

#include <gtest/gtest.h>

#include <regex>

#include "base/text.h"
#include "collect/measure/built_in.h"
#include "target/nvidia/rewrite/twin_module.h"
#include "unit/inputs.h"

namespace warpsight::rewrite {
namespace {

class Echo : public testing::TestWithParam<const char*> {
 protected:
  static EchoPlan plan_of(std::string_view name) {
    const binary::Cubin& cubin = test::steering(GetParam());
    return plan_echo(cubin, test::decode_kernel(cubin, name), {});
  }
};
using Sources = std::set<PointerSources>;

TEST_P(Echo, NeedsNoMemoryWhereOnlyArgumentsSteer) {
  for (const char* name :
       {"arguments", "arguments_through_shared", "arguments_with_texture", "arguments_with_printf"}) {
    const EchoPlan plan = plan_of(name);
    EXPECT_EQ(plan.why_not, "") << name;
    EXPECT_FALSE(plan.needs_memory) << name;
  }
}

TEST_P(Echo, KnowsWhichArgumentsSteer) {
  const std::vector<bool> steering = plan_of("arguments").steering_arguments;
  ASSERT_EQ(steering.size(), 16U);
  EXPECT_EQ(std::vector(steering.begin() + 8, steering.end()),
            std::vector({true, true, true, true, false, false, false, false}));
}

TEST_P(Echo, KeepsTheLoadsThatSteerAndNamesTheirPointers) {
  const EchoPlan gather = plan_of("loaded_index");
  EXPECT_EQ(gather.steering_reads, Sources({{0}}));
  EXPECT_EQ(gather.writes, Sources({{2}}));
  for (const char* name : {"loaded_through_shared", "loaded_through_stack", "loaded_by_callee"}) {
    const EchoPlan plan = plan_of(name);
    EXPECT_TRUE(plan.why_not.empty() && plan.needs_memory) << name;
    ASSERT_FALSE(plan.steering_reads.empty()) << name;
    for (const PointerSources& sources : plan.steering_reads) EXPECT_EQ(std::ranges::count(sources, 0), 1) << name;
  }
  EXPECT_EQ(plan_of("loaded_pointer").writes, Sources({PointerSources()}));
  EXPECT_TRUE(plan_of("loaded_variable").needs_memory);
  EXPECT_TRUE(plan_of("constant").needs_memory);
}

TEST_P(Echo, GoesWithoutTheAddressOfAStoreThatAnAtomicPlaces) {
  const EchoPlan plan = plan_of("arguments_appending");
  EXPECT_EQ(plan.why_not, "");
  ASSERT_EQ(plan.misplaced.size(), 1U);
  const sass::Program program = test::decode_kernel(test::steering(GetParam()), "arguments_appending");
  EXPECT_TRUE(contains(program.instructions[*plan.misplaced.begin()].text, "STG"));
  EXPECT_TRUE(plan_of("loaded_index").misplaced.empty());
}

TEST_P(Echo, IsRefusedWhereWhatSteersCannotBeHadAgain) {
  EXPECT_TRUE(contains(plan_of("atomic_placing_a_load").why_not, "atomics"));
  EXPECT_TRUE(contains(plan_of("atomic").why_not, "atomics"));
  EXPECT_TRUE(contains(plan_of("polled").why_not, "polls"));
  EXPECT_TRUE(contains(plan_of("texel").why_not, "texture"));
  EXPECT_TRUE(contains(plan_of("heap").why_not, "not its own"));
}

INSTANTIATE_TEST_SUITE_P(Architectures, Echo, testing::Values("sm_75", "sm_90", "sm_120"));

// The oracle is nvdisasm's text of the silenced module.
TEST(SilencedTwin, WritesNothingAndDiffersFromItsTwinOnlyInGuards) {
  const std::regex writes(R"((STG|ST|ATOM|ATOMG|RED|REDG|SUST|SUATOM|SURED|CALL\.ABS)[. ])");
  const std::regex reads(R"((LDG|LD|LDGSTS|TEX|TLD|TLD4|SULD)[. ])");
  size_t silenced = 0;
  for (const binary::Cubin* cubin :
       {&test::steering("sm_90"), &test::shapes_of_code("sm_90"), &test::late_results("sm_90")}) {
    std::vector<std::tuple<std::string, bool, sass::Word>> originals;
    std::vector<sass::Word> words;
    for (const binary::Function& function : cubin->functions()) {
      if (!function.is_kernel) continue;
      const sass::Program program = test::decode_kernel(*cubin, function.name);
      const std::vector<Probe> probes = measure::BuiltIns(program).plan_counts(measure::Coverage::fewest_probes);
      const EchoPlan plan = plan_echo(*cubin, program, probes);
      if (!plan.why_not.empty()) continue;
      const RewrittenKernel twin = rewrite_kernel(program, cubin->resources(function).registers, probes);
      const binary::Cubin silent(silence(build_twin_module(*cubin, program, twin).image, twin, plan.silenced));
      const Bytes code = silent.code(*silent.find_kernel(function.name));
      const RewrittenPart& part = twin.parts.front();
      for (size_t at = 0; at < part.position.size(); ++at) {
        words.push_back(read_at<sass::Word>(code, size_t{part.position[at]} * binary::instruction_bytes));
        const bool never_returns = program.instructions[at].transfer == ir::Transfer::trap;
        originals.emplace_back(never_returns ? "" : program.instructions[at].text, plan.needs_memory,
                               part.words[part.position[at]]);
      }
    }
    const std::vector<std::string> lines = test::disassemble(cubin->arch(), words);
    for (size_t at = 0; at < lines.size(); ++at) {
      auto [text, needs_memory, before] = originals[at];
      if (text.starts_with('@')) text.erase(0, text.find(' ') + 1);
      const auto is = [&text = text](const std::regex& kind) {
        return std::regex_search(text, kind, std::regex_constants::match_continuous);
      };
      const bool must_be_off = is(writes) || (is(reads) && !needs_memory);
      EXPECT_TRUE(!must_be_off || lines[at].starts_with("@!PT ")) << lines[at];
      EXPECT_EQ(before.set(sass::field::guard, 0), words[at].set(sass::field::guard, 0)) << lines[at];
      silenced += must_be_off ? 1 : 0;
    }
  }
  EXPECT_GT(silenced, 30U);
}

}  // namespace
}  // namespace warpsight::rewrite
