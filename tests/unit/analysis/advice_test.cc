// The lanes' arithmetic against C++'s, and the whole analysis on code that is real, or damaged.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "analysis/advise.h"
#include "analysis/facts/code.h"
#include "profile/load/kernels.h"
#include "target/nvidia/sass/operation.h"
#include "unit/inputs.h"

namespace warpsight::analysis::advice_test {
namespace {

sass::LaneResults lane(std::string_view text, std::array<uint64_t, 4> sources, std::array<bool, 3> predicates = {}) {
  return sass::compute(sass::decode_operation(sass::parse(text)), {sources, predicates});
}
uint64_t joined(uint64_t high, uint64_t low) { return high << 32 | static_cast<uint32_t>(low); }

RC_GTEST_PROP(LaneArithmetic, JoinsHalvesAsSixtyFourBitsDo, (uint64_t a, uint64_t b)) {
  const sass::LaneResults low = lane("IADD3 R0, P0, R2, -R4, RZ", {a, b});
  RC_ASSERT(joined(lane("IADD3.X R1, R3, ~R5, RZ, P0, !PT", {a >> 32, b >> 32}, {low.predicates[0]}).value,
                   low.value) == a - b);
  const sass::LaneResults scaled = lane("LEA R0, P0, R2, R4, 0x3", {a, b, 3});
  RC_ASSERT(joined(lane("LEA.HI.X R1, R2, R5, R3, 0x3, P0", {a, b >> 32, a >> 32, 3}, {scaled.predicates[0]}).value,
                   scaled.value) == 8 * a + b);
  const bool below = lane("ISETP.LT.U32.AND P0, PT, R2, R4, PT", {a, b}, {true}).predicates[0];
  RC_ASSERT(lane("ISETP.LT.AND.EX P0, PT, R3, R5, PT, P0", {a >> 32, b >> 32}, {true, below}).predicates[0] ==
            (static_cast<int64_t>(a) < static_cast<int64_t>(b)));
  RC_ASSERT(lane("IMAD.WIDE R0, R2, R3, R4", {a, a >> 32, b}).value ==
            static_cast<uint64_t>(int64_t{static_cast<int32_t>(a)} * static_cast<int32_t>(a >> 32)) + b);
  RC_ASSERT(lane("SHF.R.S32.HI R0, RZ, 0x5, R2", {0, 5, a}).value ==
            static_cast<uint32_t>(static_cast<int32_t>(a) >> 5));
}

TEST(LaneArithmetic, ReadsAnIntegerThatIsWrittenAsTwoHalves) {
  EXPECT_EQ(sass::decode_operation(sass::parse("HFMA2.MMA R3, -RZ, RZ, 0, 0.00048828125")).sources[0].number,
            4096);  // 2^-11
  EXPECT_EQ(
      sass::decode_operation(sass::parse("HFMA2.MMA R3, -RZ, RZ, 1.875, 2.384185791015625e-07")).sources[0].number,
      0x3f800004);
}

std::vector<profile::Kernel> listed_kernels(const binary::Cubin& cubin,
                                            const std::function<void(profile::Kernel&, const sass::Program&)>& then) {
  std::vector<profile::Kernel> kernels;
  std::vector<load::ListingJob> jobs;
  kernels.reserve(cubin.functions().size());
  for (const binary::Function& function : cubin.functions()) {
    if (function.is_kernel)
      jobs.push_back({&cubin, function, &kernels.emplace_back(load::describe_kernel(cubin, function, cubin.arch()))});
  }
  load::add_listings(jobs, test::disassembler(),
                     [&](size_t job, const sass::Program& program) { then(kernels[job], program); });
  return kernels;
}

void expect_same_advice_from_text(const binary::Cubin& cubin) {
  const Request request{.for_listing = true, .chosen_by_name = true};
  profile::Profile profile;
  profile.kernels = listed_kernels(
      cubin, [&](profile::Kernel& kernel, const sass::Program& program) { advise_kernel(kernel, program, request); });
  const std::vector<profile::Kernel> direct = profile.kernels;
  for (profile::Kernel& kernel : profile.kernels) kernel.advice.reset();
  advise(profile, request);
  for (size_t index = 0; index < direct.size(); ++index) {
    EXPECT_EQ(direct[index].advice.has_value(), !direct[index].listing.instructions.empty());
    EXPECT_TRUE(profile.kernels[index].advice == direct[index].advice)
        << direct[index].name << " " << direct[index].arch;
  }
}

TEST(Advice, IsTheSameFromAStoredListingAsFromTheBinary) {
  for (const char* arch : {"sm_75", "sm_80", "sm_90", "sm_120"})
    expect_same_advice_from_text(test::shapes_of_code(arch));
  std::vector<Buffer> libraries = test::library_sample();
  for (size_t index = 0; index < libraries.size(); index += 3)
    expect_same_advice_from_text(binary::Cubin(std::move(libraries[index])));
}

RC_GTEST_PROP(Advice, GoesOnPastInstructionsThatItDoesNotKnow, ()) {
  static const std::vector<profile::Kernel> kernels =
      listed_kernels(test::shapes_of_code("sm_90"), [](auto&, auto&) {});
  profile::Profile profile;
  std::vector<profile::Instruction>& instructions =
      profile.kernels.emplace_back(*rc::gen::elementOf(kernels)).listing.instructions;
  const auto any_place = rc::gen::resize(100, rc::gen::inRange<size_t>(0, instructions.size()));
  for (int change = 0; change < 8; ++change) {
    std::string& text = instructions[*any_place].text;
    const size_t cut = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, text.size() + 1));
    text = *rc::gen::element<std::string>("NOVEL R4, R2, UR5, P0", text.substr(0, cut), instructions[*any_place].text);
  }
  advise(profile, {.for_listing = true});
  RC_ASSERT(profile.kernels.front().advice.has_value() || !profile.diagnostics.empty());
}

}  // namespace
}  // namespace warpsight::analysis::advice_test
