#include "profile/rollup.h"

namespace warpsight::profile {

void Sum::add(const Instruction& instruction) {
  ++instructions;
  if (instruction.counts) (counts ? *counts : counts.emplace()) += *instruction.counts;
}

Rollup roll_up(const Kernel& kernel, const UserCode& user_code) {
  Rollup rollup;
  for (const binary::InlineChain& chain : kernel.locations) {
    const binary::SourceFrame& frame = user_code.place_of(chain);
    rollup.places.push_back({frame.file, frame.line});
  }
  for (const Loop& loop : kernel.loops)
    rollup.loops.push_back({loop.parent ? rollup.loops[*loop.parent].depth + 1 : 1});
  std::optional<uint32_t> block;
  for (const Instruction& instruction : kernel.instructions) {
    if (std::exchange(block, instruction.block) != instruction.block) {
      rollup.blocks.push_back({instruction.offset, instruction.loop, instruction.counts});
    }
    const std::optional<Place> place = rollup.place_of(instruction);
    rollup.total.add(instruction);
    rollup.blocks.back().sum.add(instruction);
    rollup.opcode_classes[instruction.opcode_class].add(instruction);
    if (place) rollup.lines[*place].add(instruction);
    if (instruction.loop && place) rollup.loops[*instruction.loop].place = place;
    for (std::optional<uint32_t> loop = instruction.loop; loop; loop = kernel.loops[*loop].parent) {
      rollup.loops[*loop].sum.add(instruction);
      if (instruction.offset == kernel.loops[*loop].header_offset) rollup.loops[*loop].iterations = instruction.counts;
    }
  }
  return rollup;
}

}  // namespace warpsight::profile
