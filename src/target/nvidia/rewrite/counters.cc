#include "target/nvidia/rewrite/counters.h"

#include <cmath>
#include <numeric>
#include <set>

namespace warpsight::rewrite {
namespace {

constexpr double estimated_frequency_worth_a_register = 0.1;
constexpr double counted_frequency_worth_a_register = 0.02;
constexpr size_t fewest_metered_probes = 6;
constexpr uint32_t most_bytes_in_spread_rows = 4096;  // of one multiprocessor
constexpr size_t most_meters = 16;                    // each brings a copy of the flush

// A kernel with many tables gets smaller ones, so that their memory grows with the root of their number.
constexpr uint32_t most_samples = 512;
constexpr double tables_of_full_size = 16;
constexpr uint32_t most_tables = 2048;
constexpr uint32_t most_sample_bytes = 1 << 23;  // as far as an instruction's offset reaches

// A loop or a callee, named by its first block. Between two passes of that block, a lane passes each of the
// region's own blocks at most once.
using Region = uint32_t;

class Planner {
 public:
  Planner(const sass::Program& program, const sass::RegisterAnalysis& analysis, const RegisterPool& pool,
          std::span<const Probe> probes)
      : program_(program),
        analysis_(analysis),
        pool_(pool),
        probes_(probes),
        frequency_(program.block_frequencies()),
        rare_(ir::find_rare_blocks(program.instructions, program.graph)) {}

  // Starts with no meters, and adds each that makes the kernel cheaper.
  CounterPlan plan(const CounterPlan& empty, const SpareRegisters& spare) {
    CounterPlan best = assign(empty, spare);
    if (std::ranges::count(best.counters, Counter::Home::memory, &Counter::home) == 0) return best;
    for (const Region region : regions_by_promise()) {
      const auto meter = find_meter(region);
      if (!meter) continue;
      CounterPlan trial = empty;
      trial.meters = best.meters;
      trial.meters.insert(*meter);
      trial = assign(std::move(trial), spare);
      if (cost_of(trial) < cost_of(best)) best = std::move(trial);
    }
    return best;
  }

 private:
  uint32_t block_of(uint32_t probe) const { return program_.graph.block_of[probes_[probe].instruction]; }

  bool fits_a_register(const CounterPlan& plan, uint32_t probe) const {
    if (probes_[probe].kind == Probe::Kind::divergent)
      return plan.agreed && program_.instructions[probes_[probe].instruction].conditional;
    return !probes_[probe].is_sampled();
  }

  // Every warp pays to clear and flush a register, whether it comes this way or not.
  bool is_worth_a_register(uint32_t block) const {
    if (!program_.counted_frequencies.empty()) return frequency_[block] >= counted_frequency_worth_a_register;
    return !rare_[block] || frequency_[block] >= estimated_frequency_worth_a_register;
  }

  // How often the probe would add to memory. One that has nothing to add skips that.
  double additions_of(uint32_t probe) const {
    const Probe::Kind kind = probes_[probe].kind;
    return frequency_[block_of(probe)] * (kind == Probe::Kind::lanes_on || kind == Probe::Kind::divergent ? 0.4 : 1);
  }

  // Nothing for a block that each lane passes at most once.
  std::optional<Region> region_of(uint32_t block) const {
    if (const std::optional<uint32_t> loop = program_.nest.loop_of[block]) return program_.nest.loops[*loop].header;
    if (!program_.graph.blocks[block].in_callee) return std::nullopt;
    const auto after =
        program_.code.routines.upper_bound(program_.instructions[program_.graph.blocks[block].first].offset);
    return after == program_.code.routines.begin()
               ? 0
               : program_.graph.block_of[std::prev(after)->first / binary::instruction_bytes];
  }

  bool is_inside(Region region, uint32_t block) const {
    const std::optional<uint32_t> loop = program_.nest.loop_of[region];
    if (loop) return program_.nest.contains(*loop, block);
    const auto next =
        program_.code.routines.upper_bound(program_.instructions[program_.graph.blocks[region].first].offset);
    return block >= region && (next == program_.code.routines.end() ||
                               program_.instructions[program_.graph.blocks[block].first].offset < next->first);
  }

