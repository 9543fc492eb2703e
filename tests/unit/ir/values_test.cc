// Dominators and def-use chains against their definitions, by search.
#include "ir/ssa.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "ir/dominators.h"
#include "ir/liveness.h"
#include "unit/random_program.h"

namespace warpsight::ir::values_test {
namespace {

std::set<uint32_t> reached_without(const Cfg& graph, uint32_t start, std::optional<uint32_t> removed) {
  std::set<uint32_t> reached;
  for (std::vector<uint32_t> work = {start}; !work.empty();) {
    const uint32_t block = work.back();
    work.pop_back();
    if (block != removed && reached.insert(block).second)
      std::ranges::copy(graph.blocks[block].local_successors, std::back_inserter(work));
  }
  return reached;
}

RC_GTEST_PROP(Dominators, AreTheBlocksThatNoWayAvoids, ()) {
  const Cfg graph = test::random_program().graph;
  const Dominators dominators = Dominators::of(graph);
  const Dominators post = Dominators::post(graph);
  const auto ends = [&](uint32_t from, std::optional<uint32_t> removed) {
    return std::ranges::any_of(reached_without(graph, from, removed),
                               [&](uint32_t one) { return graph.blocks[one].local_successors.empty(); });
  };
  const std::set<uint32_t> all = reached_without(graph, 0, std::nullopt);
  for (const uint32_t upper : all) {
    const std::set<uint32_t> avoiding = reached_without(graph, 0, upper);
    for (const uint32_t lower : all) {
      RC_ASSERT(dominators.dominates(upper, lower) == !avoiding.contains(lower));
      if (ends(lower, std::nullopt)) RC_ASSERT(post.dominates(upper, lower) == !ends(lower, upper));
    }
  }
}

// The instructions whose write of `reg` can still be there at `at`.
std::set<uint32_t> reaching_writes(const sass::Program& program, uint32_t at, unsigned reg) {
  const Cfg& graph = program.graph;
  std::set<uint32_t> found;
  std::set<uint32_t> seen;
  for (std::vector<uint32_t> work = {at}; !work.empty();) {
    const uint32_t later = work.back();
    work.pop_back();
    for (uint32_t earlier = 0; earlier < program.instructions.size(); ++earlier) {
      const Block& block = graph.blocks[graph.block_of[earlier]];
      const auto starts_it = [&](uint32_t next) { return graph.blocks[next].first == later; };
      const bool leads_there =
          earlier == block.last() ? std::ranges::any_of(block.local_successors, starts_it) : earlier + 1 == later;
      if (!block.reachable || !leads_there || !seen.insert(earlier).second) continue;
      program.instructions[earlier].writes[reg] ? void(found.insert(earlier)) : work.push_back(earlier);
    }
  }
  return found;
}

RC_GTEST_PROP(Values, LeadToExactlyTheWritesThatReachARead, ()) {
  sass::Program program = test::random_program();
  for (Instruction& instruction : program.instructions) instruction.writes = instruction.overwrites;
  const Values values(program.instructions, program.graph, program.nest,
                      live_registers(program.instructions, program.graph));
  for (uint32_t at = 0; at < program.instructions.size(); ++at) {
    for (const Use& read : values.uses_of(at)) {
      std::set<uint32_t> writers;
      std::set<ValueId> seen;
      for (std::vector<ValueId> work = {read.value}; !work.empty();) {
        const ValueId id = work.back();
        work.pop_back();
        if (values[id].kind == Value::Kind::result) writers.insert(values[id].at);
        if (values[id].kind != Value::Kind::phi || !seen.insert(id).second) continue;
        for (const Use& input : values.inputs(values[id])) work.push_back(input.value);
      }
      RC_ASSERT(writers == reaching_writes(program, at, read.through));
      RC_ASSERT(std::ranges::count(values.users(read.value), at) > 0);
    }
  }
}

}  // namespace
}  // namespace warpsight::ir::values_test
