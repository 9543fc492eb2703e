// A count in registers is a ballot, a population count and an add, all on the uniform pipe. They need no ordinary
// register, no predicate and no scoreboard, and are right in divergent code: a warp changes paths only at control
// instructions, so nothing else runs between them.
//
// At the exit, a whole warp flushes in one request: each lane picks up one counter. Where only some lanes are left,
// one of them adds the counters in turn, and clears them, since other lanes of the warp may exit later.
#include "rewrite/probe_code.h"

namespace warpsight::rewrite {
namespace {

using sass::P;
using sass::R;
using sass::UR;

constexpr uint32_t column_bytes = sizeof(uint64_t);
constexpr uint8_t either_input = sass::input_a | sass::input_b;

}  // namespace

void ProbeWriter::clear_counters() {
  for (const UR reg : plan_.byte_registers) code_.set(reg, 0);
  for (const UR pair : plan_.pairs) code_.clear_pair(pair);
  if (!plan_.pairs.empty()) code_.set(plan_.one, 1);
}

void ProbeWriter::count_in_registers(std::span<const Tally> tallies, P condition) {
  const auto add = [&](const Counter& counter, UR amount) {
    if (counter.home == Counter::Home::pair) return code_.add_product_wide(counter.reg, amount, 1);
    code_.add_product(counter.reg, amount, 1U << (8 * counter.byte()));
  };
  bool warps_done = false;
  const auto count_warps = [&] {
    for (const auto& [kind, counter] : tallies) {
      if (warps_done || kind != Probe::Kind::warps) continue;
      if (counter.home == Counter::Home::pair) add(counter, plan_.one);
      if (counter.home == Counter::Home::byte) code_.add(counter.reg, 1U << (8 * counter.byte()));
    }
    warps_done = true;
  };
  for (const auto& [kind, counter] : tallies) {
    if (kind == Probe::Kind::warps) continue;
    code_.ballot(plan_.temporary, kind == Probe::Kind::lanes_on ? condition : P());
    code_.count_bits(plan_.temporary, plan_.temporary);
    count_warps();  // in the time that the count takes to arrive
    add(counter, plan_.temporary);
  }
  count_warps();
}

void ProbeWriter::start_loading_address(unsigned scoreboard) {
  snippet_.address_words.push_back(code_.size());
  code_.set(plan_.address, 0);
  code_.set(plan_.address.next(), 0);
  code_.raising(scoreboard).read(plan_.temporary, sass::Special::sm);
}

void ProbeWriter::finish_loading_address(unsigned scoreboard) {
  code_.after_waiting(1U << scoreboard).add_product_wide(plan_.address, plan_.temporary, row_bytes_);
}

void ProbeWriter::count_in_memory(std::span<const Tally> tallies, P condition, const Scratch& scratch) {
  const unsigned wait = 1U << scratch.scoreboard;
  const R value = scratch.pair;
  const P not_first = scratch.predicate;
  start_loading_address(scratch.scoreboard);
  code_.raising(scratch.scoreboard).read(value, sass::Special::lower_lanes);
  finish_loading_address(scratch.scoreboard);
  // The condition is read first, since it may be in the predicate that is about to be used.
  code_.ballot(plan_.temporary, condition);
  code_.count_bits(plan_.temporary, plan_.temporary);
  code_.ballot(value.next());
  code_.any_bits(not_first, value, value.next(), sass::input_a & sass::input_b);
  code_.set(value.next(), 0);
  for (const Probe::Kind kind : {Probe::Kind::lanes_on, Probe::Kind::warps, Probe::Kind::lanes}) {
    for (const Tally& tally : tallies) {
      if (tally.kind != kind) continue;
      if (kind == Probe::Kind::lanes && condition.number != sass::always) {
        code_.ballot(plan_.temporary, P());
        code_.count_bits(plan_.temporary, plan_.temporary);
      }
      code_.after_waiting(wait);
      if (kind == Probe::Kind::warps) code_.set(value, 1);
      if (kind != Probe::Kind::warps) code_.copy(value, plan_.temporary);
      code_.only_if(!not_first).raising(scratch.scoreboard);
      code_.add_to_memory(plan_.address, R(), tally.counter.column * column_bytes, value);
    }
  }
  code_.after_waiting(wait).pause(1);
}

void ProbeWriter::branch_to_flush(P all_leave) {
  snippet_.branch_to_flush = code_.size();
  code_.only_if(all_leave).branch();
}

void ProbeWriter::exit() {
  snippet_.exits.push_back(code_.size());
  code_.exit();
}

void ProbeWriter::flush(const FlushRegisters& registers) {
  const R mask = registers.pairs[0];
  const P partial{0};
  code_.after_waiting(registers.wait_mask).raising(registers.scoreboard).read(registers.index, sass::Special::lane);
  start_loading_address(registers.scoreboard);
  code_.ballot(mask);
  code_.compare(partial, mask, sass::Comparison::not_equal, ~0U);
  finish_loading_address(registers.scoreboard);
  const size_t to_one_lane = code_.size();
  code_.only_if(partial).branch();
  flush_with_whole_warp(registers);
  code_.bind(to_one_lane);
  flush_with_one_lane(registers);
}

// Lane i ends up with column first + i. Each step overwrites the value in all lanes from some lane up.
void ProbeWriter::select_columns(const FlushRegisters& registers, uint32_t first, uint32_t end) {
  const R low = registers.pairs[0];
  const R high = low.next();
  std::vector<uint32_t> steps;
  for (uint32_t column = first; column < end; ++column) {
    if (column >= plan_.byte_count || column % bytes_per_register == 0) steps.push_back(column);
  }
  if (end - first < device::warp_size) steps.push_back(end);
  const auto from_lane = [&](size_t step) { return step == 0 ? P() : P{static_cast<unsigned>((step - 1) % sass::predicates.size)}; };
  const auto prepare = [&](size_t step) {
    if (step >= steps.size()) return;
    code_.compare(from_lane(step), registers.index, sass::Comparison::at_least, (steps[step] - first) * column_bytes);
  };
  for (size_t step = 1; step <= sass::predicates.size; ++step) prepare(step);
  code_.after_waiting(first == 0 ? 0 : 1U << registers.scoreboard).set(high, 0);
  for (size_t step = 0; step < steps.size(); ++step) {
    const uint32_t column = steps[step];
    if (column == end) {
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
        code_.extract_byte(low, low, 0);
      }
    }
    if (step != 0) prepare(step + sass::predicates.size);
  }
}