  // A lane that comes in by the side, or returns from a recursive call, has not passed the first block.
  bool has_one_way_in(Region region) const {
    for (uint32_t index = 0; index < program_.graph.blocks.size(); ++index) {
      const ir::Block& block = program_.graph.blocks[index];
      const bool inside = is_inside(region, index);
      if (inside && block.in_callee && program_.instructions[block.last()].transfer == ir::Transfer::call) return false;
      const auto enters = [&](uint32_t next) { return next != region && is_inside(region, next); };
      if (!inside && block.reachable && std::ranges::any_of(block.local_successors, enters)) return false;
    }
    return region != 0 && program_.graph.calls_return;
  }

  std::optional<std::pair<uint32_t, FlushRegisters>> find_meter(Region region) const {
    if (!has_one_way_in(region)) return std::nullopt;
    uint32_t instruction = program_.graph.blocks[region].first;
    for (const sass::Hazards& hazards : analysis_.hazards_in(region)) {
      if (program_.instructions[instruction].glued || program_.instructions[instruction].collective) break;
      if (auto registers = pool_.for_flush(analysis_.live_before(instruction), hazards))
        return std::pair(instruction, *registers);
      ++instruction;
    }
    return std::nullopt;
  }

  // Those that free the most registers first.
  std::vector<Region> regions_by_promise() const {
    std::map<Region, size_t> sizes;
    for (uint32_t probe = 0; probe < probes_.size(); ++probe) {
      const std::optional<Region> region = region_of(block_of(probe));
      if (region && !probes_[probe].is_sampled()) ++sizes[*region];
    }
    std::vector<Region> regions;
    for (const auto& [region, size] : sizes) {
      if (size >= fewest_metered_probes) regions.push_back(region);
    }
    std::ranges::stable_sort(regions, std::greater(), [&](Region region) { return sizes[region]; });
    regions.resize(std::min(regions.size(), most_meters));
    return regions;
  }

  // In instructions for each warp, roughly.
  double cost_of(const CounterPlan& plan) const {
    constexpr double of_counting_in_memory = 40;
    const double of_a_meter = 8 + 0.25 * plan.count_in_registers();
    double cost = 0;
    for (uint32_t probe = 0; probe < probes_.size(); ++probe) {
      if (plan.counters[probe].home == Counter::Home::memory) cost += of_counting_in_memory * additions_of(probe);
    }
    for (const auto& [instruction, registers] : plan.meters)
      cost += of_a_meter * frequency_[program_.graph.block_of[instruction]];
    return cost;
  }

  CounterPlan assign(CounterPlan plan, SpareRegisters spare) const {
    std::set<Region> metered;
    for (const auto& [instruction, registers] : plan.meters) metered.insert(program_.graph.block_of[instruction]);
    std::vector<bool> fits_a_byte(probes_.size());
    for (uint32_t probe = 0; probe < probes_.size(); ++probe) {
      const std::optional<Region> region = region_of(block_of(probe));
      const ir::Instruction& instruction = program_.instructions[probes_[probe].instruction];
      const bool counts_exits =
          probes_[probe].kind == Probe::Kind::lanes_taken && instruction.transfer == ir::Transfer::exit;
      // A collective stretch is also run by lanes from other places.
      fits_a_byte[probe] = (!region || metered.contains(*region) || counts_exits) && !instruction.collective;
    }
    std::vector<uint32_t> order(probes_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](uint32_t probe) {
      return additions_of(probe) / (fits_a_byte[probe] ? 1.0 / bytes_per_register : 2);
    });
    for (const uint32_t probe : order) {
      if (!fits_a_register(plan, probe) || !is_worth_a_register(block_of(probe))) continue;

      if (!fits_a_byte[probe]) {
        const std::optional<sass::UR> pair = spare.take_pair();
        if (!pair) continue;
        plan.counters[probe] = {Counter::Home::pair, *pair, static_cast<uint32_t>(plan.pairs.size())};
        plan.pairs.push_back(*pair);
        continue;
      }
      if (plan.byte_count % bytes_per_register == 0) {
        const std::optional<sass::UR> single = spare.take_single();
        if (!single) continue;
        plan.byte_registers.push_back(*single);
      }
      plan.counters[probe] = {Counter::Home::byte, plan.byte_registers.back(), plan.byte_count++};
    }
    return plan;
  }

