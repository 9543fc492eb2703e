// An exit that only some of the active lanes take is left as it is, and the lanes that stay carry the counts on.
// Sending the others to the flush would part the warp where the compiler knows it to be whole.
#include "target/nvidia/rewrite/placement.h"

namespace warpsight::rewrite {
namespace {

using sass::P;

// With fewer, even one lane flushes them cheaply.
constexpr uint32_t fewest_counters_to_flush_before_a_tail = 9;
// A longer one may have a wait in which to flush, and should not have to wait for that to start.
constexpr uint32_t longest_tail_to_count_ahead = 16;
constexpr size_t most_early_flushes = 8;  // each is a copy of the flush
constexpr unsigned every_scoreboard = (1U << sass::scoreboard_count) - 1;

class Placer {
 public:
  explicit Placer(const Request& request) : request_(request), program_(request.program), pool_(request.pool) {
    placement_.registers = request.registers;
  }

  Placement place() {
    probes_of_.resize(program_.graph.blocks.size());
    for (uint32_t probe = 0; probe < request_.probes.size(); ++probe) {
      probes_of_[program_.graph.block_of.at(request_.probes[probe].instruction)].push_back(probe);
    }
    for (uint32_t block = 0; block < probes_of_.size(); ++block) {
      if (!program_.graph.blocks[block].reachable) continue;
      const bool may_flush_early = early_flushes_ < most_early_flushes && !runs_often(block);
      const BlockSites sites(request_, block, probes_of_[block],
                             block == counted_tail_ ? Flush::done
                             : may_flush_early      ? Flush::early_if_possible
                                                    : Flush::at_exit);
      for (const auto& [instruction, site] : sites.by_instruction()) {
        Snippet snippet = write_site(sites.place_at(instruction), site);
        if (!snippet.words.empty()) placement_.before[instruction] = std::move(snippet);
        if (!site.outputs.empty()) placement_.after[instruction] = write_outputs(sites.place_at(instruction + 1), site);
      }
    }
    if (at_exits_) write_flush(*at_exits_);
    return std::move(placement_);
  }

 private:
  ProbeWriter new_writer() const { return {program_.code.arch, request_.plan}; }
  bool runs_often(uint32_t block) const {
    return program_.nest.loop_of[block] || program_.graph.blocks[block].in_callee;
  }

  unsigned wait_mask_to_read(const RegisterPool::Place& place, const ir::RegisterSet& reads) const {
    return place.hazards.wait_mask_to_read(reads, program_.details[place.instruction].word.get(sass::field::wait_mask));
  }

  FlushRegisters use(const FlushRegisters& registers) {
    placement_.registers = std::max(placement_.registers, registers.registers_needed);
    return registers;
  }

  Snippet write_site(const RegisterPool::Place& place, const Site& site) {
    ProbeWriter writer = new_writer();
    if (site.starts) writer.start(pool_.quiet_scoreboard(place.hazards));
    if (site.meter != nullptr) writer.meter(use(*site.meter));
    if (!site.inputs.empty())
      write_readings(writer, place, site.inputs, program_.details[place.instruction].word.get(sass::field::wait_mask));
    if (!site.samplings.empty()) {
      ir::RegisterSet reads;
      for (const Sampling& sampling : site.samplings) reads |= sampling.address.reads();
      writer.sample(site.samplings, placement_.borrow(pool_, place, Scratch::Need::pair_and_index, reads),
                    wait_mask_to_read(place, reads) | place.hazards.wait_mask_for(reads),
                    runs_often(program_.graph.block_of[place.instruction]));
    }
    write_counts(writer, place, site);
    if (site.early_flush) {
      ++early_flushes_;
      writer.deduct(*site.leaving);
      writer.flush_if_at_most_stay(lanes_worth_a_flush(place), use(*site.early_flush), !site.leaving->always());
    } else if (site.leaving) {
      write_exit(writer, place, *site.leaving);
    }
    return writer.finish();
  }

