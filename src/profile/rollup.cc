#include "profile/rollup.h"

#include <ranges>

#include "base/text.h"
#include "target/nvidia/sass/instruction.h"

namespace warpsight::profile {

void Sum::add(const Instruction& instruction, const Access* access) {
  const auto add_known = [](auto& sum, const auto& more) {
    if (more) (sum ? *sum : sum.emplace()) += *more;
  };
  instructions += instruction.opcode_class == ir::OpcodeClass::padding ? 0 : 1;
  add_known(counts, instruction.counts);
  for (size_t kind = 0; access != nullptr && kind < traffic.size(); ++kind)
    add_known(traffic[kind], access->traffic[kind]);
}

void mark_padding(Kernel& kernel) {
  if (!kernel.is_cuda() || kernel.listing.instructions.empty()) return;
  kernel.instruction_count = kernel.listing.instructions.size();
  bool is_at_end = true;
  for (Instruction& one : std::views::reverse(kernel.listing.instructions)) {
    is_at_end = is_at_end && sass::parse(one.text).is(sass::Op::NOP);
    if (is_at_end) {
      one.opcode_class = ir::OpcodeClass::padding;
      --*kernel.instruction_count;
    }
    is_at_end = is_at_end || kernel.listing.routines.contains(one.offset);
  }
}

void add_work(const Kernel& kernel, uint32_t offset, const Counts& counts, WorkDone& done) {
  for (auto [entry, end] = kernel.measured.work.equal_range(offset); entry != end; ++entry)
    done[entry->second.unit][entry->second.kind] += counts.lanes_on * entry->second.per_lane;
  // A product in tensor memory takes its shape from a descriptor, which only the run has.
  const auto found = std::ranges::lower_bound(kernel.listing.instructions, offset, {}, &Instruction::offset);
  if (counts.lanes_on == 0 || found == kernel.listing.instructions.end() ||
      found->opcode_class != ir::OpcodeClass::tensor)
    return;
  if (const sass::Instruction native = sass::parse(found->text);
      native.has(sass::product) && native.facts().shape == sass::Shape::tensor_memory)
    done[uncounted_work].try_emplace(native.facts().precision == Precision::tensor_int8 ? "integer_ops" : "flops");
}

std::optional<uint64_t> total_of(const WorkDone& done, std::string_view unit) {
  if (done.contains(uncounted_work) && done.at(uncounted_work).contains(unit)) return std::nullopt;
  if (!done.contains(unit)) return 0;
  uint64_t total = 0;
  for (const auto& [kind, amount] : done.at(unit)) total += amount;
  return total;
}

void add_moved(const Access* access, WorkDone& done) {
  if (access != nullptr && access->moved) done["bytes"]["global"] += access->moved->bytes;
}

Counts total_of(const Slice& slice) {
  Counts total;
  for (const Counts& counts : slice.counts) total += counts;
  return total;
}

Rollup roll_up(const Kernel& kernel, const UserCode& user_code) {
  Rollup rollup;
  for (const binary::InlineChain& chain : kernel.listing.locations) {
    const binary::SourceFrame& frame = user_code.place_of(chain);
    rollup.places.push_back({frame.file, frame.line});
  }
  for (const Loop& loop : kernel.listing.loops)
    rollup.loops.push_back({loop.parent ? rollup.loops[*loop.parent].depth + 1 : 1});
  std::optional<uint32_t> block;
  for (const Instruction& instruction : kernel.listing.instructions) {
    if (std::exchange(block, instruction.block) != instruction.block) {
      rollup.blocks.push_back({instruction.offset, instruction.loop, instruction.counts});
    }
    const std::optional<Place> place = rollup.place_of(instruction);
    const Access* access = entry_at(kernel.measured.accesses, instruction.offset);
    if (instruction.counts) add_work(kernel, instruction.offset, *instruction.counts, rollup.work);
    add_moved(access, rollup.work);
    rollup.total.add(instruction, access);
    rollup.blocks.back().sum.add(instruction, access);
    rollup.opcode_classes[name_of(instruction.opcode_class)].add(instruction, access);
    if (place) {
      Sum& line = rollup.lines[*place];
      line.add(instruction, access);
      if (const size_t index = &instruction - kernel.listing.instructions.data();
          kernel.advice && index < kernel.advice->live_registers.size())
        line.live_registers = std::max(line.live_registers.value_or(0), kernel.advice->live_registers[index]);
    }
    if (instruction.loop && place) rollup.loops[*instruction.loop].place = place;
    for (std::optional<uint32_t> loop = instruction.loop; loop; loop = kernel.listing.loops[*loop].parent) {
      rollup.loops[*loop].sum.add(instruction, access);
      if (instruction.offset == kernel.listing.loops[*loop].header_offset)
        rollup.loops[*loop].iterations = instruction.counts;
    }
  }
  return rollup;
}

}  // namespace warpsight::profile
