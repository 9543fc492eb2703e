// Each warp has a record of its own, found from its block's and threads' numbers, so no probe waits for an atomic.
// At the entry the warp works out where that is, keeps the address in two uniform registers, and stores both clocks:
// its multiprocessor's, which is exact, and the GPU's, which all share. Whenever all of its active lanes leave it
// stores them again, so the last to leave have the last word. target/nvidia/rewrite/stamps.h has the layout.
#include "target/nvidia/rewrite/time_code.h"

#include "target/nvidia/rewrite/stamps.h"

namespace warpsight::rewrite {
namespace {

using sass::P;
using sass::R;
using sass::SpecialRegister;
using sass::UR;

constexpr uint32_t tag_unit = 1U << TaggedClock::tag_bits;
constexpr uint32_t warp_size_bits = 5;

R nth(R first, size_t word) { return {first.number + static_cast<unsigned>(word)}; }

class TimePlacer {
 public:
  TimePlacer(const sass::Program& program, const sass::RegisterAnalysis& analysis, const RegisterPool& pool,
             uint32_t registers)
      : program_(program), analysis_(analysis), pool_(pool), persists_(registers_keep_their_values(program)) {
    placement_.registers = registers;
    SpareRegisters spare(analysis.named());
    const std::optional<UR> record = spare.take_pair();
    const std::optional<UR> for_marks = spare.take_pair();
    if (!record || !for_marks) throw Error("it leaves fewer than four uniform registers free");
    record_ = *record;
    passes_ = *for_marks;
  }

  Placement place(std::span<const Probe> probes) {
    std::multimap<uint32_t, uint32_t> marks;
    for (uint32_t index = 0; index < probes.size(); ++index) {
      if (probes[index].kind == Probe::Kind::time) marks.emplace(free_place(probes[index].instruction), index);
    }
    has_marks_ = !marks.empty();
    if (probes.size() >= tag_unit) throw Error("it has more than {} marks", tag_unit - 2);
    if (has_marks_ && !persists_)
      throw Error("it calls code that we do not have, such as printf's, so it takes no mark");
    for (uint32_t index = 0; index < program_.graph.blocks.size(); ++index) {
      const ir::Block& block = program_.graph.blocks[index];
      if (!block.reachable) continue;
      if (std::ranges::count(block.successors, 0) != 0) throw Error("it branches back to its first instruction");
      const std::vector<sass::Hazards> hazards = analysis_.hazards_in(index);
      for (uint32_t at = block.first; at < block.end; ++at) {
        const RegisterPool::Place place{at, analysis_.live_before(at), hazards[at - block.first]};
        const auto [first_mark, end_mark] = marks.equal_range(at);
        const bool exits = program_.instructions[at].transfer == ir::Transfer::exit;
        if (at != 0 && first_mark == end_mark && !exits) continue;
        begin_snippet();
        if (at == 0) write_entry(place);
        for (auto mark = first_mark; mark != end_mark; ++mark) write_mark(place, mark->second);
        if (exits) write_exit(place);
        placement_.before[at] = end_snippet();
      }
    }
    if (at_exits_) write_end(*at_exits_);
    return std::move(placement_);
  }

 private:
  // The header's three parts, then the thread's and the block's numbers.
  static constexpr std::array<unsigned, 9> widths_to_locate = {4, 4, 2, 1, 1, 1, 1, 1, 1};

  uint32_t free_place(uint32_t instruction) const {
    while (instruction != 0 &&
           (program_.instructions.at(instruction).glued || program_.instructions[instruction].collective))
      --instruction;
    return instruction;
  }

  void begin_snippet() {
    code_ = sass::Assembler(program_.code.arch);
    snippet_ = {};
  }

  Snippet end_snippet() {
    snippet_.words = code_.finish();
    return std::move(snippet_);
  }

  DeadRegisters take(const sass::Hazards& hazards, std::span<const unsigned> widths) {
    const std::optional<DeadRegisters> taken = pool_.take_dead(hazards, widths);
    if (!taken) throw NoRegister("too few registers are free at its entry or its exits");
    placement_.registers = std::max(placement_.registers, taken->registers_needed);
    code_.after_waiting(taken->wait_mask);
    return *taken;
  }

