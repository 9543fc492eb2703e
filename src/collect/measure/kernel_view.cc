#include "collect/measure/kernel_view.h"

#include "collect/measure/requests.h"
#include "target/nvidia/rewrite/readings.h"
#include "target/nvidia/sass/arithmetic.h"
#include "target/object/names.h"

namespace warpsight::measure {
namespace {

std::vector<WarpsightRegister> public_registers(const ir::RegisterSet& set) {
  std::vector<WarpsightRegister> registers;
  ir::for_each_register(set, [&](uint32_t reg) {
    uint32_t file = register_files.size();
    while (reg < register_files[file - 1].first) --file;
    registers.push_back({file, reg - register_files[file - 1].first});
  });
  return registers;
}

uint32_t public_kind(const sass::MemoryAccess& access, const sass::Instruction& native) {
  using enum sass::AccessKind;
  if (access.kind == atomic || access.kind == count) return WARPSIGHT_ATOMIC;
  const bool stores =
      access.kind == copy ? access.space == sass::Space::shared : native.facts().shape == sass::Shape::store;
  return stores ? WARPSIGHT_STORE : WARPSIGHT_LOAD;
}

uint32_t public_transfer(ir::Transfer transfer) {
  static_assert(static_cast<uint32_t>(ir::Transfer::trap) + WARPSIGHT_NEXT == WARPSIGHT_TRAP);
  return static_cast<uint32_t>(transfer) + WARPSIGHT_NEXT;
}

uint32_t traits_of(const ir::Instruction& one, const sass::Instruction& native, const sass::Condition& guard) {
  const bool branches = one.transfer == ir::Transfer::branch;
  const bool goes_two_ways = one.conditional && (branches || one.transfer == ir::Transfer::exit);
  const std::optional<sass::Condition> deciding = goes_two_ways ? sass::transfer_condition(native) : std::nullopt;
  const bool is_countable = branches && (deciding ? !deciding->whole_warp : sass::jump_register(native).has_value());
  return (one.conditional ? WARPSIGHT_CONDITIONAL : 0) | (one.uniform ? WARPSIGHT_KEEPS_WARP_WHOLE : 0) |
         (deciding ? WARPSIGHT_DECIDED_BY_PREDICATES : 0) | (deciding == guard ? WARPSIGHT_DECIDED_BY_GUARD : 0) |
         (is_countable ? WARPSIGHT_DIVERGENCE_COUNTABLE : 0) | (guard.never() ? WARPSIGHT_NEVER_ON : 0) |
         (one.collective ? WARPSIGHT_COLLECTIVE : 0);
}

// Numbers guards or addresses, from 1. One keeps its number until its block ends, or a register in it is written.
template <class Value>
class Numbering {
 public:
  uint32_t number_of(const Value& value) {
    const auto found = std::ranges::find(live_, value, &Live::value);
    return found != live_.end() ? found->number : live_.emplace_back(Live{value, value.reads(), ++count_}).number;
  }
  void forget(const ir::RegisterSet& written, bool all) {
    std::erase_if(live_, [&](const Live& one) { return all || (one.reads & written).any(); });
  }

 private:
  struct Live {
    Value value;
    ir::RegisterSet reads;
    uint32_t number;
  };

