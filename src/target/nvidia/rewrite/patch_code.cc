// Arithmetic is taken out of the code, since even a NOP takes a turn to issue. What stays is then timed afresh.
//
// A coalesced access goes to a buffer of the twin's, at an address that is masked to lie in it. Lane l of a request at
// A + l * stride takes word l of the line that lane w had, where w is the place of A in its line. So the 32 requests
// that used to share 32 lines now have one each, and as many bytes reach DRAM as would after the fix.
#include "target/nvidia/rewrite/patch_code.h"

#include <bit>
#include <ranges>

#include "target/nvidia/rewrite/placement.h"

namespace warpsight::rewrite {
namespace {

using sass::R;
using sass::Word;
namespace field = sass::field;

constexpr uint32_t buffer_bytes = 256 << 20;  // twice the largest L2
constexpr uint32_t between_arrays = 0x2f51000;
// A kernel with no stack has no use for this register.
constexpr R lane{sass::stack_pointer};
constexpr int ordinary_latency = 6;
constexpr int longest_latency = 13;

Word idle_word(device::Arch arch, int cycles, unsigned wait_mask) {
  sass::Assembler code(arch);
  code.after_waiting(wait_mask).pause(std::max(cycles, 1));
  return code.finish().front();
}

void lengthen_stall(Word& word, int cycles) {
  const uint64_t stall = word.get(field::stall) + cycles;
  word.set(field::stall, stall);
  if (stall >= 12) word.set(field::keep_warp, 0);
}

class Patcher {
 public:
  Patcher(sass::Program& program, const binary::Resources& resources, uint32_t dynamic_shared_bytes, const Patch& patch)
      : program_(program),
        resources_(resources),
        shared_bytes_(resources.static_shared_bytes - resources.reserved_shared_bytes + dynamic_shared_bytes),
        patch_(patch),
        analysis_(program) {
    placement_.registers = resources.registers;
  }

  RewrittenKernel apply() {
    ResultLayout results{.columns = 1};
    if (!patch_.coalesced.empty()) {
      results = {.tables = 1, .samples_per_table = buffer_bytes / ResultLayout::sample_bytes};
      set_up_buffer();
    } else if (!patch_.broadcast.empty()) {
      set_up_banks();
    }
    for (const auto& [at, stride] : patch_.coalesced) coalesce(at, stride);
    for (const uint32_t at : patch_.silenced) word_at(at).set(field::guard, sass::always | sass::negated);
    for (const uint32_t at : patch_.broadcast) broadcast(at);
    for (const ir::Block& block : program_.graph.blocks) close_up(block);
    RewrittenKernel kernel = lay_out_kernel(program_, placement_);
    kernel.results = results;
    return kernel;
  }

 private:
  Word& word_at(uint32_t at) { return program_.details[at].word; }

  void broadcast(uint32_t at) {
    const sass::Instruction& native = program_.native[at];
    Word& word = word_at(at).set(field::source_a, sass::zero_register);
    if (native.is(sass::Op::LDC)) return void(word.set(sass::Field{40, 14}, 0).set(sass::Field{38, 2}, 0));
    word.set(field::address_offset, resources_.reserved_shared_bytes);
    const sass::MemoryAccess access = sass::memory_accesses(native).front();
    if (access.bytes == lane_bytes_ && access.registers.scale == 1) word.set(field::source_a, lane.number);
    if (access.registers.uniform)
      word.set(native.is(sass::Op::LDS) ? field::source_b : field::source_c, program_.code.arch.sm >= 100 ? 255 : 63);
  }

  bool has_no_stack() const {
    const auto names_it = [](const sass::Instruction& one) {
      return std::ranges::any_of(one.operands, [](const sass::Operand& operand) {
        return std::ranges::any_of(operand.registers(), [](const sass::NamedRegister& named) {
          return named.file == &sass::general && named.number == lane.number;
        });
      });
    };
    return names_it(program_.native.front()) && std::ranges::count_if(program_.native, names_it) == 1 &&
           resources_.stack_bytes == 0U && registers_keep_their_values(program_);
  }

  // In place of the instruction that loads the stack pointer.
  void start_with_lane_times(uint32_t factor, sass::Assembler& code) {
    code.raising(0).read(lane, sass::SpecialRegister::lane);
    code.after_waiting(1).multiply_add(lane, lane, factor);
    code.pause(longest_latency);
    placement_.before[0].words = code.finish();
    word_at(0) = idle_word(program_.code.arch, static_cast<int>(word_at(0).get(field::stall)), 0);
  }

