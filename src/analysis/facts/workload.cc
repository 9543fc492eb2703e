#include "analysis/facts/workload.h"

#include <bit>

#include "profile/classes.h"

namespace warpsight::analysis {
namespace {

constexpr double waves_without_a_run = 16;
constexpr double trips_if_unknown = 24;
constexpr double trips_of_a_remainder = 1.5;
// An `if` with no `else` is mostly a check of bounds, which nearly all warps pass.
constexpr double chance_of_lone_arm = 0.95;

// How many trips it takes the two sides of the comparison at `test` to meet, at the pace of the first trip.
std::optional<double> trips_until_met(const Slice& slice, const Warps& warps, uint32_t test, uint32_t depth) {
  const WarpRun* next = warps.next_trip(depth);
  if (next == nullptr || slice.code.function(test) != sass::Function::compare) return std::nullopt;
  const sass::Operation& operation = slice.code.operation(test);
  if (operation.extended) {
    const Indices lower = slice.code.producers(slice.code.values.read(test, operation.predicates[1].number));
    return lower.size() == 1 && lower[0] < test ? trips_until_met(slice, warps, lower[0], depth) : std::nullopt;
  }
  const auto gap = [&](const WarpRun& run) -> double {
    return static_cast<int32_t>(run.source(test, operation.sources[0], 0) - run.source(test, operation.sources[1], 0));
  };
  const double pace = gap(warps.first()) - gap(*next);
  if (pace == 0) return std::nullopt;
  const double trips = gap(warps.first()) / pace + 1;
  if ((slice.origins_of_inputs(test) & (origin::argument | origin::opaque)) == 0)
    return trips >= 1 ? std::optional(trips) : std::nullopt;
  // What unrolling leaves over starts next to its end, whatever the arguments.
  return std::abs(gap(warps.first())) < 8 ? trips_of_a_remainder : trips_if_unknown;
}

double estimate_trips(const Slice& slice, const Warps& warps, uint32_t loop) {
  const Code& code = slice.code;
  if (code.depends_on_timing(loop)) return trips_of_a_remainder;
  for (const uint32_t at : code.body_of(loop)) {
    const ir::Block& block = code.graph.blocks[code.block_of(at)];
    const auto leaves = [&](uint32_t next) { return !code.nest.contains(loop, next); };
    if (at != block.last() || code.loop_of(at) != loop || !code[at].conditional) continue;
    if (code[at].transfer != ir::Transfer::exit && std::ranges::none_of(block.local_successors, leaves)) continue;
    for (const ir::Use& link : code.values.uses_of(at)) {
      for (const uint32_t test : code.producers(link.value)) {
        if (const auto trips = trips_until_met(slice, warps, test, code.nest.loops[loop].depth)) return *trips;
      }
    }
  }
  return trips_if_unknown;
}

// Of a block's running, given that the nearest block before it does, and apart from what the lanes' numbers decide.
double chance_after(const Slice& slice, const Warps& warps, uint32_t block, uint32_t fork) {
  const Code& code = slice.code;
  const ir::Block& from = code.graph.blocks[fork];
  if (code.post_dominators.dominates(block, fork) || from.local_successors.size() < 2) return 1;
  if (slice.conditions[fork]) {
    const Split split = warps.first().split(from.last(), *slice.conditions[fork]);
    if (split.is_known() || split.follows_data) return 1;
  }
  const auto is_no_arm = [&](uint32_t next) {
    return next != block && (code.post_dominators.dominates(next, block) || code.is_rare(next) ||
                             code.graph.blocks[next].local_successors.empty());
  };
  if (std::ranges::any_of(from.local_successors, is_no_arm)) return chance_of_lone_arm;
  return 1.0 / static_cast<double>(from.local_successors.size());
}

}  // namespace

Launch::Launch(const profile::Kernel& kernel, const profile::Device* device, const Shape3& shape,
               const std::optional<device::Tuning>& trial) {
  const device::Arch arch =
      device::Arch::parse(device != nullptr ? device->arch : kernel.arch).value_or(device::Arch());
  speeds = device == nullptr
               ? device::speeds_of(arch)
               : device::speeds_of(arch, device::Stated{device->name, device->multiprocessors, 1e3 * device->clock_khz,
                                                        static_cast<double>(device->dram_bytes_per_second),
                                                        static_cast<double>(device->l2_bytes)});
  tuning = trial.value_or(device::tuning_of(arch));
  limits = device::limits_of(arch).value_or(device::limits_of({90}).value_or(device::Limits()));
  const profile::Config* launches = kernel.main_launches();
  if (!kernel.measured.classes.empty() && kernel.measured.classes.front().multiprocessors != 0)
    speeds.multiprocessors = kernel.measured.classes.front().multiprocessors;
  block = {shape[0] * shape[1] * shape[2], kernel.resources.registers,
           kernel.resources.static_shared_bytes - kernel.resources.reserved_shared_bytes, kernel.resources.barriers};
  if (launches != nullptr) {
    block.shared_bytes += launches->shape.dynamic_shared_bytes;
    block.carveout_bytes = launches->carveout_bytes;
  }
  occupancy = device::occupancy_of(limits, block);
  occupancy.blocks_per_sm = std::max(occupancy.blocks_per_sm, 1U);
  blocks = waves_without_a_run * limits.warps_per_sm * speeds.multiprocessors / warps_in_block();
  if (launches == nullptr || launches->launches.count == 0) return;
  grid = launches->shape.grid;
  blocks = std::max(static_cast<double>((*grid)[0]) * (*grid)[1] * (*grid)[2], 1.0);
  const std::optional<profile::Timing>& time = launches->launches.best_timing();
  if (time && time->median_ns != 0 && profile::has_time_to_go_by(kernel))
    cycles = static_cast<double>(time->median_ns) * 1e-9 * speeds.cycles_per_second;
}

Workload::Workload(const Slice& slice, const Warps& sample, const Launch& launch)
    : warps(slice.code.size()), lanes(warps.size()), lanes_on(warps.size()), trips(slice.code.nest.loops.size(), 1) {
  const std::optional<profile::Counts>& entry = slice.code.kernel.listing.instructions.front().counts;
  counted = entry && entry->warps != 0;
  counted ? take_counts(slice.code, launch) : estimate(slice, sample, launch);
}

void Workload::take_counts(const Code& code, const Launch& launch) {
  const auto counts_at = [&](uint32_t at) {
    return code.kernel.listing.instructions[at].counts.value_or(profile::Counts());
  };
  const double scale = launch.warps() / static_cast<double>(counts_at(0).warps);
  for (uint32_t at = 0; at < code.size(); ++at) {
    const profile::Counts counts = counts_at(at);
    if (counts.warps == 0) continue;
    const auto issued = static_cast<double>(counts.warps);
    warps[at] = scale * issued;
    lanes[at] = static_cast<double>(counts.lanes) / issued;
    lanes_on[at] = static_cast<double>(counts.lanes_on) / issued;
  }
  for (uint32_t loop = 0; loop < trips.size(); ++loop) {
    const uint32_t header = code.nest.loops[loop].header;
    const double entries = warps[code.graph.blocks[code.dominators.parent(header).value_or(0)].first];
    if (entries != 0) trips[loop] = std::max(warps[code.graph.blocks[header].first] / entries, 1.0);
  }
}

void Workload::estimate(const Slice& slice, const Warps& sample, const Launch& launch) {
  const Code& code = slice.code;
  for (uint32_t loop = 0; loop < trips.size(); ++loop) trips[loop] = estimate_trips(slice, sample, loop);
  std::vector<double> chance(code.graph.blocks.size());
  chance[0] = 1;
  for (const uint32_t block : code.order) {
    const ir::Block& here = code.graph.blocks[block];
    if (const std::optional<uint32_t> fork = code.dominators.parent(block))
      chance[block] = chance[*fork] * chance_after(slice, sample, block, *fork);
    if (code.is_rare(block)) chance[block] = 0;
    double runs = chance[block];
    for (std::optional<uint32_t> loop = code.nest.loop_of[block]; loop; loop = code.nest.loops[*loop].parent)
      runs *= trips[*loop];
    if (code[here.last()].transfer == ir::Transfer::call) {
      for (const uint32_t target : code[here.last()].targets) chance[code.block_of(target)] += runs;
    }
    const double present = sample.mean([&](const WarpRun& run) { return run.lanes_in(block) != 0 ? 1 : 0; });
    if (present == 0) continue;
    const double active = sample.mean([&](const WarpRun& run) { return std::popcount(run.lanes_in(block)); }) / present;
    for (uint32_t at = here.first; at < here.end; ++at) {
      const auto under_guard = [&](const WarpRun& run) { return std::popcount(run.split_by_guard(at).may_hold); };
      warps[at] = launch.warps() * runs * present;
      lanes[at] = active;
      lanes_on[at] = code[at].guard ? sample.mean(under_guard) / present : active;
    }
  }
}

}  // namespace warpsight::analysis
