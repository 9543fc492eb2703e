// Loops and liveness against their definitions, by search from each instruction.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <functional>

#include "ir/liveness.h"
#include "unit/random_program.h"

namespace warpsight::ir {
namespace {

std::vector<uint32_t> next_of(const std::vector<Instruction>& instructions, uint32_t index) {
  const Instruction& one = instructions[index];
  std::vector<uint32_t> next = one.targets;
  if (one.conditional || one.transfer == Transfer::next || one.transfer == Transfer::regroup) next.push_back(index + 1);
  return next;
}

// Whether a path from one of `starts` comes to a `goal` before any `barrier`.
bool reaches(const std::vector<Instruction>& instructions, std::vector<uint32_t> starts,
             const std::function<bool(uint32_t)>& goal, const std::function<bool(uint32_t)>& barrier) {
  std::vector<bool> seen(instructions.size());
  while (!starts.empty()) {
    const uint32_t index = starts.back();
    starts.pop_back();
    if (goal(index)) return true;
    if (seen[index] || barrier(index)) continue;
    seen[index] = true;
    std::ranges::copy(next_of(instructions, index), std::back_inserter(starts));
  }
  return false;
}

RC_GTEST_PROP(Loops, HoldExactlyTheBlocksOnACycle, ()) {
  const sass::Program program = test::random_program();
  for (uint32_t block = 0; block < program.graph.blocks.size(); ++block) {
    const uint32_t first = program.graph.blocks[block].first;
    const auto is_first = [&](uint32_t index) { return index == first; };
    const auto nothing = [](uint32_t) { return false; };
    const bool reachable = reaches(program.instructions, {0}, is_first, nothing);
    RC_ASSERT(program.graph.blocks[block].reachable == reachable);
    RC_ASSERT(program.nest.loop_of[block].has_value() ==
              (reachable && reaches(program.instructions, next_of(program.instructions, first), is_first, nothing)));
  }
}

// The meters rely on this.
RC_GTEST_PROP(Loops, ABlockDoesNotRepeatWithoutItsLoopsHeaderOrAnOuterLoop, ()) {
  const sass::Program program = test::random_program();
  for (uint32_t block = 0; block < program.graph.blocks.size(); ++block) {
    const std::optional<uint32_t> loop = program.nest.loop_of[block];
    if (!loop || program.nest.loops[*loop].header == block) continue;
    const uint32_t first = program.graph.blocks[block].first;
    RC_ASSERT_FALSE(reaches(
        program.instructions, next_of(program.instructions, first), [&](uint32_t index) { return index == first; },
        [&](uint32_t index) {
          const uint32_t at = program.graph.block_of[index];
          return at == program.nest.loops[*loop].header || !program.nest.contains(*loop, at);
        }));
  }
}

RC_GTEST_PROP(Liveness, IsAReadBeforeAnyOverwrite, ()) {
  const sass::Program program = test::random_program();
  const std::vector<Instruction>& code = program.instructions;
  const std::vector<RegisterSet> live = live_registers(code, program.graph);
  for (uint32_t index = 0; index < code.size(); ++index) {
    for (size_t reg = 0; reg < 6; ++reg) {
      RC_ASSERT(live[index][reg] == reaches(
                                        code, {index}, [&](uint32_t at) { return code[at].reads[reg]; },
                                        [&](uint32_t at) { return code[at].overwrites[reg]; }));
    }
  }
}

}  // namespace
}  // namespace warpsight::ir