  // A wide access at one address would take fewer turns than it can after a real fix.
  void set_up_banks() {
    uint32_t widest = 0;
    for (const uint32_t at : patch_.broadcast) {
      if (!program_.native[at].is(sass::Op::LDC))
        widest = std::max(widest, sass::memory_accesses(program_.native[at]).front().bytes);
    }
    if (widest == 0 || device::warp_size * widest > shared_bytes_ || !has_no_stack()) return;
    sass::Assembler code(program_.code.arch);
    start_with_lane_times(lane_bytes_ = widest, code);
  }

  void set_up_buffer() {
    const std::optional<sass::UR> pair = SpareRegisters(analysis_.named()).take_pair();
    if (!pair || !has_no_stack()) throw Error("it has a stack, or no register to spare");
    buffer_ = *pair;
    sass::Assembler code(program_.code.arch);
    code.set(buffer_, 0);
    code.set(buffer_.next(), 0);
    start_with_lane_times(1, code);
    placement_.before[0].address_words = {0};
  }

  R borrow_register(uint32_t at, const sass::Hazards& hazards, unsigned& wait_mask) {
    const RegisterPool pool(program_, resources_.registers, false);
    const ir::Instruction& access = program_.instructions[at];
    const Scratch scratch = placement_.borrow(pool, {at, analysis_.live_before(at), hazards}, Scratch::Need::pair,
                                              access.reads | access.writes);
    if (!scratch.stacked.empty()) throw Error("it has no register to spare");
    wait_mask |= scratch.wait_mask;
    return scratch.pair;
  }

  void coalesce(uint32_t at, Patch::Stride stride) {
    const sass::MemoryAccess access = sass::memory_accesses(program_.native[at]).front();
    const sass::Condition guard = sass::guard_of(program_.native[at]);
    const uint32_t line = device::warp_size * access.bytes;
    const auto apart = static_cast<uint32_t>(stride.bytes);
    if (access.registers.uniform || guard.whole_warp || access.registers.condition != guard || stride.bytes <= 0 ||
        apart % access.bytes != 0 || access.bytes > 16 || (apart < line && !std::has_single_bit(apart)))
      throw Error("its addresses are of a form that cannot be coalesced in a twin");
    const uint32_t block = program_.graph.block_of[at];
    const sass::Hazards hazards = analysis_.hazards_in(block)[at - program_.graph.blocks[block].first];
    const Word original = word_at(at);
    const bool loads = program_.native[at].is(sass::Op::LDG);
    const R address = access.registers.base;
    auto wait_mask = static_cast<unsigned>(original.get(field::wait_mask));
    // A load has its result's register to work in, unless an earlier access may yet read that.
    const R result{static_cast<unsigned>(original.get(field::destination))};
    const ir::RegisterSet its_own = sass::general.range(result.number, 1);
    const bool needs_wait = !loads || result == R() || (hazards.unguarded() & its_own).any();
    if (!needs_wait) wait_mask |= hazards.wait_mask_for(its_own);
    const R index = needs_wait || result == address ? borrow_register(at, hazards, wait_mask) : result;

    sass::Assembler code(program_.code.arch);
    const auto next = [&]() -> sass::Assembler& { return code.only_if(guard.first); };
    code.after_waiting(wait_mask).pause(ordinary_latency);
    next().multiply_add(index, lane, -apart, address);
    next().add(index, index, access.offset);
    next().keep_bits(index, index, std::min(apart, line) - access.bytes);
    next().multiply_add(index, index, std::max(apart, line) / access.bytes - 1, address);
    next().multiply_add(index, lane, access.bytes - apart, index);
    next().add(index, index, static_cast<int32_t>(access.offset + stride.array * between_arrays));
    const R last = needs_wait ? index : result;
    next().keep_bits(last, index, buffer_bytes - access.bytes);
    code.settle();
    std::ranges::copy(code.finish(), std::back_inserter(placement_.before[at].words));

    constexpr sass::Field width{73, 3};
    sass::Assembler redone(program_.code.arch);
    loads ? redone.load(result, 1, buffer_, 0)
          : redone.store(buffer_, last, 0, R{static_cast<unsigned>(original.get(field::source_b))}, 1);
    Word& word = word_at(at) = redone.finish().front().set(field::source_a, last.number);
    for (const sass::Field kept : {field::guard, field::control, width}) word.set(kept, original.get(kept));
    if (needs_wait) wait_until_read(at, hazards);
  }

