// Patched twins, as nvdisasm reads them, and that nothing which a patch spoils can steer one.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <regex>

#include "base/text.h"
#include "ir/liveness.h"
#include "ir/ssa.h"
#include "target/nvidia/rewrite/patch_code.h"
#include "target/nvidia/rewrite/safe_patch.h"
#include "unit/inputs.h"

namespace warpsight::rewrite {
namespace {

using sass::Op;

class Patched : public testing::TestWithParam<const char*> {
 protected:
  void choose(std::string_view kernel) { program_ = test::decode_kernel(cubin_, kernel); }

  std::set<uint32_t> all(auto... opcodes) const {
    std::set<uint32_t> found;
    for (uint32_t at = 0; at < program_.native.size(); ++at) {
      if (program_.native[at].is(opcodes...)) found.insert(at);
    }
    return found;
  }

  // All of an exact division, with the branch past its slow path taken.
  Patch without_division() const {
    Patch patch{.removed = all(Op::FFMA, Op::FCHK, Op::MUFU)};
    for (const uint32_t at : all(Op::BRA)) {
      if (program_.instructions[at].conditional && !program_.graph.blocks[program_.graph.block_of[at]].in_callee)
        patch.forced[at] = true;
    }
    return patch;
  }

  Patch safe(const Patch& patch) const { return safe_part_of(patch, cubin_, program_); }

  std::string text_with(const Patch& patch) const {
    const RewrittenKernel kernel =
        patch_kernel(program_, cubin_.resources(program_.code.parts.front().function), 0, safe(patch));
    std::string text;
    for (const std::string& line : test::disassemble(cubin_.arch(), kernel.parts.front().words)) text += line + "\n";
    return text;
  }

