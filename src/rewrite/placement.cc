// A block's instructions all have the same warps and lanes, so those probes go wherever in the block they cost
// least. Only lanes_on must stand right before its instruction.
//
// An exit that only some of the active lanes take is left as it is, and the lanes that stay carry the counts on.
// Sending the others to the flush would part the warp where the compiler knows it to be whole.
#include "rewrite/placement.h"

namespace warpsight::rewrite {
namespace {

using sass::P;

constexpr size_t most_flush_pairs = 6;

struct Site {
  bool clears_counters = false;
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
  explicit Placer(const Request& request)
      : request_(request),
        program_(request.program),
        pool_(request.program, request.registers, request.means == Means::stack) {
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
    if (probes.empty() && !exits && index != 0) return;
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
    if (exits) {
      sites[block.last()].leads_to_flush = true;
      if (!at_exits_) at_exits_.emplace();
      at_exits_->merge(hazards_.back());
    }
    if (index == 0 && keeps_counts()) {
      sites[std::min(idlest_place(block), sites.empty() ? block.last() : sites.begin()->first)].clears_counters = true;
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
    if (site.clears_counters) writer.clear_counters();

    auto [condition, second] = site.leads_to_flush || site.has_lanes_on() ? predicates_of(instruction) : std::pair<P, P>();
    const bool conditional = condition.bits() != sass::always;
    const bool votes_on_exit = site.leads_to_flush && conditional;
    const RegisterPool::Place place = place_at(instruction);
    if (conditional) {
      const flow::RegisterSet read = program_.instructions[instruction].reads & sass::predicates.all();
      code.after_waiting(place.hazards.wait_mask_for(read) & program_.details[instruction].word.get(sass::field::wait_mask));
    }
    std::optional<Scratch> scratch;
    if (votes_on_exit || second.bits() != sass::always || !site.in_memory.empty()) {
      scratch = pool_.borrow(place, !site.in_memory.empty());
      if (!scratch) throw Error("no register is free for a probe at offset {:#x}", offset);
      placement_.registers = std::max(placement_.registers, scratch->registers_needed);
      placement_.uses_stack |= !scratch->stacked.empty();
      scratch->save(code);
    }
    const P spare = scratch ? scratch->predicate : P();
    const auto whole_condition = [&, condition = condition, second = second] {
      if (second.bits() != sass::always) code.both(spare, condition, second);
      return second.bits() == sass::always ? condition : spare;
    };
    if (scratch && !site.in_memory.empty()) writer.count_in_memory(site.in_memory, whole_condition(), *scratch);
    const P leaving = site.leads_to_flush || !site.in_registers.empty() ? whole_condition() : P();
    // The vote goes first where it can, so that the counting hides its latency.
    if (votes_on_exit && leaving.number != spare.number) code.all_lanes(spare, leaving);
    writer.count_in_registers(site.in_registers, leaving);
    if (votes_on_exit && leaving.number == spare.number) code.all_lanes(spare, leaving);
    if (site.leads_to_flush) writer.branch_to_flush(votes_on_exit ? spare : P());
    if (scratch) scratch->restore(code);
    return writer.finish();
  }

  // The lanes that come here are leaving, so none of their registers is live.
  void write_flush(const sass::Hazards& hazards) {
    flow::RegisterSet free = pool_.usable(hazards);
    const flow::RegisterSet before = free;
    const flow::RegisterSet pending = hazards.any_pending();
    const std::optional<sass::R> pair = take_register_pair(free, pending);
    const std::optional<sass::R> index = take_register(free, pending);
    if (!pair || !index || (sass::predicates.all() & ~free).any()) throw Error("no register is free at its exits");
    ProbeWriter::FlushRegisters registers{*index, {*pair}};
    flow::RegisterSet idle = free & ~pending;
    while (registers.pairs.size() < std::min<size_t>(most_flush_pairs, request_.plan.count_in_registers())) {
      const std::optional<sass::R> another = take_register_pair(idle, {});
      if (!another) break;
      registers.pairs.push_back(*another);
    }
    registers.wait_mask = hazards.wait_mask_for((before & ~free) | sass::predicates.all());
    registers.scoreboard = pool_.quiet_scoreboard(hazards);
    const unsigned highest = std::max(index->number, std::ranges::max(registers.pairs, {}, &sass::R::number).number + 1);
    placement_.registers = std::max(placement_.registers, highest + 1 + sass::reserved_registers);
    ProbeWriter writer = new_writer();
    writer.flush(registers);
    placement_.flush = writer.finish();
  }

  const Request& request_;
  const sass::Program& program_;
  RegisterPool pool_;
  std::vector<sass::Hazards> hazards_;  // of the block at hand
  std::optional<sass::Hazards> at_exits_;
  Placement placement_;
};

}  // namespace

Placement place_probes(const Request& request) { return Placer(request).place(); }

}  // namespace warpsight::rewrite