  void write_readings(ProbeWriter& writer, const RegisterPool::Place& place, std::span<const Reading> readings,
                      unsigned wait_mask) {
    ir::RegisterSet reads;
    std::vector<Sampling> samplings;
    Scratch::Need need = Scratch::Need::predicate;
    for (const Reading& reading : readings) {
      reads |= reading.reads();
      if (reading.probe.is_sampled()) {
        samplings.push_back(sampling_of(reading));
      } else {
        need = std::max(need, need_of(reading));
      }
    }
    writer.code().not_before(drain_cycles);
    writer.code().after_waiting(wait_mask | place.hazards.wait_mask_for(reads)).pause(2);
    if (samplings.size() != readings.size()) {
      const Scratch scratch = placement_.borrow(pool_, place, need, reads);
      scratch.save(writer.code());
      for (const Reading& reading : readings) {
        if (!reading.probe.is_sampled()) writer.count_where(reading, scratch);
      }
      scratch.restore(writer.code());
    }
    if (!samplings.empty())
      writer.sample(samplings, placement_.borrow(pool_, place, Scratch::Need::pair_and_index, reads), 0,
                    runs_often(program_.graph.block_of[readings.front().probe.instruction]));
    // Another probe may follow at once.
    writer.code().settle();
  }

  Snippet write_outputs(const RegisterPool::Place& next, const Site& site) {
    ProbeWriter writer = new_writer();
    std::optional<unsigned> awaited;
    if (lacks_scoreboard(program_.details[next.instruction - 1])) awaited = pool_.quiet_scoreboard(next.hazards);
    write_readings(writer, next, site.outputs, awaited ? 1U << *awaited : 0);
    Snippet snippet = writer.finish();
    snippet.awaited = awaited;
    return snippet;
  }

  void write_counts(ProbeWriter& writer, const RegisterPool::Place& place, const Site& site) {
    ir::RegisterSet reads = site.leaving.value_or(sass::Condition()).reads();
    std::vector<Tally> simple;
    std::vector<Tally> with_two_predicates;  // all have the condition of the branch or exit
    for (const Tally& tally : site.in_registers)
      (tally.condition.second == P() ? simple : with_two_predicates).push_back(tally);
    for (const auto* tallies : {&site.in_registers, &site.in_memory}) {
      for (const Tally& tally : *tallies)
        reads |= tally.condition.reads() | sass::general.range(tally.target.value_or(sass::R()).number, 1);
    }
    // Otherwise the kernel has made sure of the predicates, but for the scoreboards that its next instruction awaits.
    const bool may_be_early = site.is_ahead || (reads & sass::general.all()).any();
    if (may_be_early) writer.code().not_before(drain_cycles);
    writer.code().after_waiting(site.is_ahead ? place.hazards.wait_mask_to_read(reads, every_scoreboard)
                                              : wait_mask_to_read(place, reads));
    writer.count_in_registers(simple);
    if (with_two_predicates.empty() && site.in_memory.empty()) return;
    const Scratch scratch =
        placement_.borrow(pool_, place, site.in_memory.empty() ? Scratch::Need::predicate : Scratch::Need::pair, reads);
    scratch.save(writer.code());
    writer.count_in_memory(site.in_memory, scratch, !program_.instructions[place.instruction].collective);
    if (!with_two_predicates.empty()) {
      const sass::Condition joined = writer.simplified(with_two_predicates.front().condition, scratch);
      for (Tally& tally : with_two_predicates) tally.condition = joined;
      writer.count_in_registers(with_two_predicates);
    }
    scratch.restore(writer.code());
  }

