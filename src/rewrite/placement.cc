// A block's instructions all have the same warps and lanes, so those probes go wherever in the block they cost
// least. Only lanes_on must stand right before its instruction.
//
// An exit that only some of the active lanes take is left as it is, and the lanes that stay carry the counts on.
// Sending the others to the flush would part the warp where the compiler knows it to be whole.
#include "rewrite/placement.h"

namespace warpsight::rewrite {
namespace {

using sass::P;

// With fewer, even one lane flushes them cheaply.
constexpr uint32_t fewest_counters_to_flush_early = 9;

struct Site {
  bool starts_counting = false;
  const FlushRegisters* meter = nullptr;
  std::vector<Tally> in_registers;
  std::vector<Tally> in_memory;
  bool leads_to_flush = false;

  bool has_lanes_on() const {
    const auto is_lanes_on = [](const Tally& tally) { return tally.kind == Probe::Kind::lanes_on; };
    return std::ranges::any_of(in_registers, is_lanes_on) || std::ranges::any_of(in_memory, is_lanes_on);
  }
};

class Placer {
 public:
  explicit Placer(const Request& request) : request_(request), program_(request.program), pool_(request.pool) {
    placement_.registers = request.registers;
  }

  Placement place() {
    std::vector<std::vector<uint32_t>> probes_of(program_.graph.blocks.size());
    for (uint32_t probe = 0; probe < request_.probes.size(); ++probe) {
      probes_of[program_.graph.block_of.at(request_.probes[probe].instruction)].push_back(probe);
    }
    for (uint32_t block = 0; block < probes_of.size(); ++block) {
      if (program_.graph.blocks[block].reachable) place_in_block(block, probes_of[block]);
    }
    if (at_exits_) write_flush(*at_exits_);
    return std::move(placement_);
  }

 private:
  bool keeps_counts() const { return request_.plan.count_in_registers() != 0; }
  ProbeWriter new_writer() const { return {program_.code.arch, request_.plan, request_.row_bytes}; }

  // Where the warp would wait for memory anyway.
  uint32_t idlest_place(const flow::Block& block) const {
    for (uint32_t index = block.first; index < block.end && !program_.instructions[index].glued; ++index) {
      if (program_.details[index].word.get(sass::field::wait_mask) != 0) return index;
    }
    return block.first;
  }

  RegisterPool::Place place_at(uint32_t instruction) const {
    const flow::Block& block = program_.graph.blocks[program_.graph.block_of[instruction]];
    return {instruction, request_.analysis.live_before(instruction), hazards_[instruction - block.first]};
  }

  uint32_t roomiest_place(const flow::Block& block) const {
    std::pair<unsigned, uint32_t> best = {~0U, block.first};
    for (uint32_t index = block.first; index < block.end && best.first != 0; ++index) {
      if (program_.instructions[index].glued) continue;
      const std::optional<Scratch> scratch = pool_.borrow(place_at(index), true);
      const bool wanted = request_.means == Means::stack && scratch && !scratch->stacked.empty();
      if (scratch) best = std::min(best, {wanted ? 0 : scratch->cost(), index});
    }
    return best.second;
  }

  void place_in_block(uint32_t index, const std::vector<uint32_t>& probes) {
    const flow::Block& block = program_.graph.blocks[index];
    const bool exits = keeps_counts() && program_.instructions[block.last()].transfer == flow::Transfer::exit;
    const auto meter = request_.plan.meters.lower_bound(block.first);
    const bool metered = meter != request_.plan.meters.end() && meter->first < block.end;
    if (probes.empty() && !exits && !metered && index != 0) return;
    hazards_ = request_.analysis.hazards_in(index);
    std::map<uint32_t, Site> sites;
    std::optional<uint32_t> roomiest;
    for (const uint32_t probe : probes) {
      const Tally tally{request_.probes[probe].kind, request_.plan.counters[probe]};
      const bool pinned = tally.kind == Probe::Kind::lanes_on;
      if (tally.counter.home != Counter::Home::memory) {
        sites[pinned ? request_.probes[probe].instruction : idlest_place(block)].in_registers.push_back(tally);
        continue;
      }
      if (!pinned && !roomiest) roomiest = roomiest_place(block);
      sites[pinned ? request_.probes[probe].instruction : roomiest.value_or(0)].in_memory.push_back(tally);
    }
    if (metered) sites[meter->first].meter = &meter->second;
    if (exits) {
      sites[block.last()].leads_to_flush = true;
      if (!at_exits_) at_exits_.emplace();
      at_exits_->merge(hazards_.back());
    }
    if (index == 0 && keeps_counts()) {
      sites[std::min(idlest_place(block), sites.empty() ? block.last() : sites.begin()->first)].starts_counting = true;
    }
    for (const auto& [instruction, site] : sites) placement_.before[instruction] = write_site(instruction, site);
  }

