// The hardware may bring parted lanes together later than at their post-dominator, and in different turns of a
// loop, so nothing here relies on where they meet. A value is trusted across blocks only if it was made while the
// warp could not yet have parted, or is the same whenever it is made. Otherwise, values are followed within a block,
// whose lanes run in step.
#include "ir/uniformity.h"

#include <map>
#include <optional>
#include <set>
#include <utility>

namespace warpsight::ir {
namespace {

struct State {
  RegisterSet uniform;
  bool may_have_parted = false;

  friend bool operator==(const State&, const State&) = default;
};

// What is uniform just before the block's last instruction has run, and just after.
std::pair<RegisterSet, RegisterSet> follow(std::span<const Instruction> block, RegisterSet uniform,
                                           const RegisterSet& per_warp) {
  RegisterSet before;
  for (const Instruction& one : block) {
    before = uniform;
    const bool same_everywhere = !one.lane_dependent && (one.reads & ~uniform).none();
    uniform = (same_everywhere ? uniform | one.overwrites : uniform & ~one.writes) | per_warp;
  }
  return {before, uniform};
}

bool stays_whole(const Instruction& last, const RegisterSet& uniform) {
  if (last.uniform || last.transfer == Transfer::next) return true;
  const bool has_one_target = last.transfer == Transfer::branch && last.targets.size() == 1;
  return (has_one_target || (last.transfer == Transfer::regroup && !last.collective)) && (last.reads & ~uniform).none();
}

// The registers whose value follows from the launch's constants alone, each with the instruction that made it.
using Invariants = std::map<unsigned, uint32_t>;

RegisterSet registers_of(const Invariants& invariants) {
  RegisterSet registers;
  for (const auto& [reg, maker] : invariants) registers.set(reg);
  return registers;
}

Invariants after_block(std::span<const Instruction> block, Invariants invariants) {
  RegisterSet known = registers_of(invariants);
  for (const Instruction& one : block) {
    const bool is_invariant = one.repeatable && (one.reads & ~known).none();
    known &= ~one.writes;
    for (unsigned reg = 0; is_invariant && reg < known.size(); ++reg) {
      if (!one.overwrites[reg]) continue;
      known.set(reg);
      invariants[reg] = one.offset;
    }
  }
  std::erase_if(invariants, [&](const auto& entry) {
    return !known[entry.first] || block.back().transfer == Transfer::foreign_call;
  });
  return invariants;
}

// Where paths meet, a register stays invariant only if all bring it from one instruction.
std::vector<std::optional<Invariants>> find_invariants(std::span<const Instruction> instructions, const Cfg& graph) {
  std::vector<std::optional<Invariants>> at_start(graph.blocks.size());
  for (const uint32_t root : graph.roots) at_start[root].emplace();
  for (std::set<uint32_t> work(graph.roots.begin(), graph.roots.end()); !work.empty();) {
    const uint32_t index = work.extract(work.begin()).value();
    const Block& block = graph.blocks[index];
    const Invariants after =
        after_block(instructions.subspan(block.first, block.end - block.first), at_start[index].value_or(Invariants()));
    const auto differs = [&](const auto& entry) {
      return !after.contains(entry.first) || after.at(entry.first) != entry.second;
    };
    for (const uint32_t next : block.successors) {
      std::optional<Invariants>& known = at_start[next];
      if (!known || std::erase_if(*known, differs) != 0) work.insert(next);
      if (!known) known = after;
    }
  }
  return at_start;
}

}  // namespace

void mark_uniform_transfers(std::span<Instruction> instructions, const Cfg& graph, const RegisterSet& per_warp) {
  const auto code_of = [&](const Block& block) { return instructions.subspan(block.first, block.end - block.first); };
  std::vector<std::optional<State>> at_start(graph.blocks.size());
  at_start[0] = State{per_warp};
  for (std::set<uint32_t> work = {0}; !work.empty();) {
    const uint32_t index = work.extract(work.begin()).value();
    const Block& block = graph.blocks[index];
    const Instruction& last = instructions[block.last()];
    State state = *at_start[index];
    const auto [before_last, after] = follow(code_of(block), state.uniform, per_warp);
    if (state.may_have_parted) {
      for (const Instruction& one : code_of(block)) state.uniform &= ~one.writes | per_warp;
    } else {
      state = {after, last.transfer != Transfer::exit && !stays_whole(last, before_last)};
    }
    if (last.transfer == Transfer::foreign_call) state = {per_warp, true};
    for (const uint32_t next : block.successors) {
      const State known = at_start[next].value_or(state);
      const State merged{known.uniform & state.uniform, known.may_have_parted || state.may_have_parted};
      if (std::exchange(at_start[next], merged) != merged) work.insert(next);
    }
  }
  const std::vector<std::optional<Invariants>> invariants = find_invariants(instructions, graph);
  for (size_t index = 0; index < graph.blocks.size(); ++index) {
    Instruction& last = instructions[graph.blocks[index].last()];
    const std::optional<State>& state = at_start[index];
    if (!state || (last.transfer != Transfer::branch && last.transfer != Transfer::regroup)) continue;
    const RegisterSet uniform = state->uniform | registers_of(invariants[index].value_or(Invariants()));
    // Where a warp may be in pieces, a regrouping can also join them.
    last.uniform = (last.transfer != Transfer::regroup || !state->may_have_parted) &&
                   stays_whole(last, follow(code_of(graph.blocks[index]), uniform, per_warp).first);
  }
}

}  // namespace warpsight::ir