  // The kernel may write to a borrowed register at once.
  void wait_until_read(uint32_t at, const sass::Hazards& hazards) {
    Word& word = word_at(at);
    if (word.get(field::read_scoreboard) == sass::no_scoreboard)
      word.set(field::read_scoreboard, RegisterPool(program_, resources_.registers, false).quiet_scoreboard(hazards));
    if (word.get(field::stall) < 2) word.set(field::stall, 2);
    placement_.after[at].words = {idle_word(program_.code.arch, 1, 1U << word.get(field::read_scoreboard))};
  }

  // An instruction that stays, and when it issues, from the start of its block.
  struct Kept {
    uint32_t at;
    int was;
    int is;
  };

  // The cycles that must be added before an instruction, so that it is as safe from the earlier ones as it was.
  int delay_for(const ir::RegisterSet& names, bool is_slow_reader, int was, int is,
                std::span<const Kept> earlier) const {
    const bool is_ordinary = !is_slow_reader && (names & ~sass::general.all()).none();
    const int latency = is_ordinary ? ordinary_latency : longest_latency;
    int delay = std::min(was, latency) - is;  // for the block before
    for (const Kept& one : earlier) {
      const ir::Instruction& instruction = program_.instructions[one.at];
      const bool is_tensor = instruction.opcode_class == ir::OpcodeClass::tensor;
      if (is_tensor || ((instruction.writes | (instruction.reads & sass::uniform.all())) & names).any())
        delay = std::max(delay, std::min(was - one.was, is_tensor ? INT32_MAX : latency) - (is - one.is));
    }
    return std::max(delay, 0);
  }

  void close_up(const ir::Block& block) {
    const auto changes = [&](uint32_t at) {
      return patch_.removed.contains(at) || patch_.cheapened.contains(at) || patch_.forced.contains(at);
    };
    if (std::ranges::none_of(std::views::iota(block.first, block.end), changes)) return;
    std::vector<Kept> kept;
    int was = 0;
    int is = 0;
    unsigned wait_mask = 0;
    const auto delay_by = [&](int cycles) {
      if (cycles == 0) return;
      is += cycles;
      Word& last = word_at(kept.back().at);
      const int room = std::min(cycles, 15 - static_cast<int>(last.get(field::stall)));
      lengthen_stall(last, room);
      for (cycles -= room; cycles > 0; cycles -= 15)
        placement_.after[kept.back().at].words.push_back(idle_word(program_.code.arch, std::min(cycles, 15), 0));
    };
    for (uint32_t at = block.first; at < block.end; ++at) {
      Word& word = word_at(at).set(field::reuse, 0);
      const ir::Instruction& one = program_.instructions[at];
      const int stall = static_cast<int>(word.get(field::stall));
      const bool is_last = at == block.last();
      const bool is_taken = patch_.forced.contains(at) && patch_.forced.at(at);
      const bool is_idle = changes(at) && !is_taken;
      wait_mask |= word.get(field::wait_mask);
      if (is_idle) program_.details[at].pointee.reset();
      if (patch_.removed.contains(at) && !kept.empty() && !is_last) {
        placement_.removed.insert(at);
        was += stall;
        continue;
      }
      if (is_idle) word = idle_word(program_.code.arch, is_last ? stall : 1, 0);
      if (is_taken) word.set(field::guard, sass::always).set(field::predicate_source, sass::always);
      if (!kept.empty() && (kept.back().at + 1 != at || changes(at - 1)) &&
          word_at(kept.back().at).get(field::stall) < 2 && !is_idle &&
          (wait_mask != 0 || one.opcode_class == ir::OpcodeClass::uniform))
        delay_by(1);
      const ir::RegisterSet names = is_last ? ~ir::RegisterSet() : is_idle ? ir::RegisterSet() : one.reads | one.writes;
      if (names.any() && !kept.empty()) delay_by(delay_for(names, !program_.details[at].fixed_latency, was, is, kept));
      word.set(field::wait_mask, std::exchange(wait_mask, 0));
      kept.push_back({at, was, is});
      was += stall;
      is += static_cast<int>(word.get(field::stall));
    }
  }

  sass::Program& program_;
  const binary::Resources& resources_;
  const uint32_t shared_bytes_;
  const Patch& patch_;
  const sass::RegisterAnalysis analysis_;
  Placement placement_;
  sass::UR buffer_;
  uint32_t lane_bytes_ = 0;  // the register has the lane's number times this
};

}  // namespace

RewrittenKernel patch_kernel(sass::Program program, const binary::Resources& resources, uint32_t dynamic_shared_bytes,
                             const Patch& patch) {
  return Patcher(program, resources, dynamic_shared_bytes, patch).apply();
}

}  // namespace warpsight::rewrite
