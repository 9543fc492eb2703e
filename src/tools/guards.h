// Which instructions share a guard, so that one count of its lanes serves them all.
#pragma once

#include "sass/condition.h"
#include "sass/program.h"

namespace warpsight::tools {

struct Guard {
  enum class Holds : uint8_t { always, never, as_leader, unlike_leader };

  Holds holds = Holds::always;
  // The instruction in the same block at which to count. It is the block's branch or exit wherever that has the same
  // guard, since the flow may then give the count.
  uint32_t leader = 0;
};

// One for each instruction.
std::vector<Guard> find_guards(const sass::Program& program);

// True if predicates alone decide which lanes take this branch or exit, so that a probe can count them.
bool is_decided_by_predicates(const flow::Instruction& instruction);
// True if moreover its guard is the only one.
bool is_decided_by_guard(const flow::Instruction& instruction);
bool can_count_divergence(const flow::Instruction& instruction);

}  // namespace warpsight::tools