  // Leaves the header's second part in the second group.
  void locate(const DeadRegisters& dead) {
    const std::vector<R>& groups = dead.groups;
    const auto field = [&](size_t offset) { return nth(groups[offset / 16], offset % 16 / sizeof(uint32_t)); };
    const R address = field(offsetof(StampHeader, records));
    const std::array thread = {groups[3], groups[4], groups[5]};
    const std::array block = {groups[6], groups[7], groups[8]};
    snippet_.address_words.push_back(code_.size());
    code_.set(record_, 0);
    code_.set(record_.next(), 0);
    code_.raising(dead.scoreboard).read(thread[0], SpecialRegister::thread_x);
    code_.raising(dead.scoreboard).read(thread[1], SpecialRegister::thread_y);
    code_.raising(dead.scoreboard).read(thread[2], SpecialRegister::thread_z);
    for (unsigned part = 0; part < 3; ++part)
      code_.raising(dead.scoreboard).load(groups[part], widths_to_locate.at(part), record_, 16 * part);
    code_.raising(dead.scoreboard).read(block[0], SpecialRegister::block_x);
    code_.raising(dead.scoreboard).read(block[1], SpecialRegister::block_y);
    code_.raising(dead.scoreboard).read(block[2], SpecialRegister::block_z);
    code_.after_waiting(1U << dead.scoreboard);
    code_.multiply_add(thread[1], thread[2], field(offsetof(StampHeader, block_y)), thread[1]);
    code_.multiply_add(block[1], block[2], field(offsetof(StampHeader, grid_y)), block[1]);
    code_.set(block[2], warp_size_bits);
    code_.multiply_add(thread[0], thread[1], field(offsetof(StampHeader, block_x)), thread[0]);
    code_.multiply_add(block[0], block[1], field(offsetof(StampHeader, grid_x)), block[0]);
    code_.shift_right(thread[0], block[2]);
    code_.multiply_add(block[0], block[0], field(offsetof(StampHeader, warps_per_block)), thread[0]);
    code_.keep_smaller(block[0], field(offsetof(StampHeader, spare_record)));
    code_.add_product_wide(address, block[0], field(offsetof(StampHeader, record_bytes)));
    code_.copy(record_, address, 2, dead.scoreboard);
  }

  // All active lanes have the same to store, so one does it where that can be had cheaply.
  P choose_lane(const DeadRegisters& dead) {
    if (!code_.can_elect()) return {};
    code_.elect(dead.predicate);
    return dead.predicate;
  }

  void write_entry(const RegisterPool::Place& place) {
    std::vector<unsigned> widths(widths_to_locate.begin(), widths_to_locate.end());
    widths.insert(widths.end(), {4, 1, 1});
    const DeadRegisters dead = take(place.hazards, widths);
    const R stamp = dead.groups[widths_to_locate.size()];
    const R sm = dead.groups[widths_to_locate.size() + 1];
    const R slot = dead.groups.back();
    code_.read_pair(stamp, SpecialRegister::clock);
    code_.read_pair(nth(stamp, 2), SpecialRegister::timer);
    const P stores = choose_lane(dead);
    code_.raising(dead.scoreboard).read(sm, SpecialRegister::sm);
    code_.raising(dead.scoreboard).read(slot, SpecialRegister::slot);
    locate(dead);
    code_.keep_byte(slot, 1);
    code_.multiply_add(sm, sm, 256, slot);
    code_.multiply_add(stamp.next(), stamp.next(), tag_unit, sm);
    if (has_marks_) {
      code_.set(passes_, 0);
      code_.copy(room(), nth(dead.groups[1], 1), 1, dead.scoreboard);
      static_assert(offsetof(StampHeader, room_for_passes) == 16 + sizeof(uint32_t));
    }
    code_.only_if(stores).raising(dead.scoreboard).store(record_, R(), offsetof(WarpStamps, start), stamp, 4);
    code_.after_waiting(1U << dead.scoreboard).pause(1);
  }

  Scratch borrow(const RegisterPool::Place& place, Scratch::Need need, const ir::RegisterSet& reads) {
    const Scratch scratch = placement_.borrow(pool_, place, need, reads);
    scratch.save(code_);
    return scratch;
  }

