// A flush adds the counters in uniform registers to memory. Its cost is the number of requests, so the lanes share
// the work: in a whole warp each picks up one of 32 counters, and otherwise the first four each take one byte of a
// register. Of many counters, those that are zero are left out.
#include <utility>

#include "target/nvidia/rewrite/probe_code.h"

namespace warpsight::rewrite {
namespace {

using sass::Comparison;
using sass::P;
using sass::R;

// With so few, a test for zero takes longer than the additions that it would save.
constexpr uint32_t most_counters_to_add_untested = 16;
constexpr uint8_t either_input = sass::input_a | sass::input_b;

}  // namespace

// Returns the branch that is taken unless the warp is whole. The active mask is left in the first pair.
size_t ProbeWriter::begin_flush(const FlushRegisters& registers) {
  const P partial = registers.predicates.front();
  code_.raising(registers.scoreboard).read(registers.index, sass::SpecialRegister::lane);
  code_.ballot(registers.pairs[0]);
  code_.compare(partial, registers.pairs[0], Comparison::not_equal, ~0U);
  code_.after_waiting(1U << registers.scoreboard).only_if(partial).branch();
  counted_.reset();
  return code_.size() - 1;
}

void ProbeWriter::final_flush(const FlushRegisters& registers) {
  const P others_remain = registers.predicates.front();
  code_.after_waiting(registers.wait_mask);
  const size_t to_some_lanes = begin_flush(registers);
  flush_with_whole_warp(registers, false);
  exit();
  code_.bind(to_some_lanes);
  deduct({});
  code_.is_positive(others_remain, plan_.lanes_left);
  code_.only_if(others_remain);
  exit();
  flush_with_some_lanes(registers);
  exit();
}

void ProbeWriter::flush_unless_positive(sass::UR value, const FlushRegisters& registers, bool goes_on, bool is_rare) {
  unsigned borrowed = 0;
  for (const P predicate : registers.predicates) borrowed |= 1U << predicate.number;
  code_.after_waiting(registers.test_wait_mask).is_positive(registers.test, value);
  const size_t past_flush = code_.size();
  code_.only_if(registers.test).branch();
  code_.after_waiting(registers.wait_mask);
  if (registers.predicate_keeper) code_.save_predicates(*registers.predicate_keeper, borrowed);
  const size_t to_some_lanes = begin_flush(registers);
  flush_with_whole_warp(registers, true);
  const size_t to_end = code_.size();
  code_.branch();
  code_.bind(to_some_lanes);
  flush_with_some_lanes(registers);
  code_.bind(to_end);
  code_.after_waiting(1U << registers.scoreboard);
  goes_on ? clear_counters() : code_.pause(1);
  if (registers.predicate_keeper) code_.restore_predicates(*registers.predicate_keeper, borrowed);
  code_.settle();
  is_rare ? bind_past_rare_stretch(past_flush) : code_.bind(past_flush);
  counted_.reset();
}

// Lane i ends up with column first + i. Each step overwrites the value in all lanes from some lane up.
// Returns the predicate of the lanes that are past the end, whose value is 0 only if `zeroes_the_rest`.
P ProbeWriter::select_columns(const FlushRegisters& registers, uint32_t first, uint32_t end, bool zeroes_the_rest,
                              std::map<sass::P, uint32_t>& true_from_lane) {
  const R low = registers.pairs[0];
  const R high = low.next();
  std::vector<uint32_t> steps;
  for (uint32_t column = first; column < end; ++column) {
    if (column >= plan_.byte_count || column % bytes_per_register == 0) steps.push_back(column);
  }
  if (end - first < device::warp_size) steps.push_back(end);
  const auto from_lane = [&](size_t step) {
    return step == 0 ? P() : registers.predicates[(step - 1) % registers.predicates.size()];
  };
  const auto prepare = [&](size_t step) {
    if (step >= steps.size() ||
        std::exchange(true_from_lane[from_lane(step)], steps[step] - first) == steps[step] - first)
      return;
    code_.compare(from_lane(step), registers.index, sass::Comparison::at_least, (steps[step] - first) * column_bytes);
  };
  for (size_t step = 1; step <= registers.predicates.size(); ++step) prepare(step);
  code_.after_waiting(first == 0 ? 0 : 1U << registers.scoreboard).set(high, 0);
  for (size_t step = 0; step < steps.size(); ++step) {
    const uint32_t column = steps[step];
    if (column == end) {
      if (!zeroes_the_rest) break;
      code_.only_if(from_lane(step)).set(low, 0);
      if (end > plan_.byte_count) code_.only_if(from_lane(step)).set(high, 0);
    } else if (column >= plan_.byte_count) {
      code_.only_if(from_lane(step)).copy(low, plan_.pairs[column - plan_.byte_count]);
      code_.only_if(from_lane(step)).copy(high, plan_.pairs[column - plan_.byte_count].next());
    } else {
      code_.only_if(from_lane(step)).copy(low, plan_.byte_registers[column / bytes_per_register]);
      if (column + bytes_per_register >= std::min(end, plan_.byte_count)) {
        // The index is 8 times the lane, which modulo 32 is where that lane's byte is.
        code_.shift_right(low, registers.index);
        code_.keep_byte(low, 0);
      }
    }
    if (step != 0) prepare(step + registers.predicates.size());
  }
  return steps.back() == end ? from_lane(steps.size() - 1) : !P();
}

void ProbeWriter::flush_with_whole_warp(const FlushRegisters& registers, bool goes_on) {
  const R value = registers.pairs[0];
  const P nonzero = registers.predicates.front();
  code_.multiply_add(registers.index, registers.index, column_bytes);
  const bool leaves_out_zeros = plan_.count_in_registers() > most_counters_to_add_untested;
  std::map<P, uint32_t> true_from_lane;  // most rounds need the same predicates as the last
  for (uint32_t first = 0; first < plan_.count_in_registers(); first += device::warp_size) {
    const uint32_t end = std::min(first + device::warp_size, plan_.count_in_registers());
    const P is_past_the_end = select_columns(registers, first, end, leaves_out_zeros, true_from_lane);
    true_from_lane.erase(nonzero);
    if (leaves_out_zeros) code_.combine(R(), nonzero, value, value.next(), either_input);
    if (goes_on || end < plan_.count_in_registers()) code_.raising(registers.scoreboard);
    code_.only_if(leaves_out_zeros ? nonzero : !is_past_the_end)
        .add_to_memory(plan_.address, registers.index, first * column_bytes, value);
  }
}

// Several registers at a time, each in a pair and with a predicate of its own, so that their latencies overlap.
void ProbeWriter::add_in_batches(const FlushRegisters& registers, bool bytes, P takes_part) {
  const std::vector<sass::UR>& sources = bytes ? plan_.byte_registers : plan_.pairs;
  for (size_t first = 0; first < sources.size(); first += registers.pairs.size()) {
    const unsigned count = std::min(registers.pairs.size(), sources.size() - first);
    const auto for_each = [&](const auto& step) {
      for (unsigned slot = 0; slot < count; ++slot)
        step(registers.pairs[slot], registers.predicates[slot], first + slot);
    };
    code_.after_waiting(1U << registers.scoreboard);
    for_each([&](R value, P, size_t source) {
      code_.copy(value, sources[source]);
      bytes ? code_.set(value.next(), 0) : code_.copy(value.next(), sources[source].next());
    });
    if (bytes) {
      for_each([&](R value, P, size_t) { code_.shift_right(value, registers.index); });
      for_each([&](R value, P, size_t) { code_.keep_byte(value, 0); });
      for_each([&](R value, P wanted, size_t) { code_.compare(wanted, value, Comparison::not_equal, 0, takes_part); });
    } else {
      for_each([&](R value, P wanted, size_t) { code_.combine(R(), wanted, value, value.next(), either_input); });
      for_each([&](R, P wanted, size_t) { code_.both(wanted, wanted, takes_part); });
    }
    for_each([&](R value, P wanted, size_t source) {
      const size_t column = bytes ? source * bytes_per_register : plan_.byte_count + source;
      code_.only_if(wanted)
          .raising(registers.scoreboard)
          .add_to_memory(plan_.address, registers.index, column * column_bytes, value);
    });
  }
}

// The index is 8 times a lane's rank among the active lanes. With fewer than four, they go round again.
void ProbeWriter::flush_with_some_lanes(const FlushRegisters& registers) {
  const unsigned wait = 1U << registers.scoreboard;
  const R spare = registers.pairs[0];
  const P takes_part = registers.predicates.back();
  const P all_done = registers.predicates.front();
  code_.raising(registers.scoreboard).read(registers.index, sass::SpecialRegister::lower_lanes);
  const sass::UR active = count_lanes();
  code_.after_waiting(wait).combine(registers.index, P(), registers.index, spare, sass::input_a & sass::input_b);
  code_.compare(takes_part, registers.index, Comparison::below, 1);
  code_.raising(registers.scoreboard).count_bits(registers.index, registers.index);
  code_.after_waiting(wait).multiply_add(registers.index, registers.index, column_bytes);
  add_in_batches(registers, false, takes_part);
  code_.compare(takes_part, registers.index, Comparison::below, bytes_per_register * column_bytes);
  code_.settle();
  const size_t round = code_.size();
  add_in_batches(registers, true, takes_part);
  code_.after_waiting(wait).copy(spare, active);
  code_.multiply_add(registers.index, spare, column_bytes, registers.index);
  code_.compare(takes_part, registers.index, Comparison::below, bytes_per_register * column_bytes);
  code_.vote(all_done, sass::Vote::all, !takes_part);
  code_.only_if(!all_done).branch(-static_cast<int64_t>((code_.size() + 1 - round) * sizeof(sass::Word)));
}

}  // namespace warpsight::rewrite