  // Branches and exits have a predicate operand as well as a guard.
  std::pair<P, P> predicates_of(uint32_t instruction) const {
    const flow::Instruction& effects = program_.instructions[instruction];
    const sass::Word word = program_.details[instruction].word;
    if ((effects.reads & sass::uniform_predicates.all()).any() && word.get(sass::field::guard) != sass::always) {
      throw Error("the lanes under a uniform predicate cannot be counted, at offset {:#x}", effects.offset);
    }
    const bool has_operand = effects.transfer == flow::Transfer::exit || effects.transfer == flow::Transfer::branch;
    P guard = P::from_bits(word.get(sass::field::guard));
    P operand = has_operand ? P::from_bits(word.get(sass::field::predicate_source)) : P();
    if (guard.bits() == sass::always) std::swap(guard, operand);
    return {guard, operand};
  }

  Snippet write_site(uint32_t instruction, const Site& site) {
    const uint32_t offset = program_.instructions[instruction].offset;
    if (program_.instructions[instruction].glued) throw Error("no probe can stand at offset {:#x}", offset);
    ProbeWriter writer = new_writer();
    sass::Assembler& code = writer.code();
    if (site.starts_counting) writer.start_counting();
    if (site.meter != nullptr) {
      writer.meter(*site.meter);
      placement_.registers = std::max(placement_.registers, site.meter->registers_needed);
    }

    const auto [guard, operand] =
        site.leads_to_flush || site.has_lanes_on() ? predicates_of(instruction) : std::pair<P, P>();
    const bool conditional = guard.bits() != sass::always;
    const bool has_two_predicates = operand.bits() != sass::always;
    const RegisterPool::Place place = place_at(instruction);
    if (conditional) {
      const flow::RegisterSet read = program_.instructions[instruction].reads & sass::predicates.all();
      code.after_waiting(place.hazards.wait_mask_for(read) &
                         program_.details[instruction].word.get(sass::field::wait_mask));
    }
    if (!has_two_predicates) writer.count_in_registers(site.in_registers, guard);
    if ((site.leads_to_flush && conditional) || has_two_predicates || !site.in_memory.empty()) {
      const std::optional<Scratch> scratch = pool_.borrow(place, !site.in_memory.empty());
      if (!scratch) throw Error("no register is free for a probe at offset {:#x}", offset);
      write_with_scratch(writer, site, *scratch, guard, operand);
    } else if (site.leads_to_flush) {
      writer.branch_to_flush(P());
    }
    if (site.leads_to_flush && conditional && leaves_short_tail(instruction)) {
      if (const std::optional<FlushRegisters> registers = pool_.for_flush(place.live, place.hazards)) {
        writer.flush_if_few_stay(*registers);
        placement_.registers = std::max(placement_.registers, registers->registers_needed);
      }
    }
    return writer.finish();
  }

  void write_with_scratch(ProbeWriter& writer, const Site& site, const Scratch& scratch, P guard, P operand) {
    sass::Assembler& code = writer.code();
    placement_.registers = std::max(placement_.registers, scratch.registers_needed);
    placement_.uses_stack |= !scratch.stacked.empty();
    scratch.save(code);
    const auto condition = [&] {
      if (operand.bits() == sass::always) return guard;
      code.both(scratch.predicate, guard, operand);
      return scratch.predicate;
    };
    if (!site.in_memory.empty()) writer.count_in_memory(site.in_memory, condition(), scratch);
    const P taken = condition();
    if (operand.bits() != sass::always) writer.count_in_registers(site.in_registers, taken);
    if (site.leads_to_flush && taken.bits() == sass::always) writer.branch_to_flush(P());
    if (site.leads_to_flush && taken.bits() != sass::always) {
      writer.count_leaving(taken);
      code.all_lanes(scratch.predicate, taken);
      writer.branch_to_flush(scratch.predicate);
      writer.deduct_leaving();
    }
    scratch.restore(code);
  }

  // As in "if (lane == 0) out[row] = sum;".
  bool leaves_short_tail(uint32_t exit) const {
    if (exit + 1 == program_.instructions.size() || request_.plan.count_in_registers() < fewest_counters_to_flush_early)
      return false;
    const flow::Instruction& last =
        program_.instructions[program_.graph.blocks[program_.graph.block_of[exit + 1]].last()];
    return last.transfer == flow::Transfer::exit && !last.conditional &&
           !program_.nest.loop_of[program_.graph.block_of[exit]];
  }

  // The lanes that come here are leaving, so none of their registers is live.
  void write_flush(const sass::Hazards& hazards) {
    const std::optional<FlushRegisters> registers = pool_.for_flush({}, hazards);
    if (!registers) throw Error("no register is free at its exits");
    placement_.registers = std::max(placement_.registers, registers->registers_needed);
    ProbeWriter writer = new_writer();
    writer.final_flush(*registers);
    placement_.flush = writer.finish();
  }

  const Request& request_;
  const sass::Program& program_;
  const RegisterPool& pool_;
  std::vector<sass::Hazards> hazards_;  // of the block at hand
  std::optional<sass::Hazards> at_exits_;
  Placement placement_;
};

}  // namespace

Placement place_probes(const Request& request) { return Placer(request).place(); }

}  // namespace warpsight::rewrite