void ProbeWriter::flush_with_whole_warp(const FlushRegisters& registers) {
  const R value = registers.pairs[0];
  const P nonzero{0};
  code_.multiply(registers.index, registers.index, column_bytes);
  for (uint32_t first = 0; first < plan_.count_in_registers(); first += device::warp_size) {
    const uint32_t end = std::min(first + device::warp_size, plan_.count_in_registers());
    select_columns(registers, first, end);
    code_.any_bits(nonzero, value, value.next(), either_input);
    if (end < plan_.count_in_registers()) code_.raising(registers.scoreboard);
    code_.only_if(nonzero).add_to_memory(plan_.address, registers.index, first * column_bytes, value);
  }
  exit();
}

void ProbeWriter::flush_with_one_lane(const FlushRegisters& registers) {
  const unsigned wait = 1U << registers.scoreboard;
  const P not_first{0};
  code_.raising(registers.scoreboard).read(registers.index, sass::Special::lower_lanes);
  code_.after_waiting(wait).any_bits(not_first, registers.index, registers.pairs[0], sass::input_a & sass::input_b);
  code_.only_if(not_first);
  exit();
  // Other lanes of the warp may have run meanwhile, and used the same temporaries.
  start_loading_address(registers.scoreboard);
  finish_loading_address(registers.scoreboard);

  const uint32_t batch = registers.pairs.size();
  for (uint32_t first = 0; first < plan_.count_in_registers(); first += batch) {
    const uint32_t end = std::min(first + batch, plan_.count_in_registers());
    const auto value_of = [&](uint32_t column) { return registers.pairs[column - first]; };
    code_.after_waiting(wait);
    for (uint32_t column = first; column < end; ++column) {
      if (column < plan_.byte_count) {
        code_.copy(value_of(column), plan_.byte_registers[column / bytes_per_register]);
        code_.set(value_of(column).next(), 0);
      } else {
        code_.copy(value_of(column), plan_.pairs[column - plan_.byte_count]);
        code_.copy(value_of(column).next(), plan_.pairs[column - plan_.byte_count].next());
      }
    }
    for (uint32_t column = first; column < std::min(end, plan_.byte_count); ++column) {
      code_.extract_byte(value_of(column), value_of(column), column % bytes_per_register);
    }
    for (uint32_t column = first; column < end; ++column) {
      code_.any_bits({column - first}, value_of(column), value_of(column).next(), either_input);
    }
    for (uint32_t column = first; column < end; ++column) {
      if (end < plan_.count_in_registers()) code_.raising(registers.scoreboard);
      code_.only_if({column - first}).add_to_memory(plan_.address, R(), column * column_bytes, value_of(column));
    }
  }
  clear_counters();
  code_.settle();
  exit();
}

Snippet ProbeWriter::finish() {
  snippet_.words = code_.finish();
  return std::move(snippet_);
}

}  // namespace warpsight::rewrite
