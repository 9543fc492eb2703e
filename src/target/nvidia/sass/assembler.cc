// The latencies are the shortest distances at which ptxas itself puts each kind of pair in CUDA's libraries, for
// sm_75 to sm_120, taking the longest among architectures. The tests check the encodings against nvdisasm.
#include "target/nvidia/sass/assembler.h"

#include <utility>

namespace warpsight::sass {
namespace {

constexpr int longest_stall = 15;
constexpr int predicate_latency = 13;
constexpr int voted_predicate_latency = 6;  // from VOTEU to a uniform guard
constexpr int settle_time = 13;
constexpr int overwrite_after_read = 3;
constexpr int overwrite_after_write = 7;
constexpr int scoreboard_raise_time = 2;
constexpr int branch_stall = 5;
constexpr int uniform_latency = 4;
constexpr int vector_latency = 6;
constexpr int clock_latency = 9;
constexpr int to_uniform_latency = 13;  // of R2UR, from sm_90
constexpr unsigned nothing = 255;       // RZ's place in a RegisterSet, which holds no value

constexpr Field special_register{72, 8};
constexpr Field truth_table{72, 8};
constexpr Field vote_kind{72, 2};
constexpr Field window_kind{73, 2};
constexpr Field comparison{76, 3};
constexpr Field compares_signed{73, 1};

unsigned id(R reg) { return general[reg.number]; }
unsigned id(UR reg) { return uniform[reg.number]; }
unsigned id(P reg) { return reg.number == always ? nothing : predicates[reg.number]; }
unsigned id(UP reg) { return uniform_predicates[reg.number]; }
unsigned bits(P reg) { return reg.number | (reg.inverted ? negated : 0); }
bool is_predicate(unsigned reg) { return reg >= predicates.first; }

// `high` has the bits that select the opcode's variant and mark its unused operands.
Word instruction(uint64_t opcode, uint64_t high) { return {opcode, high}; }

void set_stall(Word& word, int cycles) {
  // The flag cannot be encoded beside a long stall.
  word.set(field::stall, cycles).set(field::keep_warp, cycles < 12 ? 1 : 0);
}

}  // namespace

Assembler& Assembler::only_if(P guard) {
  guard_ = guard;
  return *this;
}

Assembler& Assembler::only_if(UP guard) {
  guard_is_uniform_ = true;
  return only_if(P{guard.number, guard.inverted});
}

Assembler& Assembler::after_waiting(unsigned scoreboard_mask) {
  wait_mask_ |= scoreboard_mask;
  return *this;
}

Assembler& Assembler::raising(unsigned scoreboard) {
  scoreboard_ = scoreboard;
  return *this;
}

int Assembler::ready_at(unsigned source, Pipe reader) const {
  const Use& use = uses_[source];
  if (use.writer == Pipe::scoreboarded) return 0;
  if (source >= uniform_predicates.first) return use.written_at + voted_predicate_latency;
  if (is_predicate(source)) return use.written_at + predicate_latency;
  if (reader == Pipe::scoreboarded) return use.written_at + (source >= uniform.first || arch_.sm < 80 ? 12 : 7);
  if (use.writer == Pipe::uniform_move) return use.written_at + 2;
  return use.written_at + (reader == Pipe::uniform ? uniform_latency : vector_latency);
}

void Assembler::delay_until(int cycle) {
  if (cycle <= now_ || words_.empty()) return;
  const int stall = static_cast<int>(words_.back().get(field::stall)) + cycle - now_;
  if (stall > longest_stall) throw Error("a probe needs a stall of {} cycles", stall);
  set_stall(words_.back(), stall);
  now_ = cycle;
}

void Assembler::emit(Word word, Pipe pipe, Registers reads, Registers writes) {
  const auto is_uniform = [](Pipe kind) { return kind == Pipe::uniform || kind == Pipe::uniform_move; };
  int issue = now_;
  if (is_uniform(pipe) && is_uniform(last_pipe_) && !words_.empty()) {
    issue += words_.back().get(field::stall) < 2 ? 1 : 0;
  }
  for (const unsigned source : reads) issue = std::max(issue, ready_at(source, pipe));
  const unsigned guard = std::exchange(guard_is_uniform_, false) ? id(UP{guard_.number}) : id(guard_);
  issue = std::max(issue, ready_at(guard, pipe));
  for (const unsigned result : writes) {
    // Within one pipe, results arrive in order and after the operands were read.
    const Use& use = uses_[result];
    if (pipe == Pipe::uniform_move) issue = std::max(issue, use.read_at + overwrite_after_read);
    if (pipe == Pipe::uniform_move && use.writer == Pipe::uniform)
      issue = std::max(issue, use.written_at + overwrite_after_write);
    if (pipe == Pipe::vector && use.writer == Pipe::vector) issue = std::max(issue, use.written_at + 2);
  }
  delay_until(issue);

  for (const unsigned source : reads) uses_[source].read_at = now_;
  uses_[guard].read_at = now_;
  for (const unsigned result : writes) uses_[result] = {now_, pipe, uses_[result].read_at};
  uses_[nothing] = {};
  const bool has_result = writes.size() != 0;
  word.set(field::guard, bits(std::exchange(guard_, {}))).set(field::wait_mask, std::exchange(wait_mask_, 0));
  word.set(field::write_scoreboard, has_result ? scoreboard_ : no_scoreboard);
  word.set(field::read_scoreboard, has_result ? no_scoreboard : scoreboard_);
  int stall = pipe == Pipe::control ? branch_stall : 1;
  if (std::exchange(scoreboard_, no_scoreboard) != no_scoreboard) stall = scoreboard_raise_time;
  set_stall(word, stall);
  words_.push_back(word);
  now_ += stall;
  last_pipe_ = pipe;
}

void Assembler::ballot(UR to, P condition) {
  emit(instruction(0x886, 0x000e0100).set(field::destination, to.number).set(field::predicate_source, bits(condition)),
       Pipe::uniform_move, {id(condition)}, {id(to)});
}

void Assembler::ballot(R to) {
  emit(instruction(0x806, 0x038e0100).set(field::destination, to.number), Pipe::vector, {}, {id(to)});
}

void Assembler::ballot(UR to, UP all_same, P condition) {
  Word word = instruction(0x886, 0).set(vote_kind, static_cast<uint8_t>(Vote::same)).set(field::destination, to.number);
  word.set(field::predicate_destination, all_same.number).set(field::predicate_source, bits(condition));
  emit(word, Pipe::uniform_move, {id(condition)}, {id(to), id(all_same)});
}

void Assembler::vote(P to, Vote kind, P condition) {
  Word word = instruction(0xff0806, 0).set(vote_kind, static_cast<uint8_t>(kind));
  word.set(field::predicate_destination, to.number).set(field::predicate_source, bits(condition));
  emit(word, Pipe::vector, {id(condition)}, {id(to)});
}

void Assembler::elect(P to) {
  emit(instruction(0x82f, 0x03800000)
           .set(field::destination, zero_uniform())
           .set(field::predicate_destination, to.number),
       Pipe::vector, {}, {id(to)});
}

void Assembler::all_same(P to, R value) {
  emit(instruction(0xff03a1, 0).set(field::predicate_destination, to.number).set(field::source_a, value.number),
       Pipe::scoreboarded, {id(value)}, {id(to)});
}

void Assembler::count_bits(UR to, UR from) {
  emit(instruction(0x2bf, 0x08000000).set(field::destination, to.number).set(field::source_b, from.number),
       Pipe::uniform, {id(from)}, {id(to)});
}

void Assembler::set(UR to, uint32_t value) {
  emit(instruction(0x882, 0).set(field::destination, to.number).set(field::immediate, value), Pipe::uniform_move, {},
       {id(to)});
}

void Assembler::count_bits(R to, R from) {
  emit(instruction(0x309, 0).set(field::destination, to.number).set(field::source_b, from.number), Pipe::scoreboarded,
       {id(from)}, {id(to)});
}

void Assembler::add(UR to, UR from, int32_t value) {
  Word word = instruction(0x890, 0x0fffe000).set(field::destination, to.number).set(field::source_a, from.number);
  word.set(field::immediate, static_cast<uint32_t>(value)).set(field::source_c, zero_uniform());
  emit(word, Pipe::uniform, {id(from)}, {id(to)});
}

void Assembler::add_product(UR to, UR from, int32_t factor) {
  Word word = instruction(0x8a4, 0x0f8e0000).set(field::destination, to.number).set(field::source_a, from.number);
  word.set(field::immediate, static_cast<uint32_t>(factor)).set(field::source_c, to.number);
  emit(word, Pipe::uniform, {id(to), id(from)}, {id(to)});
}

void Assembler::add_product_wide(UR pair, UR from, uint32_t factor) {
  Word word = instruction(0x8a5, 0x0f8e0000).set(field::destination, pair.number).set(field::source_a, from.number);
  emit(word.set(field::immediate, factor).set(field::source_c, pair.number), Pipe::uniform,
       {id(pair), id(pair.next()), id(from)}, {id(pair), id(pair.next())});
}

// `factor` has the opcode's form and the second operand.
void Assembler::emit_product(UR to, bool wide, UR from, Word factor, unsigned factor_id) {
  Word word = instruction(factor.low | (wide ? 0xa5 : 0xa4), 0x0f8e0000).set(field::destination, to.number);
  word.set(field::source_a, from.number).set(field::source_c, zero_uniform());
  emit(word, Pipe::uniform, {id(from), factor_id}, {id(to), wide ? id(to.next()) : nothing});
}

void Assembler::multiply(UR to, UR from, uint32_t factor) {
  emit_product(to, false, from, Word{0x800}.set(field::immediate, factor), nothing);
}

void Assembler::multiply(UR to, UR from, UR factor) {
  emit_product(to, false, from, Word{0x200}.set(field::source_b, factor.number), id(factor));
}

void Assembler::multiply_wide(UR pair, UR from, uint32_t factor) {
  emit_product(pair, true, from, Word{0x800}.set(field::immediate, factor), nothing);
}

void Assembler::multiply_wide(UR pair, UR from, UR factor) {
  emit_product(pair, true, from, Word{0x200}.set(field::source_b, factor.number), id(factor));
}

void Assembler::read_grid_size(UR to, unsigned axis, unsigned scoreboard) {
  // The driver's constants moved with sm_100, and so did the field that holds their offset.
  const bool late = arch_.sm >= 100;
  Word word = late ? instruction(0xff0007ac, 0x08000800).set({37, 16}, 0x370 + 4 * axis)
                   : instruction(0xab9, 0x800).set({38, 16}, 0xc + 4 * axis);
  if (late) raising(scoreboard);
  emit(word.set(field::destination, to.number), late ? Pipe::scoreboarded : Pipe::uniform_move, {}, {id(to)});
}

void Assembler::clear_pair(UR pair) {
  Word word = instruction(0x8a5, 0x0f8e0000).set(field::destination, pair.number).set(field::source_a, zero_uniform());
  emit(word.set(field::source_c, zero_uniform()), Pipe::uniform, {}, {id(pair), id(pair.next())});
}

void Assembler::read(UR to, SpecialRegister special) {
  emit(instruction(0x9c3, 0).set(field::destination, to.number).set(special_register, static_cast<uint8_t>(special)),
       Pipe::scoreboarded, {}, {id(to)});
}

void Assembler::read(R to, SpecialRegister special) {
  emit(instruction(0x919, 0).set(field::destination, to.number).set(special_register, static_cast<uint8_t>(special)),
       Pipe::scoreboarded, {}, {id(to)});
}

void Assembler::set(R to, uint32_t value) {
  emit(instruction(0x802, 0xf00).set(field::destination, to.number).set(field::immediate, value), Pipe::vector, {},
       {id(to)});
}

void Assembler::copy(R to, UR from) {
  emit(instruction(0xc02, 0x08000f00).set(field::destination, to.number).set(field::source_b, from.number),
       Pipe::vector, {id(from)}, {id(to)});
}

void Assembler::multiply_add(R to, R from, uint32_t factor, R addend) {
  Word word = instruction(0x824, 0x078e0000).set(field::destination, to.number).set(field::source_a, from.number);
  emit(word.set(field::immediate, factor).set(field::source_c, addend.number), Pipe::vector, {id(from), id(addend)},
       {id(to)});
}

void Assembler::add(R to, R from, int32_t value) {
  Word word = instruction(0x810, 0x07ffe0ff).set(field::destination, to.number).set(field::source_a, from.number);
  emit(word.set(field::immediate, static_cast<uint32_t>(value)), Pipe::vector, {id(from)}, {id(to)});
}

void Assembler::keep_bits(R to, R from, uint32_t mask) {
  Word word = instruction(0x812, 0x078e00ff).set(field::destination, to.number).set(field::source_a, from.number);
  emit(word.set(field::immediate, mask).set(truth_table, input_a & input_b), Pipe::vector, {id(from)}, {id(to)});
}

void Assembler::read_pair(R pair, SpecialRegister special) {
  emit(instruction(0x805, 0x10000)
           .set(field::destination, pair.number)
           .set(special_register, static_cast<uint8_t>(special)),
       Pipe::vector, {}, {id(pair), id(pair.next())});
  delay_until(now_ + vector_latency - 1);
  for (const R half : {pair, pair.next()}) uses_[id(half)].written_at += clock_latency - vector_latency;
}

void Assembler::multiply_add(R to, R from, R factor, R addend) {
  Word word = instruction(0x224, 0x078e0000).set(field::destination, to.number).set(field::source_a, from.number);
  emit(word.set(field::source_b, factor.number).set(field::source_c, addend.number), Pipe::vector,
       {id(from), id(factor), id(addend)}, {id(to)});
}

void Assembler::add_product_wide(R pair, R from, R factor) {
  Word word = instruction(0x225, 0x078e0000).set(field::destination, pair.number).set(field::source_a, from.number);
  emit(word.set(field::source_b, factor.number).set(field::source_c, pair.number), Pipe::vector,
       {id(from), id(factor), id(pair), id(pair.next())}, {id(pair), id(pair.next())});
  // The upper half comes later than an ordinary result.
  uses_[id(pair.next())].written_at += 2;
}

void Assembler::keep_smaller(R value, R other) {
  Word word = arch_.sm < 90 ? instruction(0x217, 0x03800000) : instruction(0x248, 0x03fe0000);
  word.set(field::destination, value.number).set(field::source_a, value.number).set(field::source_b, other.number);
  emit(word, Pipe::vector, {id(value), id(other)}, {id(value)});
}

// R2UR has had a fixed latency since sm_90.
void Assembler::copy(UR to, R from, unsigned words, unsigned scoreboard) {
  const bool is_fixed = arch_.sm >= 90;
  for (; words != 0; --words, to = to.next(), from = from.next()) {
    if (!is_fixed) raising(scoreboard);
    Word word = instruction(is_fixed ? 0x2ca : 0x3c2, 0x000e0000).set(field::destination, to.number);
    emit(word.set(field::source_a, from.number), Pipe::scoreboarded, {id(from)}, {id(to)});
    delay_until(now_ + 1);
  }
  is_fixed ? pause(to_uniform_latency) : after_waiting(1U << scoreboard).pause(2);
}

void Assembler::is_below(P to, R from, UR limit) {
  Word word = instruction(0xc0c, 0x0bf01070).set(field::predicate_destination, to.number);
  emit(word.set(field::source_a, from.number).set(field::source_b, limit.number), Pipe::vector, {id(from), id(limit)},
       {id(to)});
}

// Of 1, 2 or 4 words, and cached like any of the kernel's own, which before sm_80 was spelled .SYS.
uint64_t Assembler::plain_access(unsigned words) const {
  return 0x08100900 | (arch_.sm < 80 ? 0xe000 : 0) | words / 2 << 9;
}

void Assembler::load(R to, unsigned words, UR base_pair, uint32_t offset) {
  Word word = instruction(0xff000981, plain_access(words) | 0xe0000).set(field::destination, to.number);
  emit(word.set(field::source_b, base_pair.number).set(field::address_offset, offset), Pipe::scoreboarded,
       {id(base_pair), id(base_pair.next())}, {id(to)});
  for (unsigned more = 1; more < words; ++more) uses_[id(to) + more] = uses_[id(to)];
}

void Assembler::store(UR base_pair, R index, uint32_t offset, R from, unsigned words) {
  Word word = instruction(0x986, plain_access(words)).set(field::source_c, base_pair.number);
  word.set(field::source_a, index.number).set(field::source_b, from.number).set(field::address_offset, offset);
  const auto value = [&](unsigned part) { return part < words ? id(from) + part : nothing; };
  emit(word, Pipe::scoreboarded,
       {id(base_pair), id(base_pair.next()), id(index), value(0), value(1), value(2), value(3)}, {});
}

void Assembler::shift_right(R value, R count_modulo_32) {
  Word word = instruction(0xff000219, 0x11e00).set(field::destination, value.number);
  emit(word.set(field::source_b, count_modulo_32.number).set(field::source_c, value.number), Pipe::vector,
       {id(value), id(count_modulo_32)}, {id(value)});
}

void Assembler::keep_byte(R value, unsigned byte) {
  Word word = instruction(0x816, 0xff).set(field::destination, value.number).set(field::source_a, value.number);
  emit(word.set(field::immediate, 0x4440 + byte), Pipe::vector, {id(value)}, {id(value)});
}

void Assembler::compare(P to, R from, Comparison test, uint32_t value, P also) {
  Word word = instruction(0x80c, 0x00700070).set(field::predicate_destination, to.number);
  word.set(field::source_a, from.number).set(field::immediate, value);
  word.set(comparison, static_cast<uint8_t>(test) % 8).set(compares_signed, static_cast<uint8_t>(test) / 8);
  emit(word.set(field::predicate_source, bits(also)), Pipe::vector, {id(from), id(also)}, {id(to)});
}

void Assembler::is_positive(P to, UR from) {
  Word word = instruction(0xff000c0c, 0x0bf01270).set(field::predicate_destination, to.number);
  emit(word.set(field::source_b, from.number), Pipe::vector, {id(from)}, {id(to)});
}

void Assembler::combine(R to, P nonzero, R a, R b, uint8_t table) {
  Word word = instruction(0x212, 0x078000ff)
                  .set(field::destination, to.number)
                  .set(field::predicate_destination, nonzero.number);
  word.set(truth_table, table).set(field::source_a, a.number).set(field::source_b, b.number);
  emit(word, Pipe::vector, {id(a), id(b)}, {id(to), id(nonzero)});
}

void Assembler::both(P to, P a, P b) {
  constexpr Field second_source{77, 4};
  Word word = instruction(0x81c, 0x00701070).set(field::predicate_destination, to.number);
  emit(word.set(field::predicate_source, bits(a)).set(second_source, bits(b)), Pipe::vector, {id(a), id(b)}, {id(to)});
}

void Assembler::save_predicates(R to, unsigned mask) {
  emit(instruction(0xff000803, 0).set(field::destination, to.number).set(field::immediate, mask), Pipe::vector,
       {predicates[0], predicates[1], predicates[2], predicates[3], predicates[4], predicates[5], predicates[6]},
       {id(to)});
}

void Assembler::restore_predicates(R from, unsigned mask) {
  emit(instruction(0x804, 0).set(field::source_a, from.number).set(field::immediate, mask), Pipe::vector, {id(from)},
       {predicates[0], predicates[1], predicates[2], predicates[3], predicates[4], predicates[5], predicates[6]});
}

void Assembler::store_on_stack(int32_t offset, R from) {
  Word word = instruction(0x387, 0x100800).set(field::source_a, stack_pointer).set(field::source_b, from.number);
  emit(word.set(field::address_offset, offset & 0xffffff), Pipe::scoreboarded, {id(from)}, {});
}

void Assembler::load_from_stack(R to, int32_t offset) {
  Word word = instruction(0x983, 0x100800).set(field::source_a, stack_pointer).set(field::destination, to.number);
  emit(word.set(field::address_offset, offset & 0xffffff), Pipe::scoreboarded, {}, {id(to)});
}

void Assembler::add_to_memory(UR base_pair, R index, uint32_t offset, R value_pair) {
  emit_reduction(0, base_pair, index, offset, value_pair);
}

void Assembler::keep_larger_in_memory(UR base_pair, R index, uint32_t offset, R value_pair) {
  emit_reduction(0x01000000, base_pair, index, offset, value_pair);
}

void Assembler::is_in(P to, Window window, R address_pair) {
  Word word = instruction(0xff03aa, 0x100).set(window_kind, static_cast<uint8_t>(window));
  word.set(field::predicate_destination, to.number).set(field::source_a, address_pair.number);
  emit(word, Pipe::scoreboarded, {id(address_pair), id(address_pair.next())}, {id(to)});
}

void Assembler::emit_reduction(uint64_t operation, UR base_pair, R index, uint32_t offset, R value_pair) {
  // The bits that say "strong, across the GPU" changed with sm_80.
  Word word = instruction(0x98e, operation | (arch_.sm < 80 ? 0x08114500 : 0x0810e500));
  word.set(field::source_c, base_pair.number);
  word.set(field::source_a, index.number).set(field::source_b, value_pair.number).set(field::address_offset, offset);
  emit(word, Pipe::scoreboarded,
       {id(base_pair), id(base_pair.next()), id(index), id(value_pair), id(value_pair.next())}, {});
}

void Assembler::pause(int cycles) {
  emit(instruction(0x918, 0), Pipe::vector, {}, {});
  delay_until(now_ + cycles - 1);
}

void Assembler::exit() { emit(instruction(0x94d, 0x03800000), Pipe::control, {}, {}); }

void Assembler::branch(int64_t distance) {
  emit(with_distance(instruction(0x947, 0x03800000), arch_, distance), Pipe::control, {}, {});
}

void Assembler::bind(size_t index) {
  words_[index] = with_distance(words_[index], arch_, static_cast<int64_t>((words_.size() - index - 1) * sizeof(Word)));
}

void Assembler::not_before(int cycle) {
  if (words_.empty()) pause(1);
  delay_until(cycle);
}

void Assembler::settle() {
  for (const Use& use : uses_) {
    if (use.writer != Pipe::scoreboarded) delay_until(use.written_at + settle_time);
  }
}

std::vector<Word> Assembler::finish() {
  // The kernel's instruction in between takes at least one cycle more.
  for (const Use& use : uses_) {
    if (use.writer == Pipe::uniform) delay_until(use.written_at + uniform_latency - 1);
    if (use.writer == Pipe::vector) delay_until(use.written_at + vector_latency);
  }
  return std::move(words_);
}

}  // namespace warpsight::sass