  const sass::Program& program_;
  const sass::RegisterAnalysis& analysis_;
  const RegisterPool& pool_;
  std::span<const Probe> probes_;
  std::vector<double> frequency_;
  std::vector<bool> rare_;
};

// Where it fails no pair is left for a counter, so `one` is free.
SamplerRegisters take_sampler(SpareRegisters& spare, const CounterPlan& plan) {
  const std::optional<sass::UR> product = spare.take_pair();
  const std::array singles = {spare.take_single(), spare.take_single(), spare.take_single()};
  if (!product || !singles.back()) return {.product = plan.address, .random = plan.one, .is_borrowed = true};
  return {*product, *singles[0], *singles[1], *singles[2]};
}

void lay_out(CounterPlan& plan) {
  ResultLayout& layout = plan.layout;
  layout.columns = plan.count_in_registers();
  for (Counter& counter : plan.counters) {
    if (counter.home == Counter::Home::pair) counter.column += plan.byte_count;
    if (counter.home == Counter::Home::memory) counter.column = layout.columns++;
    if (counter.home == Counter::Home::table)
      counter.column = layout.tables < most_tables ? layout.tables++ : ResultLayout::nowhere;
    layout.place_of.push_back(counter.column);
  }
  const uint32_t tables = std::max(layout.tables, 1U);
  layout.samples_per_table =
      std::min({most_samples, static_cast<uint32_t>(most_samples * std::sqrt(tables_of_full_size / tables)),
                most_sample_bytes / ResultLayout::sample_bytes / tables});
}

}  // namespace

CounterPlan plan_counters(const sass::Program& program, const sass::RegisterAnalysis& analysis,
                          const RegisterPool& pool, std::span<const Probe> probes, bool may_use_registers) {
  // These are nearly always UR0 to UR3, which ptxas does not allocate.
  SpareRegisters spare(analysis.named());
  const std::optional<sass::UR> address = spare.take_pair();
  const std::optional<sass::UR> others = spare.take_pair();
  if (!address || !others) throw Error("it leaves fewer than four uniform registers free");
  CounterPlan plan{may_use_registers && registers_keep_their_values(program), *address, *others, others->next()};
  for (const Probe& probe : probes)
    plan.counters.push_back({probe.is_sampled() ? Counter::Home::table : Counter::Home::memory});
  if (std::ranges::any_of(probes, &Probe::is_sampled)) plan.sampler = take_sampler(spare, plan);
  for (unsigned number = 0; number < sass::uniform_predicates.size; ++number) {
    if (!analysis.named()[sass::uniform_predicates[number]]) plan.agreed = sass::UP{number};
  }
  const std::optional<sass::UR> lanes_left = spare.take_single();
  const std::optional<sass::UR> allowance = spare.take_single();
  if (lanes_left && allowance && plan.persists) {
    plan.lanes_left = *lanes_left;
    plan.allowance = *allowance;
    plan = Planner(program, analysis, pool, probes).plan(plan, spare);
  }
  lay_out(plan);
  return plan;
}

void spread_rows(CounterPlan& plan, uint32_t most_rows_per_sm) {
  if (plan.count_in_registers() != 0)
    plan.layout.rows_per_sm = std::clamp(most_bytes_in_spread_rows / plan.layout.row_bytes(), 1U, most_rows_per_sm);
}

}  // namespace warpsight::rewrite