  std::vector<Live> live_;
  uint32_t count_ = 0;
};

int32_t number_guard(sass::Condition guard, Numbering<sass::Condition>& guards) {
  if (guard.always() || guard.never()) return 0;
  const bool is_inverted = std::exchange(guard.whole_warp ? guard.whole_warp->inverted : guard.first.inverted, false);
  return static_cast<int32_t>(guards.number_of(guard)) * (is_inverted ? -1 : 1);
}

uint32_t count_of(const auto& items) { return static_cast<uint32_t>(items.size()); }

}  // namespace

uint32_t public_form(sass::AccessKind kind) {
  static_assert(static_cast<uint32_t>(sass::AccessKind::copy) + WARPSIGHT_LOAD == WARPSIGHT_COPY);
  return static_cast<uint32_t>(kind) + WARPSIGHT_LOAD;
}

uint8_t public_space(sass::Space space) {
  switch (space) {
    case sass::Space::global: return WARPSIGHT_GLOBAL;
    case sass::Space::shared: return WARPSIGHT_SHARED;
    case sass::Space::local: return WARPSIGHT_LOCAL;
    case sass::Space::generic: return WARPSIGHT_GENERIC;
    case sass::Space::constant: break;
  }
  return WARPSIGHT_CONSTANT;
}

KernelView::KernelView(const sass::Program& program, const profile::Kernel& kernel, const profile::UserCode& user_code)
    : instruction_data_(program.instructions.size()), block_data_(program.graph.blocks.size()) {
  add_instructions(program);
  add_blocks(program);
  add_places(kernel, user_code);
  kernel_ = {keep(kernel.id),           keep(kernel.name),    keep(binary::demangle(kernel.name)),
             keep(kernel.arch),         instructions_.data(), blocks_.data(),
             count_of(instructions_),   count_of(blocks_),    kernel.resources.registers,
             program.graph.calls_return};
}

void KernelView::add_instructions(const sass::Program& program) {
  Numbering<sass::Condition> guards;
  Numbering<sass::AddressRegisters> bases;
  for (uint32_t index = 0; index < program.instructions.size(); ++index) {
    const ir::Instruction& one = program.instructions[index];
    const sass::Instruction& native = program.native[index];
    const sass::Condition guard = sass::guard_of(native);
    const std::optional<sass::Arithmetic> arithmetic = sass::arithmetic_of(native);
    auto& [text, reads, writes, accesses, addresses, targets, view] = instruction_data_[index];
    text = one.text;
    targets = one.targets;
    reads = public_registers(rewrite::readable_registers(program, index, false));
    writes = public_registers(rewrite::readable_registers(program, index, true));
    for (const sass::MemoryAccess& access : sass::memory_accesses(native)) {
      accesses.push_back({public_kind(access, native), public_space(access.space), access.bytes});
      addresses.push_back({public_form(access.kind), access.lanes, access.offset,
                           access.registers.condition.never() ? 0 : bases.number_of(access.registers)});
    }
    view = {.index = index,
            .offset = one.offset,
            .block = program.graph.block_of[index],
            .file = "",
            .function = "",
            .text = text.c_str(),
            .opcode = keep(sass::opcode_text(one.text)),
            .opcode_class = keep(name_of(one.opcode_class)),
            .reads = reads.data(),
            .writes = writes.data(),
            .accesses = accesses.data(),
            .read_count = count_of(reads),
            .write_count = count_of(writes),
            .access_count = count_of(accesses),
            .transfer = public_transfer(one.transfer),
            .traits = traits_of(one, native, guard),
            .guard = number_guard(guard, guards),
            .addresses = addresses.data(),
            .targets = targets.data(),
            .precision = arithmetic ? keep(arithmetic->precision) : "",
            .operations = arithmetic ? arithmetic->per_lane : 0,
            .target_count = count_of(targets)};
    instructions_.push_back(&view);
    const bool ends_block = index == program.graph.blocks[view.block].last();
    guards.forget(one.writes, ends_block);
    bases.forget(one.writes, ends_block);
  }
}

void KernelView::add_blocks(const sass::Program& program) {
  const std::vector<double> frequencies = program.block_frequencies();
  for (uint32_t index = 0; index < block_data_.size(); ++index) {
    const ir::Block& block = program.graph.blocks[index];
    const std::optional<uint32_t> loop = program.nest.loop_of[index];
    auto& [successors, local_successors, view] = block_data_[index] = {block.successors, block.local_successors};
    view = {.first = block.first,
            .end = block.end,
            .loop_depth = program.nest.depth_of(index),
            .successor_count = count_of(successors),
            .successors = successors.data(),
            .local_successors = local_successors.data(),
            .local_successor_count = count_of(local_successors),
            .loop = loop ? *loop + 1 : 0,
            .reachable = block.reachable,
            .frequency = frequencies[index]};
    blocks_.push_back(&view);
  }
  for (const uint32_t root : program.graph.roots) block_data_[root].view.starts_routine = 1;
}

void KernelView::add_places(const profile::Kernel& kernel, const profile::UserCode& user_code) {
  std::vector<WarpsightFrame> places;
  const auto frame_of = [&](const binary::SourceFrame& frame) {
    return WarpsightFrame{keep(frame.file), keep(frame.function), frame.line};
  };
  for (const binary::InlineChain& chain : kernel.listing.locations) {
    places.push_back(frame_of(user_code.place_of(chain)));
    std::ranges::transform(chain, std::back_inserter(chains_.emplace_back()), frame_of);
  }
  for (size_t index = 0; index < kernel.listing.instructions.size(); ++index) {
    const std::optional<uint32_t> location = kernel.listing.instructions[index].location;
    if (!location) continue;
    WarpsightInstruction& view = instruction_data_[index].view;
    view.file = places[*location].file;
    view.function = places[*location].function;
    view.line = places[*location].line;
    view.frames = chains_[*location].data();
    view.frame_count = count_of(chains_[*location]);
  }
}

}  // namespace warpsight::measure
