// Pairing, the diff of code and the gate's view of findings, on made-up kernels.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "analysis/compare/gate.h"
#include "target/nvidia/sass/instruction.h"

namespace warpsight::compare::compare_test {
namespace {

TEST(CodeDiff, NamesAreDroppedAndNothingElse) {
  EXPECT_EQ(sass::without_names("@!P2 LDG.E.128 R4, desc[UR6][R8.64+0x10]"), "@!P LDG.E.128 R, desc[UR][R.64+0x10]");
  EXPECT_EQ(sass::without_names("FFMA R1, -R2.reuse, c[0x0][0x210], RZ"), "FFMA R, -R, c[0x0][0x210], RZ");
  EXPECT_EQ(sass::without_names("@UP0 BRA 0x1f0"), "@UP BRA label");
  EXPECT_EQ(sass::without_names("BSSY B1, 0x2a0"), "BSSY B, label");
  EXPECT_EQ(sass::without_names("R2P PR, R0.B1, 0x7e"), "R2P PR, R.B1, 0x7e");
  EXPECT_EQ(sass::without_names("WARPSYNC 0xffff"), "WARPSYNC 0xffff");
}

// An instruction for each number, which picks its opcode and its line.
profile::Kernel listing_of(const std::vector<uint8_t>& numbers, uint32_t first_line, uint32_t first_register) {
  profile::Kernel kernel;
  for (const uint8_t number : numbers) {
    const auto index = static_cast<uint32_t>(kernel.listing.instructions.size());
    kernel.listing.instructions.push_back(
        {.offset = 16 * index,
         .text = fmt::format("OP{}X R{}, R{}", number % 7, first_register + index, number),
         .location = index});
    kernel.listing.locations.push_back({{"a.cu", first_line + number / 16}});
  }
  return kernel;
}

RC_GTEST_PROP(CodeDiff, MovedLinesAndRenamedRegistersAreNoChange, (const std::vector<uint8_t>& numbers)) {
  RC_ASSERT(diff_code(listing_of(numbers, 1, 0), listing_of(numbers, 11, 40)).identical);
}

RC_GTEST_PROP(CodeDiff, HunksAreJustWhatOneSideHasMore,
              (const std::vector<uint8_t>& before, const std::vector<uint8_t>& after)) {
  std::map<std::string, int> expected;
  for (const uint8_t number : before) --expected[fmt::format("OP{}X R, R", number % 7)];
  for (const uint8_t number : after) ++expected[fmt::format("OP{}X R, R", number % 7)];
  for (const Hunk& hunk : diff_code(listing_of(before, 1, 0), listing_of(after, 5, 3)).hunks) {
    for (const Repeated& added : hunk.added) RC_ASSERT((expected[added.text] -= added.count) >= 0);
    for (const Repeated& removed : hunk.removed) RC_ASSERT((expected[removed.text] += removed.count) <= 0);
  }
  for (const auto& [text, left] : expected) RC_ASSERT(left == 0);
}

TEST(CodeDiff, FindsOneChangeAmongThousandsOfLines) {
  std::array<profile::Kernel, 2> kernels;
  for (uint32_t side = 0; side < 2; ++side) {
    for (uint32_t index = 0; index < 1100; ++index) {
      kernels[side].listing.instructions.push_back({.text = fmt::format("MOV R1, {}", index), .location = index});
      kernels[side].listing.locations.push_back({{"a.cu", 1 + index + 10 * side}});
    }
  }
  kernels[1].listing.instructions[700].text = "MOV R1, RZ";
  const CodeDiff diff = diff_code(kernels[0], kernels[1]);
  ASSERT_EQ(diff.hunks.size(), 1);
  EXPECT_EQ(std::pair(diff.hunks[0].old_line, diff.hunks[0].new_line), std::pair(701U, 711U));
}

KernelFacts kernel_named(const std::string& name, const std::string& id, double spills = 0) {
  return {.name = name,
          .display_name = name + id,
          .arch = "sm_90",
          .id = id,
          .metrics = {{"registers", 32}, {"spill_store_bytes", spills}},
          .findings = std::vector<profile::Finding>()};
}

Result gated(std::vector<KernelFacts> before, std::vector<KernelFacts> after, const std::string& condition,
             const Request& request = {}) {
  const std::vector<std::string> rules = {"old-rule", "new-rule"};
  Result result = compare_variants({{.name = "old", .rules = {rules[0]}, .kernels = std::move(before)},
                                    {.name = "new", .rules = rules, .kernels = std::move(after)}},
                                   request);
  result.gate = apply_gate(Conditions::parse({condition}, rules), result, request);
  return result;
}

TEST(Pairing, SurvivesNewParametersAndAnonymousNamespaces) {
  const Result result = gated(
      {kernel_named("_Z1fPf", "a"), kernel_named("_ZN16_GLOBAL__N__11111gEv", "b"), kernel_named("_Z1hILi1EEvv", "c")},
      {kernel_named("_Z1fPKfi", "d"), kernel_named("_ZN16_GLOBAL__N__22221gEv", "e"),
       kernel_named("_Z1hILi2EEvv", "f")},
      "regression");
  std::set<std::string> pairs;
  for (const Comparison& one : result.comparisons) {
    const auto& [before, after, candidates] = one.kernels;
    pairs.insert((before != nullptr ? before->id : "-") + (after != nullptr ? after->id : "-"));
  }
  EXPECT_EQ(pairs, (std::set<std::string>{"ad", "be", "c-", "-f"}));
}

TEST(Pairing, AmbiguityIsReportedAndFailsOnlyIfEveryReadingDoes) {
  const std::vector<KernelFacts> before = {kernel_named("k", "a", 0), kernel_named("k", "b", 8)};
  const Result unclear = gated(before, {kernel_named("k", "c", 8)}, "regression");
  ASSERT_EQ(unclear.comparisons.size(), 1);
  EXPECT_EQ(unclear.comparisons[0].kernels.candidates.size(), 2);
  EXPECT_EQ(unclear.diagnostics.back().code, "ambiguous-pairing");
  EXPECT_FALSE(unclear.complete);
  EXPECT_EQ(unclear.gate.failures.size(), 0);
  EXPECT_EQ(gated(before, {kernel_named("k", "c", 12)}, "regression").gate.failures.size(), 1);
  EXPECT_EQ(gated(before, {kernel_named("k", "c", 8)}, "regression", {.pairs = {{"id:a", "k"}}}).gate.failures.size(),
            1);
}

TEST(Gate, OnlyNewWarningsOfRulesThatBothRanFail) {
  const auto failures = [](std::vector<profile::Finding> before, std::vector<profile::Finding> after,
                           const char* condition = "regression") {
    std::array kernels = {kernel_named("k", "a"), kernel_named("k", "b")};
    kernels[0].findings = std::move(before);
    kernels[1].findings = std::move(after);
    return gated({kernels[0]}, {kernels[1]}, condition).gate.failures.size();
  };
  const profile::Finding warning{"old-rule", "warning", "static", "1"};
  const profile::Finding note{"old-rule", "note", "static", "1"};
  EXPECT_EQ(failures({}, {warning}), 1);
  EXPECT_EQ(failures({warning}, {warning}), 0);
  EXPECT_EQ(failures({warning}, {warning, warning}), 1);
  EXPECT_EQ(failures({warning}, {{"old-rule", "warning", "static", "2"}}), 1);
  EXPECT_EQ(failures({note}, {warning}), 1);
  EXPECT_EQ(failures({warning}, {note}), 0);
  EXPECT_EQ(failures({}, {note}), 0);
  EXPECT_EQ(failures({}, {note}, "old-rule"), 1);
  EXPECT_EQ(failures({}, {{"new-rule", "warning", "static", "1"}}), 0);
  EXPECT_EQ(failures({}, {{"old-rule", "warning", "sampled", "1"}}), 0);
}

TEST(Explanation, TheStallThatWentComesFirstAndWhatPointsTheOtherWayLast) {
  std::array kernels = {kernel_named("k", "a"), kernel_named("k", "b")};
  kernels[0].launched = {{profile::Shape(), SingleRun{1000, 0}}};
  kernels[1].launched = {{profile::Shape(), SingleRun{600, 0}}};
  kernels[0].stall_shares = {{"long_scoreboard", 0.5}, {"selected", 0.5}};
  kernels[1].stall_shares = {{"selected", 1}};
  kernels[1].metrics["registers"] = 128;
  const std::vector<Change> changes = gated({kernels[0]}, {kernels[1]}, "incomplete").comparisons.at(0).changes;
  EXPECT_EQ(std::tuple(changes.at(0).metric, changes[0].old_value, changes[0].new_value),
            std::tuple("stall.long_scoreboard", 500, 0));
  EXPECT_EQ(std::ranges::count(changes, true, &Change::explains), 1);
}

RC_GTEST_PROP(Parsers, DamageIsAnErrorAndNeverACrash, (const std::string& noise, size_t place)) {
  std::string text = baseline_of({.rules = {"r"}, .kernels = {kernel_named("k", "a")}});
  RC_ASSERT(variant_of_json(text).kernels.at(0).metrics == kernel_named("k", "a").metrics);
  try {
    variant_of_json(text.replace(place % text.size(), noise.size() % 8, noise.substr(0, 4)));
    Conditions::parse({"time>" + noise}, {});
  } catch (const Error&) {
    // Any other exception fails the test.
  }
}

}  // namespace
}  // namespace warpsight::compare::compare_test
