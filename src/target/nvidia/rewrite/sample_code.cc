// Each time that a warp passes a place with address probes, it draws a random number, and writes a sample if the
// number is small enough. How small depends on the size of the grid, so that a launch of any size gives some hundreds
// of samples for each instruction, and in a loop also on how many the warp has written.
//
// A sample goes into a random slot of the probe's table. Each lane writes its address below the negated number,
// with an atomic maximum. So each slot ends up with the smallest number that was drawn for it, whatever the order
// of the writes: the table is a uniform sample of all passes, no sample is a mixture of two, and no warp waits for
// an answer from memory. Lanes with a lower tag than their slot's highest are left over from a loser.
#include "target/nvidia/rewrite/probe_code.h"

namespace warpsight::rewrite {
namespace {

using sass::R;

constexpr uint32_t sampled_blocks = 128;
constexpr int32_t loop_period_step = 1;
constexpr int32_t period_in_loops_without_state = 16;
// 5 modulo 8, so that the numbers have the longest period and stay 1 modulo 4, which leaves two bits for the space.
constexpr uint32_t random_multiplier = 0x915f77f5;

}  // namespace

// `place` holds a number that differs between multiprocessors, whose clocks may agree.
void ProbeWriter::start_sampling(unsigned scoreboard, sass::UR place) {
  const auto& [product, random, period, loop_period, is_borrowed] = *plan_.sampler;
  code_.raising(scoreboard).read(random, sass::SpecialRegister::clock);
  code_.read_grid_size(period, 0, scoreboard);
  code_.read_grid_size(loop_period, 1, scoreboard);
  code_.read_grid_size(product, 2, scoreboard);
  code_.after_waiting(1U << scoreboard).multiply(period, period, loop_period);
  code_.add_product(random, place, static_cast<int32_t>(scatter));
  code_.multiply(period, period, product);
  code_.multiply(random, random, 4 * scatter);
  code_.multiply_wide(product, period, (uint64_t{1} << 32) / sampled_blocks);
  code_.add(random, random, 1);
  code_.add(period, product.next(), 0);
  code_.add(loop_period, product.next(), plan_.persists ? 0 : period_in_loops_without_state);
}

// The register that it returns is 0 if this pass is to be sampled.
sass::UR ProbeWriter::draw(unsigned scoreboard, bool in_loop) {
  const auto& [product, random, period, loop_period, is_borrowed] = *plan_.sampler;
  if (!plan_.persists) {
    code_.raising(scoreboard).read(plan_.temporary, sass::SpecialRegister::sm);
    start_sampling(scoreboard, plan_.temporary);
  }
  code_.multiply(random, random, random_multiplier);
  code_.multiply_wide(product, random, in_loop ? loop_period : period);
  return product.next();
}

// The same with one pair of registers, and no state.
sass::UR ProbeWriter::draw_from_clock(unsigned scoreboard, bool in_loop) {
  const sass::UR low = plan_.temporary;
  const sass::UR high = low.next();
  code_.read_grid_size(low, 0, scoreboard);
  for (const unsigned axis : {1U, 2U}) {
    code_.read_grid_size(high, axis, scoreboard);
    code_.after_waiting(1U << scoreboard).multiply(low, low, high);
  }
  code_.multiply_wide(low, low, (uint64_t{1} << 32) / sampled_blocks);
  code_.add(high, high, in_loop ? period_in_loops_without_state : 0);
  code_.raising(scoreboard).read(low, sass::SpecialRegister::clock);
  code_.after_waiting(1U << scoreboard).multiply(low, low, scatter);
  code_.multiply_wide(low, low, high);
  return high;
}

void ProbeWriter::write_sample(const Sampling& sampling, const Scratch& scratch) {
  const unsigned wait = 1U << scratch.scoreboard;
  const sass::AddressRegisters& address = sampling.address;
  const R low = scratch.pair;
  const R tag = low.next();
  sass::Condition condition = address.condition;
  if (condition.whole_warp) {
    code_.set(plan_.temporary, 0);
    code_.only_if(*condition.whole_warp).set(plan_.temporary, 1);
    code_.is_positive(scratch.predicate, plan_.temporary);
    condition = {scratch.predicate};
  }
  code_.multiply(plan_.temporary, plan_.sampler->random, ~0U);
  code_.after_waiting(wait);
  if (sampling.word_at) {
    code_.only_if(condition.first).raising(scratch.scoreboard).load(low, 1, *address.uniform, *sampling.word_at);
    code_.after_waiting(wait).copy(tag, plan_.temporary);
  } else {
    address.uniform ? code_.copy(low, *address.uniform) : code_.set(low, 0);
    code_.copy(tag, plan_.temporary);
    code_.multiply_add(low, address.base, address.scale, low);
  }
  for (const sass::Window window : {sass::Window::shared, sass::Window::local}) {
    if (!address.generic) break;
    code_.raising(scratch.scoreboard).is_in(scratch.predicate, window, address.base);
    code_.add(plan_.temporary, plan_.temporary, -1);
    code_.after_waiting(wait).pause(2);
    code_.only_if(scratch.predicate).copy(tag, plan_.temporary);
  }
  const sass::P guard = simplified(condition, scratch).first;
  code_.only_if(guard).raising(scratch.scoreboard);
  code_.keep_larger_in_memory(plan_.sampler->product, scratch.index, sampling.table * plan_.layout.table_bytes(), low);
}

void ProbeWriter::sample(std::span<const Sampling> samplings, const Scratch& scratch, unsigned wait_mask,
                         bool in_loop) {
  const auto& [product, random, period, loop_period, is_borrowed] = *plan_.sampler;
  const unsigned wait = 1U << scratch.scoreboard;
  const sass::UR misses =
      is_borrowed ? draw_from_clock(scratch.scoreboard, in_loop) : draw(scratch.scoreboard, in_loop);
  // The rest of the scratch is needed only on the rare path.
  const bool saves_first = scratch.predicate_keeper.has_value();
  if (saves_first) scratch.save(code_);
  code_.after_waiting(scratch.predicate_wait_mask).is_positive(scratch.predicate, misses);
  const size_t skip = code_.size();
  code_.only_if(scratch.predicate).branch();
  if (!saves_first) scratch.save(code_);

  code_.after_waiting(wait_mask).raising(scratch.scoreboard).read(scratch.index, sass::SpecialRegister::lane);
  code_.raising(scratch.scoreboard).read(plan_.temporary, sass::SpecialRegister::clock);
  if (is_borrowed) {
    code_.after_waiting(wait).multiply(random, plan_.temporary, 4 * random_multiplier);
    code_.add(random, random, 1);
  } else if (in_loop) {
    code_.add(loop_period, loop_period, loop_period_step);
  }
  code_.after_waiting(wait).multiply(plan_.temporary, plan_.temporary, scatter);
  code_.multiply_add(scratch.index, scratch.index, sizeof(uint64_t));
  code_.multiply_wide(product, plan_.temporary, plan_.layout.samples_per_table);
  code_.add(plan_.temporary, product.next(),
            static_cast<int32_t>(plan_.layout.counter_bytes() / ResultLayout::sample_bytes));
  load_results_address(product);
  code_.add_product_wide(product, plan_.temporary, ResultLayout::sample_bytes);
  for (const Sampling& sampling : samplings) write_sample(sampling, scratch);
  code_.after_waiting(wait).pause(1);
  if (is_borrowed && plan_.persists) find_row(scratch.scoreboard);

  if (!saves_first) scratch.restore(code_);
  code_.settle();
  bind_past_rare_stretch(skip);
  if (saves_first) scratch.restore(code_);
  counted_.reset();
}

}  // namespace warpsight::rewrite
