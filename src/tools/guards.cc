#include "tools/guards.h"

namespace warpsight::tools {
namespace {

std::optional<sass::Condition> deciding_condition(const flow::Instruction& instruction) {
  const bool goes_two_ways = instruction.conditional && (instruction.transfer == flow::Transfer::exit ||
                                                         instruction.transfer == flow::Transfer::branch);
  return goes_two_ways ? sass::transfer_condition(sass::parse_instruction(instruction.text)) : std::nullopt;
}

struct Group {
  flow::RegisterSet predicate;
  std::vector<std::pair<uint32_t, sass::Condition>> members;
};

void close(const sass::Program& program, const Group& group, std::vector<Guard>& guards) {
  const bool ends_in_transfer = is_decided_by_guard(program.instructions[group.members.back().first]);
  const auto& [leader, leaders_guard] = ends_in_transfer ? group.members.back() : group.members.front();
  for (const auto& [index, guard] : group.members)
    guards[index] = {guard == leaders_guard ? Guard::Holds::as_leader : Guard::Holds::unlike_leader, leader};
}

}  // namespace

bool is_decided_by_predicates(const flow::Instruction& instruction) {
  return deciding_condition(instruction).has_value();
}

bool is_decided_by_guard(const flow::Instruction& instruction) {
  const std::optional<sass::Condition> condition = deciding_condition(instruction);
  return condition && *condition == sass::guard_of(sass::parse_instruction(instruction.text));
}

bool can_count_divergence(const flow::Instruction& instruction) {
  const std::optional<sass::Condition> condition = deciding_condition(instruction);
  return instruction.transfer == flow::Transfer::branch &&
         (condition ? !condition->whole_warp
                    : sass::jump_register(sass::parse_instruction(instruction.text)).has_value());
}

std::vector<Guard> find_guards(const sass::Program& program) {
  std::vector<Guard> guards(program.instructions.size());
  for (const flow::Block& block : program.graph.blocks) {
    std::vector<Group> open;
    for (uint32_t index = block.first; index < block.end; ++index) {
      const flow::Instruction& instruction = program.instructions[index];
      const sass::Condition guard = instruction.text.starts_with('@')
                                        ? sass::guard_of(sass::parse_instruction(instruction.text))
                                        : sass::Condition();
      if (guard.never()) {
        guards[index].holds = Guard::Holds::never;
      } else if (!guard.always()) {
        auto group = std::ranges::find(open, guard.reads(), &Group::predicate);
        if (group == open.end()) group = open.insert(group, {guard.reads()});
        group->members.emplace_back(index, guard);
      }
      std::erase_if(open, [&](const Group& group) {
        const bool ends = index == block.last() || (instruction.writes & group.predicate).any();
        if (ends) close(program, group, guards);
        return ends;
      });
    }
  }
  return guards;
}

}  // namespace warpsight::tools
