// A count in registers is a ballot, a population count and an add, all on the uniform pipe. They need no ordinary
// register, no predicate and no scoreboard, and are right in divergent code: a warp changes paths only at control
// instructions, so nothing else runs between them.
#include "rewrite/probe_code.h"

namespace warpsight::rewrite {
using sass::P;
using sass::R;
using sass::UR;

void ProbeWriter::clear_counters() {
  for (size_t index = 0; index < plan_.byte_registers.size(); ++index) {
    const UR reg = plan_.byte_registers[index];
    const bool with_next = index + 1 < plan_.byte_registers.size() && reg.number % 2 == 0 &&
                           plan_.byte_registers[index + 1].number == reg.number + 1;
    with_next ? code_.clear_pair(reg) : code_.set(reg, 0);
    index += with_next ? 1 : 0;
  }
  for (const UR pair : plan_.pairs) code_.clear_pair(pair);
  if (!plan_.meters.empty()) code_.set(plan_.allowance, lanes_between_flushes);
}

void ProbeWriter::count_lanes(P condition) {
  if (counted_ == condition.bits()) return;
  code_.ballot(plan_.temporary, condition);
  code_.count_bits(plan_.temporary, plan_.temporary);
  counted_ = condition.bits();
}

void ProbeWriter::start_counting() {
  count_lanes(P());
  clear_counters();
  if (!plan_.pairs.empty()) code_.set(plan_.one, 1);
  code_.add(plan_.lanes_left, plan_.temporary, 0);
}

void ProbeWriter::count_in_registers(std::span<const Tally> tallies, P condition) {
  const auto add = [&](const Counter& counter, UR amount) {
    if (counter.home == Counter::Home::pair) return code_.add_product_wide(counter.reg, amount, 1);
    code_.add_product(counter.reg, amount, 1 << (8 * counter.byte()));
  };
  bool warps_done = false;
  const auto count_warps = [&] {
    for (const auto& [kind, counter] : tallies) {
      if (warps_done || kind != Probe::Kind::warps) continue;
      if (counter.home == Counter::Home::pair) add(counter, plan_.one);
      if (counter.home == Counter::Home::byte) code_.add(counter.reg, counter.reg, 1 << (8 * counter.byte()));
    }
    warps_done = true;
  };
  for (const auto& [kind, counter] : tallies) {
    if (kind == Probe::Kind::warps) continue;
    count_lanes(kind == Probe::Kind::lanes_on ? condition : P());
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
  counted_.reset();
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
  count_lanes(condition);
  code_.ballot(value.next());
  code_.combine(R(), not_first, value, value.next(), sass::input_a & sass::input_b);
  code_.set(value.next(), 0);
  for (const Probe::Kind kind : {Probe::Kind::lanes_on, Probe::Kind::warps, Probe::Kind::lanes}) {
    for (const Tally& tally : tallies) {
      if (tally.kind != kind) continue;
      if (kind == Probe::Kind::lanes) count_lanes(P());
      code_.after_waiting(wait);
      if (kind == Probe::Kind::warps) code_.set(value, 1);
      if (kind != Probe::Kind::warps) code_.copy(value, plan_.temporary);
      code_.only_if(!not_first).raising(scratch.scoreboard);
      code_.add_to_memory(plan_.address, R(), tally.counter.column * column_bytes, value);
    }
  }
  code_.after_waiting(wait).pause(1);
}

void ProbeWriter::meter(const FlushRegisters& registers) {
  count_lanes(P());
  code_.add_product(plan_.allowance, plan_.temporary, -1);
  flush_unless_positive(plan_.allowance, registers);
}

void ProbeWriter::count_leaving(P leaving) { count_lanes(leaving); }

void ProbeWriter::deduct_leaving() { code_.add_product(plan_.lanes_left, plan_.temporary, -1); }

void ProbeWriter::flush_if_few_stay(const FlushRegisters& registers) {
  code_.add(plan_.temporary, plan_.lanes_left, 1 - static_cast<int32_t>(bytes_per_register));
  flush_unless_positive(plan_.temporary, registers);
}

void ProbeWriter::branch_to_flush(P all_leave) {
  snippet_.branch_to_flush = code_.size();
  code_.only_if(all_leave).branch();
}

void ProbeWriter::exit() {
  snippet_.exits.push_back(code_.size());
  code_.exit();
}

Snippet ProbeWriter::finish() {
  snippet_.words = code_.finish();
  return std::move(snippet_);
}

}  // namespace warpsight::rewrite
