#include "target/nvidia/rewrite/scratch.h"

#include "base/text.h"
#include "target/nvidia/device/occupancy.h"

namespace warpsight::rewrite {
namespace {

using ir::RegisterSet;

constexpr int predicate_drain_cycles = 6;
constexpr size_t most_flush_pairs = 5;
// Later architectures have more, but nothing shows that a kernel gets them without asking.
constexpr unsigned usable_uniform_registers = 63;

std::optional<sass::UR> take_last(std::vector<sass::UR>& registers) {
  if (registers.empty()) return std::nullopt;
  const sass::UR last = registers.back();
  registers.pop_back();
  return last;
}

std::optional<unsigned> take_group(const sass::RegisterFile& file, unsigned width, RegisterSet& free,
                                   const RegisterSet& avoid) {
  for (const RegisterSet& candidates : {free & ~avoid, free}) {
    for (unsigned number = 0; number + width <= file.size; number += width) {
      if (!candidates[file[number]] || (file.range(number, width) & ~candidates).any()) continue;
      free &= ~file.range(number, width);
      return number;
    }
  }
  return std::nullopt;
}

// The first instruction loads R1 from the driver's constants, and the rest only move it by a fixed amount.
// Hand-written kernels may use it as any other register.
bool has_stack_pointer(const sass::Program& program) {
  const auto sets_it = [](const ir::Instruction& one) { return one.writes[sass::general[sass::stack_pointer]]; };
  const ir::Instruction& first = program.instructions.front();
  return sets_it(first) && program.native.front().reads_bank(0) &&
         std::all_of(program.instructions.begin() + 1, program.instructions.end(), [&](const ir::Instruction& one) {
           const std::vector<sass::Operand>& operands = program.native[&one - &first].operands;
           const auto is_fixed = [](const sass::Operand& term) {
             return term.kind == sass::Operand::Kind::integer || term.kind == sass::Operand::Kind::constant;
           };
           return !sets_it(one) || (one.reads == one.writes && one.opcode_class == ir::OpcodeClass::integer &&
                                    std::ranges::any_of(operands, is_fixed));
         });
}

uint32_t register_limit(const sass::Program& program, uint32_t registers) {
  const std::optional<device::Limits> limits = device::limits_of(program.code.arch);
  if (!limits) throw Error("{} is not among the supported architectures, sm_75 to sm_121", program.code.arch.name());
  // Warps that trade registers with each other rely on the exact size of their block's allocation.
  const bool trades =
      std::ranges::any_of(program.details, [](auto& detail) { return detail.register_cap.has_value(); });
  return trades ? registers : device::registers_at_same_occupancy(*limits, registers);
}

int32_t stack_offset(size_t slot) { return static_cast<int32_t>(slot * sizeof(uint32_t) - stack_slot_bytes); }

}  // namespace

SpareRegisters::SpareRegisters(const ir::RegisterSet& named) {
  const auto is_spare = [&](unsigned number) {
    return number < usable_uniform_registers && !named[sass::uniform[number]];
  };
  for (unsigned even = usable_uniform_registers + 1; even != 0;) {
    even -= 2;
    if (is_spare(even) && is_spare(even + 1)) {
      pairs_.push_back({even});
    } else if (is_spare(even) || is_spare(even + 1)) {
      singles_.push_back({is_spare(even) ? even : even + 1});
    }
  }
}

std::optional<sass::UR> SpareRegisters::take_pair() { return take_last(pairs_); }

std::optional<sass::UR> SpareRegisters::take_single() {
  if (!singles_.empty()) return take_last(singles_);
  const std::optional<sass::UR> pair = take_pair();
  if (pair) singles_.push_back(pair->next());
  return pair;
}

bool registers_keep_their_values(const sass::Program& program) {
  return std::ranges::none_of(program.graph.blocks, [&](const ir::Block& block) {
    return block.reachable && (program.instructions[block.last()].transfer == ir::Transfer::foreign_call ||
                               std::ranges::count(block.successors, 0) != 0);
  });
}

void Scratch::save(sass::Assembler& code) const {
  code.not_before(predicate_keeper || !stacked.empty() ? drain_cycles : predicate_drain_cycles);
  code.after_waiting(wait_mask);
  for (size_t slot = 0; slot < stacked.size(); ++slot) {
    code.raising(scoreboard).store_on_stack(stack_offset(slot), stacked[slot]);
  }
  if (!stacked.empty()) code.after_waiting(1U << scoreboard).pause(1);
  if (predicate_keeper) code.save_predicates(*predicate_keeper, 1U << predicate.number);
}

void Scratch::restore(sass::Assembler& code) const {
  if (predicate_keeper) {
    code.restore_predicates(*predicate_keeper, 1U << predicate.number);
    code.settle();
  }
  for (size_t slot = 0; slot < stacked.size(); ++slot) {
    code.raising(scoreboard).load_from_stack(stacked[slot], stack_offset(slot));
  }
  if (!stacked.empty()) code.after_waiting(1U << scoreboard).pause(1);
}

RegisterPool::RegisterPool(const sass::Program& program, uint32_t registers, bool always_stack)
    : program_(program), register_limit_(register_limit(program, registers)), always_stack_(always_stack) {
  if (!has_stack_pointer(program)) return;
  stackable_ = sass::general.all();
  // Their results take longer to arrive than a probe waits.
  for (const ir::Instruction& instruction : program.instructions) {
    if (instruction.opcode_class == ir::OpcodeClass::tensor) stackable_ &= ~(instruction.reads | instruction.writes);
  }
}

RegisterSet RegisterPool::usable(const sass::Hazards& hazards) const {
  const uint32_t count = std::max(std::min(register_limit_, hazards.register_cap), sass::reserved_registers);
  RegisterSet registers = sass::general.range(0, count - sass::reserved_registers) | sass::predicates.all();
  return registers.reset(sass::general[sass::stack_pointer]) & ~hazards.unguarded();
}

unsigned RegisterPool::quiet_scoreboard(const sass::Hazards& hazards) const {
  // Any is correct, since the probe waits until it is clear again; a busy one makes it wait for the kernel's work.
  const auto business = [&](unsigned scoreboard) {
    return 2 * (program_.counted_scoreboards >> scoreboard & 1) + (hazards.pending[scoreboard].any() ? 1 : 0);
  };
  return std::ranges::min({5U, 4U, 3U, 2U, 1U, 0U}, {}, business);
}

std::optional<FlushRegisters> RegisterPool::for_flush(const RegisterSet& live, const sass::Hazards& hazards) const {
  const RegisterSet pending = hazards.any_pending();
  const RegisterSet allowed = usable(hazards);
  const bool saves_predicates = (live & sass::predicates.all()).any();
  RegisterSet free = allowed & ~live;
  const RegisterSet before = free;
  const std::optional<unsigned> pair = take_group(sass::general, 2, free, pending);
  const std::optional<unsigned> index = take_group(sass::general, 1, free, pending);
  const std::optional<unsigned> keeper = saves_predicates ? take_group(sass::general, 1, free, pending) : std::nullopt;
  const std::optional<unsigned> test = take_group(sass::predicates, 1, free, pending);
  if (!pair || !index || !test || saves_predicates != keeper.has_value() ||
      (sass::predicates.all() & allowed).count() < 2)
    return std::nullopt;
  FlushRegisters registers{{*index}, {{*pair}}, {}, keeper ? std::optional(sass::R{*keeper}) : std::nullopt, {*test}};
  for (unsigned number = 0; number < sass::predicates.size; ++number) {
    if (allowed[sass::predicates[number]]) registers.predicates.push_back({number});
  }
  registers.test_wait_mask = hazards.wait_mask_for(sass::predicates.range(*test, 1));
  registers.wait_mask = hazards.wait_mask_for((before & ~free) | sass::predicates.all());
  registers.scoreboard = quiet_scoreboard(hazards);
  unsigned highest = std::max({*pair + 1, *index, keeper.value_or(0)});
  for (free &= ~pending; registers.pairs.size() < std::min(most_flush_pairs, registers.predicates.size() - 1);) {
    const std::optional<unsigned> another = take_group(sass::general, 2, free, {});
    if (!another) break;
    registers.pairs.push_back({*another});
    highest = std::max(highest, *another + 1);
  }
  registers.registers_needed = highest + 1 + sass::reserved_registers;
  return registers;
}

std::optional<DeadRegisters> RegisterPool::take_dead(const sass::Hazards& hazards,
                                                     std::span<const unsigned> widths) const {
  const RegisterSet pending = hazards.any_pending();
  const RegisterSet before = usable(hazards);
  RegisterSet free = before;
  DeadRegisters dead;
  for (const unsigned width : widths) {
    const std::optional<unsigned> first = take_group(sass::general, width, free, pending);
    if (!first) return std::nullopt;
    dead.groups.push_back({*first});
    dead.registers_needed = std::max(dead.registers_needed, *first + width + sass::reserved_registers);
  }
  const std::optional<unsigned> predicate = take_group(sass::predicates, 1, free, pending);
  if (!predicate) return std::nullopt;
  dead.predicate = {*predicate};
  dead.wait_mask = hazards.wait_mask_for(before & ~free);
  dead.scoreboard = quiet_scoreboard(hazards);
  return dead;
}

std::optional<Scratch> RegisterPool::borrow(const Place& place, Scratch::Need need, const RegisterSet& reads) const {
  const RegisterSet pending = place.hazards.any_pending();
  RegisterSet allowed = usable(place.hazards);
  if (place.instruction == 0) allowed &= ~(place.live & sass::general.all());
  allowed &= ~(place.live & sass::general.all() & ~stackable_);
  allowed &= ~(program_.instructions[place.instruction].reads & sass::predicates.all());
  allowed &= ~reads;
  const RegisterSet before = allowed;

  // From the best choice to the worst: idle, dead but pending, live.
  const auto take = [&](const sass::RegisterFile& file, unsigned width) {
    RegisterSet dead = allowed & ~place.live;
    std::optional<unsigned> number =
        always_stack_ ? take_group(file, width, allowed, dead) : take_group(file, width, dead, pending);
    if (!number) number = take_group(file, width, allowed, pending);
    if (number) allowed &= ~file.range(*number, width);
    return number;
  };
  Scratch scratch;
  const std::optional<unsigned> predicate = take(sass::predicates, 1);
  const std::optional<unsigned> pair = need >= Scratch::Need::pair ? take(sass::general, 2) : sass::zero_register;
  const std::optional<unsigned> index =
      need == Scratch::Need::pair_and_index ? take(sass::general, 1) : sass::zero_register;
  if (!predicate || !pair || !index) return std::nullopt;
  scratch.predicate = {*predicate};
  scratch.pair = {*pair};
  scratch.index = {*index};
  if (place.live[sass::predicates[*predicate]]) {
    const std::optional<unsigned> keeper = take(sass::general, 1);
    if (!keeper) return std::nullopt;
    scratch.predicate_keeper = {*keeper};
  }
  RegisterSet taken = before & ~allowed;
  for (unsigned number = 0; number < sass::general.size; ++number) {
    if (!taken[sass::general[number]]) continue;
    if (place.live[sass::general[number]]) scratch.stacked.push_back({number});
    scratch.registers_needed = number + 1 + sass::reserved_registers;
  }
  if (!scratch.stacked.empty()) taken.set(sass::general[sass::stack_pointer]);
  scratch.wait_mask = place.hazards.wait_mask_for(taken);
  scratch.predicate_wait_mask = place.hazards.wait_mask_for(sass::predicates.range(*predicate, 1));
  scratch.scoreboard = quiet_scoreboard(place.hazards);
  return scratch;
}

}  // namespace warpsight::rewrite