 private:
  const binary::Cubin& cubin_ = test::faults(GetParam());
  sass::Program program_;
};

bool has(const std::string& text, const std::string& pattern) { return std::regex_search(text, std::regex(pattern)); }

TEST_P(Patched, SharedAccessesGoByTheLane) {
  choose("column");
  const std::string text = text_with({.broadcast = all(Op::LDS, Op::STS)});
  const std::string nowhere = R"(\[((R1|RZ(\.X4)?)\+?)?(URZ\+?)?(0x400)?\])";
  EXPECT_TRUE(has(text, "LDS(.U)? R\\d+, " + nowhere) && has(text, "STS " + nowhere)) << text;
}

TEST_P(Patched, GlobalAccessesAreMaskedIntoTheBuffer) {
  choose("column");
  const std::string text = text_with({.coalesced = {{*all(Op::LDG).begin(), {256}}, {*all(Op::STG).begin(), {128}}}});
  EXPECT_TRUE(has(text, "S2R R1, SR_LANEID")) << text;
  for (const char* access : {"LDG\\S* R\\d+, ", "STG\\S* "})
    EXPECT_TRUE(
        has(text, fmt::format(R"(LOP3.LUT (R\d+), R\d+, 0xffffffc, RZ, 0xc0, !PT\n{}\[\1.U32\+UR\d+\])", access)))
        << text;
  EXPECT_TRUE(has(text, R"(IADD3 R\d+, (PT, PT, )?R\d+, 0x0, RZ)")) << text;
}

TEST_P(Patched, WhatCouldReachABoundOrAnAddressIsLeftAlone) {
  for (const char* kernel : {"column_as_bound", "column_as_index"}) {
    choose(kernel);
    EXPECT_EQ(safe({.silenced = all(Op::LDG), .broadcast = all(Op::LDS, Op::STS)}).broadcast, std::set<uint32_t>())
        << kernel;
    EXPECT_EQ(safe({.silenced = {*all(Op::LDG).begin()}}), Patch()) << kernel;
  }
  choose("quotient_as_index");
  EXPECT_EQ(safe(without_division()), Patch());
}

TEST_P(Patched, ARoutineGoesWithItsBranch) {
  choose("quotient");
  const std::string text = text_with(without_division());
  EXPECT_FALSE(has(text.substr(0, text.find("EXIT")), "FFMA|@!?P\\d BRA")) << text;
  Patch with_its_branch = without_division();
  with_its_branch.forced.clear();
  EXPECT_EQ(safe(with_its_branch).removed.count(*all(Op::FCHK).begin()), 0U);
}

TEST_P(Patched, AKernelWhoseEffectsCannotBeUndoneIsRefused) {
  const binary::Cubin& cubin = test::steering(GetParam());
  for (const char* kernel : {"loaded_pointer", "arguments_with_printf"})
    EXPECT_THROW(plan_trials(cubin, test::decode_kernel(cubin, kernel)), Error) << kernel;
  const binary::Cubin& own = test::faults(GetParam());
  EXPECT_THROW(plan_trials(own, test::decode_kernel(own, "either_pointer")), Error);
  EXPECT_EQ(plan_trials(own, test::decode_kernel(own, "column")).writes, std::set<PointerSources>({{1}}));
}

INSTANTIATE_TEST_SUITE_P(EachGeneration, Patched, testing::Values("sm_75", "sm_90", "sm_120"));

// Forward along the chains, where the rewriter goes back.
bool steers(const sass::Program& program, const std::set<uint32_t>& spoilt) {
  const ir::Values values(program.instructions, program.graph, program.nest,
                          ir::live_registers(program.instructions, program.graph));
  std::set<ir::ValueId> seen;
  std::vector<ir::ValueId> open;
  const auto spoil = [&](uint32_t at) {
    for (auto [id, end] = values.defs_of(at); id != end; ++id) open.push_back(id);
  };
  std::ranges::for_each(spoilt, spoil);
  while (!open.empty()) {
    const ir::ValueId id = open.back();
    open.pop_back();
    if (!seen.insert(id).second) continue;
    std::ranges::copy(values.carriers(id), std::back_inserter(open));
    for (const uint32_t user : values.users(id)) {
      const ir::Instruction& one = program.instructions[user];
      if (one.transfer == ir::Transfer::branch || one.transfer == ir::Transfer::exit) return true;
      for (const sass::MemoryAccess& access : sass::memory_accesses(program.native[user])) {
        if (access.registers.reads()[values[id].reg] && !spoilt.contains(user)) return true;
      }
      if (one.transfer == ir::Transfer::next) spoil(user);
    }
  }
  return false;
}

RC_GTEST_PROP(Patch, NeverSpoilsWhatSteers, ()) {
  static const binary::Cubin& cubin = test::shapes_of_code("sm_90");
  static const std::vector<sass::Program> programs = [] {
    std::vector<sass::Program> all;
    for (const binary::Function& function : cubin.functions()) {
      if (function.is_kernel) all.push_back(test::decode_kernel(cubin, function.name));
    }
    std::erase_if(all, [](const sass::Program& one) { return one.code.parts.size() != 1 || !one.obstacle.empty(); });
    return all;
  }();
  const sass::Program& program = programs[*rc::gen::inRange<size_t>(0, programs.size())];
  Patch wanted{
      .removed = *rc::gen::container<std::set<uint32_t>>(rc::gen::resize(100, rc::gen::inRange<uint32_t>(0, 1 << 20)))};
  std::set<uint32_t> inside;
  for (const uint32_t number : wanted.removed) inside.insert(number % program.instructions.size());
  std::erase_if(inside, [&](uint32_t at) { return program.instructions[at].transfer == ir::Transfer::call; });
  wanted.removed = inside;
  const Patch patch = safe_part_of(wanted, cubin, program);
  RC_ASSERT(!steers(program, patch.removed));
  const RewrittenPart part =
      patch_kernel(program, cubin.resources(program.code.parts.front().function), 0, patch).parts.front();
  for (uint32_t at = 0; at < program.instructions.size(); ++at) {
    if (patch.removed.contains(at)) continue;
    RC_ASSERT(part.words[part.position[at]].get(sass::field::opcode) ==
              program.details[at].word.get(sass::field::opcode));
    RC_ASSERT(part.words[part.position[at]].get(sass::field::stall) >= program.details[at].schedule.stall);
  }
}

}  // namespace
}  // namespace warpsight::rewrite
