// A block's instructions all have the same active lanes, so a probe can stand anywhere in it where what it reads has
// the same value. It goes where the warp would wait anyway, or beside another probe.
#include "target/nvidia/rewrite/sites.h"

#include "target/nvidia/sass/indirect_access.h"

namespace warpsight::rewrite {
namespace {

sass::Condition condition_of(const sass::Program& program, uint32_t at, Probe::Kind kind) {
  const sass::Instruction& native = program.native[at];
  if (kind == Probe::Kind::lanes_on) return sass::guard_of(native);
  const std::optional<sass::Condition> condition = sass::transfer_condition(native);
  if (!condition || (kind == Probe::Kind::divergent && condition->whole_warp))
    throw Error("no probe can tell where lanes go at offset {:#x}", program.instructions[at].offset);
  return *condition;
}

}  // namespace

BlockSites::BlockSites(const Request& request, uint32_t block, std::span<const uint32_t> probes, Flush flush)
    : request_(request),
      program_(request.program),
      block_(program_.graph.blocks[block]),
      hazards_(request.analysis.hazards_in(block)) {
  for (uint32_t index = block_.first; index < block_.end; ++index) live_.push_back(request.analysis.live_before(index));
  const auto meter = request.plan.meters.lower_bound(block_.first);
  if (meter != request.plan.meters.end() && meter->first < block_.end) sites_[meter->first].meter = &meter->second;
  std::vector<Tally> unconditional;
  for (const uint32_t index : probes) {
    const Probe& probe = request.probes[index];
    const Counter& counter = request.plan.counters[index];
    if (probe.kind == Probe::Kind::warps || probe.kind == Probe::Kind::lanes) {
      unconditional.push_back({probe.kind, counter});
    } else if (probe.reads_register()) {
      add_reading(probe, counter);
    } else if (!probe.is_sampled()) {
      add_conditional(probe, counter);
    }
  }
  for (const uint32_t index : probes) {
    const Counter& counter = request.plan.counters[index];
    if (counter.column == ResultLayout::nowhere) continue;
    if (request.probes[index].kind == Probe::Kind::address) add_sampling(request.probes[index], counter.column);
    if (request.probes[index].kind == Probe::Kind::part) add_part(request.probes[index], counter.column);
  }
  add_unconditional(unconditional);
  if (flush != Flush::done && request.plan.count_in_registers() != 0 &&
      program_.instructions[block_.last()].transfer == ir::Transfer::exit)
    add_exit(flush == Flush::early_if_possible);
  if (block == 0 && request.plan.persists)
    sites_[std::min(idlest_from(0, {}), sites_.empty() ? block_.last() : sites_.begin()->first)].starts = true;
}

RegisterPool::Place BlockSites::place_at(uint32_t instruction) const {
  return {instruction, live_[instruction - block_.first], hazards_[instruction - block_.first]};
}

bool BlockSites::waits(uint32_t instruction) const {
  return !program_.instructions[instruction].glued &&
         program_.details[instruction].word.get(sass::field::wait_mask) != 0;
}

bool BlockSites::changes(uint32_t first, uint32_t end, const ir::RegisterSet& registers) const {
  return std::ranges::any_of(std::span(program_.instructions).subspan(first, end - first),
                             [&](const ir::Instruction& one) { return (one.writes & registers).any(); });
}

uint32_t BlockSites::unglued(uint32_t instruction, const ir::RegisterSet& reads) const {
  uint32_t place = instruction;
  while (place > block_.first && program_.instructions[place].glued) --place;
  if (program_.instructions[place].glued || changes(place, instruction, reads))
    throw Error("no probe can stand at offset {:#x}", program_.instructions[instruction].offset);
  return place;
}

uint32_t BlockSites::idlest_from(uint32_t instruction, const ir::RegisterSet& reads) const {
  for (uint32_t place = instruction; place < block_.end; ++place) {
    // A meter's registers were chosen before it was known which predicates must be kept.
    if (reads.any() && place != instruction && request_.plan.meters.contains(place)) break;
    if (waits(place)) return place;
    if ((program_.instructions[place].writes & reads).any()) break;
  }
  return instruction;
}

uint32_t BlockSites::roomiest_place() const {
  std::pair<unsigned, uint32_t> best = {~0U, block_.first};
  for (uint32_t index = block_.first; index < block_.end && best.first != 0; ++index) {
    if (program_.instructions[index].glued) continue;
    const std::optional<Scratch> scratch = request_.pool.borrow(place_at(index), Scratch::Need::pair);
    const bool wanted = request_.means == Means::stack && scratch && !scratch->stacked.empty();
    if (scratch) best = std::min(best, {wanted ? 0 : scratch->cost(), index});
  }
  return best.second;
}

// Addresses that are ready together share one draw. One that cannot be sampled is left with an empty table.
void BlockSites::add_sampling(const Probe& probe, uint32_t table) {
  const ir::Instruction& instruction = program_.instructions[probe.instruction];
  const std::vector<sass::MemoryAccess> accesses = sass::memory_accesses(program_.native[probe.instruction]);
  if (probe.operand >= accesses.size())
    throw Error("there is no address to sample at offset {:#x}", instruction.offset);
  const sass::AddressRegisters& address = accesses[probe.operand].registers;
  if (instruction.glued || instruction.collective || address.condition.whole_warp ||
      (address.generic && !address.base_is_pair))
    return;
  const auto joins = [&](uint32_t place) {
    ir::RegisterSet reads = address.reads();
    if (place > probe.instruction || changes(place, probe.instruction, reads) ||
        (place != probe.instruction && (place_at(place).hazards.unguarded_writes & reads).any()))
      return false;
    for (const Sampling& other : sites_[place].samplings) reads |= other.address.reads();
    if (!request_.pool.borrow(place_at(place), Scratch::Need::pair_and_index, reads)) return false;
    sites_[place].samplings.push_back({address, table});
    last_sampling_ = place;
    return true;
  };
  if (!(last_sampling_ && joins(*last_sampling_))) joins(probe.instruction);
}

// It stands just before the instruction, where a tensor map's address is known to be good, beside the other parts.
void BlockSites::add_part(const Probe& probe, uint32_t table) {
  const ir::Instruction& instruction = program_.instructions[probe.instruction];
  const sass::Instruction& native = program_.native[probe.instruction];
  const std::optional<sass::IndirectAccess> access = sass::indirect_access(native);
  if (!access || probe.operand >= access->parts.size())
    throw Error("there is no such part to sample at offset {:#x}", instruction.offset);
  const sass::IndirectAccess::Part& part = access->parts[probe.operand];
  const sass::AddressRegisters registers{
      .uniform = part.reg, .uniform_is_pair = part.offset.has_value(), .condition = sass::guard_of(native)};
  if (instruction.glued || instruction.collective ||
      !request_.pool.borrow(place_at(probe.instruction), Scratch::Need::pair_and_index, registers.reads()))
    return;
  sites_[probe.instruction].samplings.push_back({registers, table, part.offset});
}

void BlockSites::add_reading(const Probe& probe, const Counter& counter) {
  const ir::Instruction& instruction = program_.instructions[probe.instruction];
  if (const std::string reason = why_unreadable(program_, probe); !reason.empty())
    throw Error("no probe can stand at offset {:#x}: {}", instruction.offset, reason);
  if (counter.column == ResultLayout::nowhere) return;
  Site& site = sites_[probe.instruction];
  (probe.after ? site.outputs : site.inputs)
      .push_back({probe, counter, condition_of(program_, probe.instruction, Probe::Kind::lanes_on)});
  if (!probe.after || probe.instruction + 1 < block_.first + live_.size()) return;
  live_.push_back(request_.analysis.live_before(block_.end));
  hazards_.push_back(request_.analysis.hazards_in(program_.graph.block_of[block_.end]).front());
}

void BlockSites::add_conditional(const Probe& probe, const Counter& counter) {
  const std::optional<sass::R> target =
      probe.kind == Probe::Kind::divergent ? sass::jump_register(program_.native[probe.instruction]) : std::nullopt;
  const Tally tally{probe.kind, counter,
                    target ? sass::Condition() : condition_of(program_, probe.instruction, probe.kind), target};
  const bool in_memory = counter.home == Counter::Home::memory;
  uint32_t place = unglued(probe.instruction, tally.condition.reads());
  if (!in_memory) place = idlest_from(place, tally.condition.reads());
  for (uint32_t index = probe.instruction; index <= place; ++index)
    live_[index - block_.first] |= tally.condition.reads();
  Site& site = sites_[place];
  (in_memory ? site.in_memory : site.in_registers).push_back(tally);
  site.is_ahead |= place < probe.instruction;
}

void BlockSites::add_unconditional(const std::vector<Tally>& tallies) {
  uint32_t idlest = idlest_from(block_.first, {});
  const auto other = std::ranges::find_if(sites_, [](auto& site) { return !site.second.in_registers.empty(); });
  if (!waits(idlest) && other != sites_.end()) idlest = other->first;
  std::optional<uint32_t> roomiest;
  for (const Tally& tally : tallies) {
    if (tally.counter.home != Counter::Home::memory) {
      sites_[idlest].in_registers.push_back(tally);
      continue;
    }
    if (!roomiest) roomiest = roomiest_place();
    sites_[*roomiest].in_memory.push_back(tally);
  }
}

std::optional<uint32_t> BlockSites::wait_for_global_load(uint32_t from) const {
  uint64_t loading = 0;
  for (uint32_t index = block_.first; index < block_.end; ++index) {
    const sass::Word word = program_.details[index].word;
    if (index >= from && waits(index) && (word.get(sass::field::wait_mask) & loading) != 0) return index;
    loading &= ~word.get(sass::field::wait_mask);
    if (program_.instructions[index].opcode_class == ir::OpcodeClass::global_memory)
      loading |= 1U << word.get(sass::field::write_scoreboard);
  }
  return std::nullopt;
}

// In a short kernel, a flush after the last instruction would add a fifth to the life of each warp.
void BlockSites::add_exit(bool may_flush_early) {
  const uint32_t exit = block_.last();
  const sass::Condition leaving = condition_of(program_, exit, Probe::Kind::lanes_taken);
  const auto counts_leaving = [](const Tally& tally) { return tally.kind == Probe::Kind::lanes_taken; };
  uint32_t from = block_.first;
  for (const auto& [instruction, site] : sites_) {
    if (!std::ranges::all_of(site.in_registers, counts_leaving) || !site.inputs.empty()) from = instruction;
    if (!site.outputs.empty()) from = instruction + 1;
  }
  const std::optional<uint32_t> early = may_flush_early ? wait_for_global_load(from) : std::nullopt;
  std::optional<FlushRegisters> registers;
  if (early && leaving.second == sass::P() && !changes(*early, exit, leaving.reads())) {
    const RegisterPool::Place place = place_at(*early);
    if (((place.hazards.any_pending() | place.hazards.unguarded_writes) & leaving.reads()).none())
      registers = request_.pool.for_flush(place.live, place.hazards);
    if (registers && (registers->wait_mask != 0 || place.hazards.pending[registers->scoreboard].any()))
      registers.reset();
  }
  Site& site = sites_[registers ? *early : exit];
  site.leaving = leaving;
  site.early_flush = registers;
  if (!registers || *early == exit) return;
  site.is_ahead |= !leaving.always();
  std::ranges::move(std::exchange(sites_[exit].in_registers, {}), std::back_inserter(site.in_registers));
}

}  // namespace warpsight::rewrite
