// A count in registers is a ballot, a population count and an add, all on the uniform pipe. They need no ordinary
// register, no predicate and no scoreboard, and are right in divergent code: a warp changes paths only at control
// instructions, so nothing else runs between them.
#include "target/nvidia/rewrite/probe_code.h"

namespace warpsight::rewrite {
using sass::Condition;
using sass::P;
using sass::R;
using sass::UR;

namespace {

bool counts_lanes(const Tally& tally) {
  return tally.kind != Probe::Kind::warps && tally.kind != Probe::Kind::divergent;
}

}  // namespace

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

UR ProbeWriter::count_lanes(const Condition& condition) {
  if (counted_ && counted_->first == condition) return counted_->second;
  code_.ballot(plan_.temporary, condition.first);
  code_.count_bits(plan_.temporary, plan_.temporary);
  if (condition.whole_warp) code_.only_if(!*condition.whole_warp).multiply(plan_.temporary, plan_.temporary, 0);
  counted_ = {condition, plan_.temporary};
  return plan_.temporary;
}

void ProbeWriter::load_results_address(UR pair) {
  snippet_.address_words.push_back(code_.size());
  code_.set(pair, 0);
  code_.set(pair.next(), 0);
}

void ProbeWriter::find_row(unsigned scoreboard) {
  code_.raising(scoreboard).read(plan_.temporary, sass::SpecialRegister::sm);
  load_results_address(plan_.address);
  code_.after_waiting(1U << scoreboard)
      .add_product_wide(plan_.address, plan_.temporary, plan_.layout.rows_per_sm * plan_.layout.row_bytes());
  counted_.reset();
}

// The clock chooses among the multiprocessor's rows. Returns the register that has the row's number.
UR ProbeWriter::find_any_row(unsigned scoreboard) {
  const UR row = plan_.temporary.next();
  code_.raising(scoreboard).read(plan_.temporary, sass::SpecialRegister::clock);
  code_.raising(scoreboard).read(plan_.address, sass::SpecialRegister::sm);
  code_.after_waiting(1U << scoreboard).multiply(plan_.temporary, plan_.temporary, scatter);
  code_.multiply_wide(plan_.temporary, plan_.temporary, plan_.layout.rows_per_sm);
  code_.add_product(row, plan_.address, static_cast<int32_t>(plan_.layout.rows_per_sm));
  load_results_address(plan_.address);
  code_.add_product_wide(plan_.address, row, plan_.layout.row_bytes());
  return row;
}

void ProbeWriter::start(unsigned scoreboard) {
  UR place = plan_.temporary;
  if (plan_.layout.rows_per_sm == 1) {
    find_row(scoreboard);
  } else {
    place = find_any_row(scoreboard);
  }
  if (plan_.sampler && !plan_.sampler->is_borrowed) start_sampling(scoreboard, place);
  if (plan_.count_in_registers() == 0) return;
  code_.ballot(plan_.lanes_left, P());
  clear_counters();
  code_.count_bits(plan_.lanes_left, plan_.lanes_left);
  if (!plan_.pairs.empty()) code_.set(plan_.one, 1);
  counted_ = {Condition(), plan_.lanes_left};
}

// With no amount, adds 1.
void ProbeWriter::add_to_register(const Counter& counter, std::optional<UR> amount) {
  if (counter.home == Counter::Home::pair) return code_.add_product_wide(counter.reg, amount.value_or(plan_.one), 1);
  const int32_t unit = 1 << (8 * counter.byte());
  amount ? code_.add_product(counter.reg, *amount, unit) : code_.add(counter.reg, counter.reg, unit);
}

void ProbeWriter::count_in_registers(std::span<const Tally> tallies) {
  const auto divergent = std::ranges::find(tallies, Probe::Kind::divergent, &Tally::kind);
  std::vector<Tally> of_lanes;
  std::ranges::copy_if(tallies, std::back_inserter(of_lanes), counts_lanes);
  if (divergent != tallies.end()) {
    // One vote serves for both whether the lanes agree and how many they are.
    code_.ballot(plan_.temporary, *plan_.agreed, divergent->condition.first);
    counted_.reset();
    if (std::ranges::count(of_lanes, divergent->condition, &Tally::condition) != 0) {
      code_.count_bits(plan_.temporary, plan_.temporary);
      counted_ = {divergent->condition, plan_.temporary};
    }
  }
  std::ranges::stable_partition(of_lanes,
                                [&](const Tally& tally) { return counted_ && counted_->first == tally.condition; });
  if (!of_lanes.empty()) count_lanes(of_lanes.front().condition);
  // These fill the time that the first count takes to arrive.
  for (const Tally& tally : tallies) {
    if (tally.kind == Probe::Kind::warps) add_to_register(tally.counter, std::nullopt);
  }
  for (const Tally& tally : of_lanes) add_to_register(tally.counter, count_lanes(tally.condition));
  if (divergent == tallies.end()) return;
  code_.only_if(!*plan_.agreed);
  add_to_register(divergent->counter, std::nullopt);
}

Condition ProbeWriter::simplified(const Condition& condition, const Scratch& scratch) {
  if (condition.second == P()) return condition;
  code_.both(scratch.predicate, condition.first, condition.second);
  counted_.reset();
  return {scratch.predicate, P(), condition.whole_warp};
}

// One active lane adds for all.
void ProbeWriter::add_to_memory(std::span<const Tally> tallies, const Scratch& scratch) {
  const unsigned wait = 1U << scratch.scoreboard;
  const R value = scratch.pair;
  const P adds = code_.can_elect() ? scratch.predicate : !scratch.predicate;
  if (!code_.can_elect()) code_.raising(scratch.scoreboard).read(value, sass::SpecialRegister::lower_lanes);
  if (!plan_.persists) find_row(scratch.scoreboard);
  // The lanes are counted first, since their condition may be in the predicate that is about to be used.
  const auto of_lanes = std::ranges::find_if(tallies, counts_lanes);
  const UR lanes = of_lanes == tallies.end() ? UR() : count_lanes(simplified(of_lanes->condition, scratch));
  if (code_.can_elect()) {
    code_.elect(scratch.predicate);
  } else {
    code_.ballot(value.next());
    code_.after_waiting(wait).combine(R(), scratch.predicate, value, value.next(), sass::input_a & sass::input_b);
  }
  code_.set(value.next(), 0);
  for (const Tally& tally : tallies) {
    if (&tally != &tallies.front()) code_.after_waiting(wait);
    counts_lanes(tally) ? code_.copy(value, lanes) : code_.set(value, 1);
    code_.only_if(adds).raising(scratch.scoreboard);
    code_.add_to_memory(plan_.address, R(), tally.counter.column * column_bytes, value);
  }
  code_.after_waiting(wait).pause(1);
  counted_.reset();
}

void ProbeWriter::count_in_memory(std::span<const Tally> tallies, const Scratch& scratch, bool may_branch) {
  std::vector<Tally> unconditional;
  for (const Tally& tally : tallies) {
    const bool divergent = tally.kind == Probe::Kind::divergent;
    if (!divergent && tally.condition.always()) {
      unconditional.push_back(tally);
      continue;
    }
    // Most guards that get no register are for rare cases, and most branches part no warp.
    std::optional<size_t> skip;
    if (divergent || (may_branch && tally.condition.first != P())) {
      const P asked = simplified(tally.condition, scratch).first;
      if (tally.target) {
        code_.raising(scratch.scoreboard).all_same(scratch.predicate, *tally.target);
        code_.after_waiting(1U << scratch.scoreboard).pause(2);
      } else {
        code_.vote(scratch.predicate, divergent ? sass::Vote::same : sass::Vote::any, asked);
      }
      skip = code_.size();
      code_.only_if(divergent ? scratch.predicate : !scratch.predicate).branch();
      counted_.reset();
    }
    add_to_memory({&tally, 1}, scratch);
    if (!skip) continue;
    code_.settle();
    code_.bind(*skip);
  }
  if (!unconditional.empty()) add_to_memory(unconditional, scratch);
}

void ProbeWriter::meter(const FlushRegisters& registers) {
  code_.add_product(plan_.allowance, count_lanes(), -1);
  flush_unless_positive(plan_.allowance, registers, true, true);
}

void ProbeWriter::deduct(const Condition& leaving) {
  code_.add_product(plan_.lanes_left, count_lanes(leaving), -1);
  counted_.reset();
}

void ProbeWriter::leave_if(const Condition& leaving, P scratch) {
  count_lanes(leaving);
  code_.vote(scratch, sass::Vote::all, leaving.first);
  branch_to_flush(scratch);
  deduct(leaving);
}

// Some lane stays, or all would have gone to the final flush.
void ProbeWriter::count_tail(std::span<const Tally> tallies, P stays) {
  std::vector<Tally> ahead(tallies.begin(), tallies.end());
  for (Tally& tally : ahead) tally.condition = {stays};
  count_in_registers(ahead);
  deduct({stays});
}

void ProbeWriter::flush_if_at_most_stay(uint32_t lanes, const FlushRegisters& registers, bool goes_on) {
  if (lanes != 0) code_.add(plan_.temporary, plan_.lanes_left, -static_cast<int32_t>(lanes));
  flush_unless_positive(lanes != 0 ? plan_.temporary : plan_.lanes_left, registers, goes_on);
}

void ProbeWriter::branch_to_flush(P all_leave) {
  snippet_.branch_to_flush = code_.size();
  code_.only_if(all_leave).branch();
}

void ProbeWriter::bind_past_rare_stretch(size_t skip) {
  code_.bind(skip);
  snippet_.skips.push_back(skip);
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