  void write_exit(ProbeWriter& writer, const RegisterPool::Place& place, const sass::Condition& leaving) {
    if (!at_exits_) at_exits_.emplace();
    at_exits_->merge(place.hazards);
    if (leaving.always()) return writer.branch_to_flush(P());
    if (leaving.whole_warp) throw NoFlush("it has an exit under a uniform predicate");
    const Scratch scratch = placement_.borrow(pool_, place, Scratch::Need::predicate, leaving.reads());
    scratch.save(writer.code());
    writer.leave_if(writer.simplified(leaving, scratch), scratch.predicate);
    scratch.restore(writer.code());
    if (lanes_worth_a_flush(place) == 0) return;
    const std::optional<FlushRegisters> registers = pool_.for_flush(place.live, place.hazards);
    if (!registers) return;
    const uint32_t tail = program_.graph.block_of[place.instruction] + 1;
    if (leaving.second != P() || !can_count_ahead(tail))
      return writer.flush_if_at_most_stay(lanes_worth_a_flush(place), use(*registers), true);
    writer.count_tail(take_tallies_in_registers(tail), !leaving.first);
    writer.flush_if_at_most_stay(0, use(*registers), false);
    counted_tail_ = tail;
  }

  // The lanes that stay at the exit before it, and no others, run it at once and as one warp.
  bool can_count_ahead(uint32_t tail) const {
    const ir::Block& block = program_.graph.blocks[tail];
    const auto leads_there = [&](const ir::Block& one) { return std::ranges::count(one.successors, tail) != 0; };
    const auto is_plain = [&](uint32_t probe) {
      return request_.probes[probe].kind <= Probe::Kind::lanes || !request_.plan.counters[probe].is_in_register();
    };
    return block.end - block.first <= longest_tail_to_count_ahead && !block.in_callee &&
           std::ranges::all_of(probes_of_[tail], is_plain) &&
           std::ranges::count_if(program_.graph.blocks, leads_there) == 1;
  }

  std::vector<Tally> take_tallies_in_registers(uint32_t block) {
    std::vector<Tally> tallies;
    std::erase_if(probes_of_[block], [&](uint32_t probe) {
      const Counter& counter = request_.plan.counters[probe];
      if (counter.is_in_register()) tallies.push_back({request_.probes[probe].kind, counter});
      return counter.is_in_register();
    });
    return tallies;
  }

  // A flush by a lane or two takes a request for each counter. So before a short tail, as in
  // "if (lane == 0) out[row] = sum;", it is done while there are still more.
  uint32_t lanes_worth_a_flush(const RegisterPool::Place& place) const {
    const uint32_t block = program_.graph.block_of[place.instruction];
    if (block + 1 == program_.graph.blocks.size() || program_.nest.loop_of[block] ||
        !program_.instructions[program_.graph.blocks[block].last()].conditional ||
        request_.plan.count_in_registers() < fewest_counters_to_flush_before_a_tail) {
      return 0;
    }
    const ir::Instruction& last = program_.instructions[program_.graph.blocks[block + 1].last()];
    return last.transfer == ir::Transfer::exit && !last.conditional ? bytes_per_register - 1 : 0;
  }

  // The lanes that come here are leaving, so none of their registers is live.
  void write_flush(const sass::Hazards& hazards) {
    const std::optional<FlushRegisters> registers = pool_.for_flush({}, hazards);
    if (!registers) throw NoFlush("no register is free at its exits");
    ProbeWriter writer = new_writer();
    writer.final_flush(use(*registers));
    placement_.flush = writer.finish();
  }

  const Request& request_;
  const sass::Program& program_;
  const RegisterPool& pool_;
  std::vector<std::vector<uint32_t>> probes_of_;  // each block
  std::optional<uint32_t> counted_tail_;
  std::optional<sass::Hazards> at_exits_;
  size_t early_flushes_ = 0;
  Placement placement_;
};

}  // namespace

Scratch Placement::borrow(const RegisterPool& pool, const RegisterPool::Place& place, Scratch::Need need,
                          const ir::RegisterSet& reads) {
  const std::optional<Scratch> scratch = pool.borrow(place, need, reads);
  if (!scratch)
    throw NoRegister("no register is free for a probe at offset {:#x}", place.instruction * binary::instruction_bytes);
  registers = std::max(registers, scratch->registers_needed);
  uses_stack |= !scratch->stacked.empty();
  return *scratch;
}

Placement place_probes(const Request& request) { return Placer(request).place(); }

}  // namespace warpsight::rewrite
