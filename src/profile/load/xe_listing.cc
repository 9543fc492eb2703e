#include "profile/load/xe_listing.h"

#include "base/text.h"
#include "ir/loops.h"
#include "target/intel/syntax.h"

namespace warpsight::xe {
namespace {

// A branch may have two labels. The first is where the thread goes on if no lane is left, and the last where the
// lanes that take the branch go. Labels are "L" and an offset, or a distance.
std::optional<uint32_t> target_of(const profile::Kernel& kernel, uint32_t offset, const Syntax& syntax) {
  if (syntax.operands.empty()) return std::nullopt;
  const Operand& label =
      syntax.opcode == "if" || syntax.opcode == "else" ? syntax.operands.front() : syntax.operands.back();
  if (label.text.starts_with('L')) return index_at(kernel, leading_number(label.text.substr(1)).value_or(-1));
  return label.integer() ? index_at(kernel, offset + static_cast<uint64_t>(*label.integer())) : std::nullopt;
}

ir::Instruction transfer_of(const profile::Kernel& kernel, uint32_t offset, const Syntax& syntax) {
  using ir::Transfer;
  ir::Instruction decoded{offset};
  decoded.conditional = syntax.is_predicated;
  if (syntax.ends_thread) decoded.transfer = Transfer::exit;
  if (syntax.is_send() || syntax.opcode_class() != ir::OpcodeClass::control) return decoded;
  const std::optional<uint32_t> target = target_of(kernel, offset, syntax);
  if (syntax.opcode == "ret") {
    decoded.transfer = Transfer::ret;
  } else if (syntax.opcode == "join" || syntax.opcode == "endif") {
    decoded.transfer = Transfer::next;
  } else if (!target) {
    decoded.transfer = Transfer::foreign_call;
  } else {
    decoded.transfer = syntax.opcode.starts_with("call") ? Transfer::call : Transfer::branch;
    decoded.conditional |= syntax.opcode == "while" || syntax.opcode == "if";
    decoded.targets = {*target};
  }
  return decoded;
}

}  // namespace

std::optional<uint32_t> index_at(const profile::Kernel& kernel, int64_t offset) {
  const auto found =
      std::ranges::lower_bound(kernel.listing.instructions, offset, {}, [](auto& one) { return int64_t{one.offset}; });
  if (found == kernel.listing.instructions.end() || found->offset != offset) return std::nullopt;
  return found - kernel.listing.instructions.begin();
}

void add_structure(std::span<const ir::Instruction> transfers, profile::Kernel& kernel) {
  std::vector<uint32_t> routines;
  for (const ir::Instruction& one : transfers) {
    if (one.transfer != ir::Transfer::call || one.targets[0] == 0) continue;
    routines.push_back(one.targets[0]);
    const uint32_t offset = kernel.listing.instructions[one.targets[0]].offset;
    kernel.listing.routines.try_emplace(offset, fmt::format("L{}", offset));
  }
  const ir::Cfg graph = ir::build_cfg(transfers, routines);
  const ir::LoopNest nest = ir::find_loops(graph);
  for (const ir::Loop& loop : nest.loops)
    kernel.listing.loops.push_back({kernel.listing.instructions[graph.blocks[loop.header].first].offset, loop.parent});
  for (size_t index = 0; index < transfers.size(); ++index) {
    kernel.listing.instructions[index].block = graph.block_of[index];
    kernel.listing.instructions[index].loop = nest.loop_of[graph.block_of[index]];
  }
  kernel.instruction_count = kernel.listing.instructions.size();
}

void analyse_listing(profile::Kernel& kernel) {
  std::vector<ir::Instruction> transfers;
  for (profile::Instruction& instruction : kernel.listing.instructions) {
    const Syntax syntax(instruction.text);
    instruction.opcode_class = syntax.opcode_class();
    if (syntax.message().is_spill) kernel.listing.declared.spills.insert(instruction.offset);
    transfers.push_back(transfer_of(kernel, instruction.offset, syntax));
  }
  add_structure(transfers, kernel);
}

}  // namespace warpsight::xe
