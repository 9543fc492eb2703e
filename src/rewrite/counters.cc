#include "rewrite/counters.h"

#include <numeric>

namespace warpsight::rewrite {
namespace {

// Later architectures have more, but nothing shows that a kernel gets them without asking.
constexpr unsigned usable_uniform_registers = 63;

class SpareRegisters {
 public:
  explicit SpareRegisters(const flow::RegisterSet& named) {
    const auto is_spare = [&](unsigned number) {
      return number < usable_uniform_registers && !named[sass::uniform[number]];
    };
    for (unsigned even = usable_uniform_registers + 1; even != 0;) {
      even -= 2;
      if (is_spare(even) && is_spare(even + 1)) {
        pairs_.push_back({even});
      } else if (is_spare(even) || is_spare(even + 1)) {
        singles_.push_back({is_spare(even) ? even : even + 1});
      }
    }
  }

  std::optional<sass::UR> take_pair() { return take_last(pairs_); }
  std::optional<sass::UR> take_single() {
    if (!singles_.empty()) return take_last(singles_);
    const std::optional<sass::UR> pair = take_pair();
    if (pair) singles_.push_back(pair->next());
    return pair;
  }

 private:
  static std::optional<sass::UR> take_last(std::vector<sass::UR>& registers) {
    if (registers.empty()) return std::nullopt;
    const sass::UR last = registers.back();
    registers.pop_back();
    return last;
  }

  std::vector<sass::UR> pairs_;  // the lowest last
  std::vector<sass::UR> singles_;
};

// Code that we do not have may use any uniform register, and a branch to the entry would clear the counts.
bool registers_keep_their_values(const sass::Program& program) {
  return std::ranges::none_of(program.graph.blocks, [&](const flow::Block& block) {
    return block.reachable && (program.instructions[block.last()].transfer == flow::Transfer::foreign_call ||
                               std::ranges::count(block.successors, 0) != 0);
  });
}

void assign_registers(const sass::Program& program, std::span<const Probe> probes, SpareRegisters& spare,
                      CounterPlan& plan) {
  const std::vector<double> frequency = flow::estimate_frequencies(program.instructions, program.graph, program.nest);
  const auto block_of = [&](uint32_t probe) { return program.graph.block_of[probes[probe].instruction]; };
  const auto runs_once = [&](uint32_t probe) {
    return !program.nest.loop_of[block_of(probe)] && !program.graph.blocks[block_of(probe)].in_callee;
  };
  std::vector<uint32_t> order(probes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](uint32_t probe) {
    const double registers_needed = runs_once(probe) ? 1.0 / bytes_per_register : 2;
    return frequency[block_of(probe)] / registers_needed;
  });
  for (const uint32_t probe : order) {
    Counter& counter = plan.counters[probe];
    if (!runs_once(probe)) {
      const std::optional<sass::UR> pair = spare.take_pair();
      if (!pair) continue;
      counter = {Counter::Home::pair, *pair, static_cast<uint32_t>(plan.pairs.size())};
      plan.pairs.push_back(*pair);
      continue;
    }
    if (plan.byte_count % bytes_per_register == 0) {
      const std::optional<sass::UR> single = spare.take_single();
      if (!single) continue;
      plan.byte_registers.push_back(*single);
    }
    counter = {Counter::Home::byte, plan.byte_registers.back(), plan.byte_count++};
  }
}

}  // namespace

CounterPlan plan_counters(const sass::Program& program, const sass::RegisterAnalysis& analysis,
                          std::span<const Probe> probes, bool may_use_registers) {
  // These are nearly always UR0 to UR3, which ptxas does not allocate.
  SpareRegisters spare(analysis.named());
  const std::optional<sass::UR> address = spare.take_pair();
  const std::optional<sass::UR> others = spare.take_pair();
  if (!address || !others) throw Error("it leaves fewer than four uniform registers free");
  CounterPlan plan{*address, *others, others->next(), std::vector<Counter>(probes.size())};
  if (may_use_registers && registers_keep_their_values(program)) assign_registers(program, probes, spare, plan);
  uint32_t next_column = plan.count_in_registers();
  for (Counter& counter : plan.counters) {
    if (counter.home == Counter::Home::pair) counter.column += plan.byte_count;
    if (counter.home == Counter::Home::memory) counter.column = next_column++;
  }
  return plan;
}

}  // namespace warpsight::rewrite