  void write_mark(const RegisterPool::Place& place, uint32_t tag) {
    const Scratch scratch = borrow(place, Scratch::Need::pair_and_index, {});
    code_.read_pair(scratch.pair, SpecialRegister::clock);
    code_.set(scratch.index, tag);
    code_.multiply_add(scratch.pair.next(), scratch.pair.next(), tag_unit, scratch.index);
    code_.copy(scratch.index, passes_);
    code_.is_below(scratch.predicate, scratch.index, room());
    code_.multiply_add(scratch.index, scratch.index, sizeof(TaggedClock));
    code_.only_if(scratch.predicate).raising(scratch.scoreboard);
    code_.store(record_, scratch.index, passes_offset, scratch.pair, 2);
    code_.add(passes_, passes_, 1);
    code_.after_waiting(1U << scratch.scoreboard).pause(1);
    scratch.restore(code_);
  }

  // If only some of the active lanes leave, the warp lives on.
  void write_exit(const RegisterPool::Place& place) {
    if (!at_exits_) at_exits_.emplace();
    at_exits_->merge(place.hazards);
    const std::optional<sass::Condition> leaving = sass::transfer_condition(program_.native[place.instruction]);
    if (!leaving || leaving->whole_warp) throw Error("it has an exit under a uniform predicate");
    if (leaving->always()) {
      snippet_.branch_to_flush = code_.size();
      return code_.branch();
    }
    code_.after_waiting(place.hazards.wait_mask_to_read(
        leaving->reads(), program_.details[place.instruction].word.get(sass::field::wait_mask)));
    const Scratch scratch = borrow(place, Scratch::Need::predicate, leaving->reads());
    if (leaving->second != P()) code_.both(scratch.predicate, leaving->first, leaving->second);
    code_.vote(scratch.predicate, sass::Vote::all, leaving->second != P() ? scratch.predicate : leaving->first);
    snippet_.branch_to_flush = code_.size();
    code_.only_if(scratch.predicate).branch();
    scratch.restore(code_);
  }

  // The lanes that come here are leaving, so none of their registers is live.
  void write_end(const sass::Hazards& hazards) {
    begin_snippet();
    const bool has_four = pool_.take_dead(hazards, std::array{4U}).has_value();
    const DeadRegisters dead =
        persists_ ? take(hazards, std::array{has_four ? 4U : 2U}) : take(hazards, widths_to_locate);
    const R stamp = dead.groups.front();
    const unsigned wait = 1U << dead.scoreboard;
    // An instruction before the exit may still be writing a register that nobody was to read.
    code_.not_before(6);
    const P stores = choose_lane(dead);
    if (!persists_) locate(dead);
    code_.read_pair(stamp, SpecialRegister::clock);
    if (has_four) code_.read_pair(nth(stamp, 2), SpecialRegister::timer);
    code_.only_if(stores).raising(dead.scoreboard);
    code_.store(record_, R(), offsetof(WarpStamps, end_clock), stamp, has_four ? 4 : 2);
    if (!has_four) {
      code_.after_waiting(wait).read_pair(stamp, SpecialRegister::timer);
      code_.only_if(stores).raising(dead.scoreboard).store(record_, R(), offsetof(WarpStamps, end_ns), stamp, 2);
    }
    if (has_marks_) {
      code_.after_waiting(wait).copy(stamp, passes_);
      code_.only_if(stores).store(record_, R(), pass_count_offset, stamp, 1);
    }
    snippet_.exits.push_back(code_.size());
    code_.exit();
    placement_.flush = end_snippet();
  }

  UR room() const { return passes_.next(); }

  const sass::Program& program_;
  const sass::RegisterAnalysis& analysis_;
  const RegisterPool& pool_;
  bool persists_;  // otherwise the record is located again at the end
  bool has_marks_ = false;
  UR record_;  // a pair
  UR passes_;
  std::optional<sass::Hazards> at_exits_;
  sass::Assembler code_{program_.code.arch};
  Snippet snippet_;
  Placement placement_;
};

}  // namespace

Placement place_time_probes(const sass::Program& program, const sass::RegisterAnalysis& analysis,
                            const RegisterPool& pool, std::span<const Probe> probes, uint32_t registers) {
  return TimePlacer(program, analysis, pool, registers).place(probes);
}

}  // namespace warpsight::rewrite
