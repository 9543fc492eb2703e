// Counts from few probes, against a simulation that walks warps through the code and counts everything.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <bit>
#include <random>

#include "collect/measure/built_in.h"
#include "unit/random_program.h"

namespace warpsight::measure {
namespace {

using ir::Transfer;
using rewrite::Probe;

struct Simulation {
  std::vector<profile::Counts> counts;
  std::vector<uint64_t> divergent;
  uint64_t threads = 0;
  bool ended = true;

  Simulation(const sass::Program& program, unsigned seed)
      : counts(program.instructions.size()), divergent(counts.size()) {
    std::mt19937 random(seed);
    std::vector<std::pair<uint32_t, uint32_t>> groups = {{0, 0xffffffff}, {0, 0xffffffff}, {0, 0x7ff}};
    threads = 32 + 32 + 11;
    for (int steps = 0; !groups.empty() && ended; ended = ++steps < 20'000) {
      const auto [index, mask] = groups.back();
      groups.pop_back();
      const ir::Instruction& one = program.instructions[index];
      uint32_t taken = one.transfer == Transfer::next ? 0 : mask;
      const bool together = one.uniform && one.transfer != Transfer::exit;
      if (one.conditional) taken &= together ? -(random() % 2) : random();
      const auto lanes_of = [](uint32_t lanes) { return static_cast<uint64_t>(std::popcount(lanes)); };
      counts[index] += {1, lanes_of(mask), lanes_of(one.conditional ? taken : mask)};
      divergent[index] += taken != 0 && taken != mask ? 1 : 0;
      // A barrier may part a warp, as a yield does.
      if (taken != 0 && one.transfer != Transfer::exit)
        groups.emplace_back(one.targets.empty() ? index + 1 : one.targets[0], taken);
      if (taken != mask) groups.emplace_back(index + 1, mask & ~taken);
    }
  }

  std::vector<uint64_t> results(const std::vector<Probe>& probes) const {
    std::vector<uint64_t> values(probes.size());
    std::ranges::transform(probes, values.begin(), [&](const Probe& probe) {
      const profile::Counts& at = counts[probe.instruction];
      return probe.kind == Probe::Kind::warps       ? at.warps
             : probe.kind == Probe::Kind::lanes     ? at.lanes
             : probe.kind == Probe::Kind::divergent ? divergent[probe.instruction]
                                                    : at.lanes_on;
    });
    return values;
  }
};

RC_GTEST_PROP(Counts, FollowFromThePlannedProbes, (unsigned seed, bool every_block)) {
  const sass::Program program = test::random_program();
  const Simulation truth(program, seed);
  RC_PRE(truth.ended);
  const BuiltIns built_ins(program);
  const std::vector<Probe> probes =
      built_ins.plan_counts(every_block ? Coverage::every_block : Coverage::fewest_probes);
  const KernelCounts folded = built_ins.fold_counts(probes, truth.results(probes), truth.threads);
  RC_ASSERT(folded.instructions == truth.counts);
  for (size_t index = 0; index < truth.counts.size(); ++index) {
    const ir::Instruction& one = program.instructions[index];
    if (one.transfer == Transfer::branch && truth.counts[index].warps != 0)
      RC_ASSERT(folded.branches.at(one.offset) ==
                (profile::Branch{truth.counts[index].lanes_on, truth.divergent[index]}));
  }
}

RC_GTEST_PROP(Counts, KeepEveryBitOfACountThatNoDoubleHolds, (unsigned seed)) {
  const sass::Program program = test::random_program();
  const Simulation truth(program, seed);
  RC_PRE(truth.ended);
  constexpr uint64_t launches = (uint64_t{1} << 46) + 1;
  const BuiltIns built_ins(program);
  const std::vector<Probe> probes = built_ins.plan_counts(Coverage::fewest_probes);
  std::vector<uint64_t> results = truth.results(probes);
  RC_PRE(std::ranges::max(truth.counts, {}, &profile::Counts::lanes).lanes < 1 << 14);
  for (uint64_t& result : results) result *= launches;
  const KernelCounts folded = built_ins.fold_counts(probes, results, truth.threads * launches);
  for (size_t index = 0; index < truth.counts.size(); ++index)
    RC_ASSERT(folded.instructions[index].lanes_on == truth.counts[index].lanes_on * launches);
}

RC_GTEST_PROP(Counts, AreRefusedIfLanesWentMissing, (unsigned seed)) {
  const sass::Program program = test::random_program();
  const Simulation truth(program, seed);
  RC_PRE(truth.ended);
  const BuiltIns built_ins(program);
  const std::vector<Probe> probes = built_ins.plan_counts(Coverage::fewest_probes);
  std::vector<uint64_t> results = truth.results(probes);
  RC_ASSERT_THROWS_AS(built_ins.fold_counts(probes, results, truth.threads + 1), Error);
  // The entry's probe is the first.
  --results.front();
  RC_ASSERT_THROWS_AS(built_ins.fold_counts(probes, results, truth.threads), Error);
}

}  // namespace
}  // namespace warpsight::measure
