#include "tool.h"

#include <algorithm>
#include <bit>

#include "estimate.h"

namespace warpsight::builtin {
namespace {

constexpr double share_that_makes_a_stride = 0.75;
constexpr uint32_t line_bytes = 128;
// Once the lines have been met so often each, few can have been missed.
constexpr uint64_t visits_that_show_a_table = 4;

template <class Visit>
void for_each_access(const tool::Kernel& kernel, const Visit& visit) {
  for (const tool::Instruction& one : kernel.instructions) {
    for (uint32_t access = 0; kernel.blocks[one.block].reachable && access < one.accesses.size(); ++access) {
      if (one.accesses[access].space != WARPSIGHT_CONSTANT && one.addresses[access].base != 0) visit(one, access);
    }
  }
}

WarpRequest request_in(uint32_t space, const tool::Access& access, const WarpsightAddress& address,
                       const tool::Sample& sample) {
  WarpRequest request{address.form, access.bytes};
  for (uint32_t lane = 0; lane < address.lanes; ++lane) {
    if ((access.space == WARPSIGHT_GENERIC ? sample.spaces[lane] : access.space) == space)
      request.lanes |= sample.lanes & 1U << lane;
    request.addresses[lane] = sample.values[lane] + address.offset;
  }
  return request;
}

}  // namespace

// Accesses that differ only in their constant offsets, as those of an unrolled loop do, share one probe.
void MemoryTool::plan(const tool::Kernel& kernel, tool::Plan& plan) {
  std::set<uint32_t> bases;
  for_each_access(kernel, [&](const tool::Instruction& one, uint32_t access) {
    if (bases.insert(one.addresses[access].base).second) plan.ask(tool::record_address_base(one.index, access));
    for (const auto count : {tool::count_warps, tool::count_lanes, tool::count_lanes_on}) plan.ask(count(one.index));
  });
}

void MemoryTool::fold(const tool::Kernel& kernel, const std::vector<tool::Result>& results, tool::Report& report) {
  std::map<uint32_t, std::span<const tool::Sample>> by_base;
  std::map<uint32_t, Counts> counts;
  for (const tool::Result& result : results) {
    const uint32_t at = result.probe.instruction;
    switch (result.probe.kind) {
      case WARPSIGHT_COUNT_WARPS: counts[at].warps = result.count; break;
      case WARPSIGHT_COUNT_LANES: counts[at].lanes = result.count; break;
      case WARPSIGHT_COUNT_LANES_ON: counts[at].lanes_on = result.count; break;
      default: by_base[kernel.instructions[at].addresses[result.probe.access].base] = result.samples;
    }
  }
  std::map<uint32_t, Sums>& sums = sums_[std::string(kernel.id)];
  for_each_access(kernel, [&](const tool::Instruction& one, uint32_t access) {
    const WarpsightAddress& address = one.addresses[access];
    sums[one.index].add(one.accesses[access], address, by_base[address.base], counts[one.index]);
  });
  for (const auto& [instruction, own] : sums) own.describe(instruction, report);
}

void MemoryTool::Sums::add(const tool::Access& own, const WarpsightAddress& address,
                           std::span<const tool::Sample> drawn, const Counts& counts) {
  samples = std::max(samples, drawn.size());
  is_unsampled |= drawn.empty() && counts.lanes_on != 0;
  const std::optional<uint64_t> requests = counts.lanes_on == counts.lanes ? std::optional(counts.warps) : std::nullopt;
  for (size_t place = 0; place < traffic_columns.size(); ++place) {
    const uint32_t space = traffic_columns[place].space;
    CostEstimate actual;
    CostEstimate ideal;
    bool is_used = space == own.space;
    for (const tool::Sample& sample : drawn) {
      const WarpRequest request = request_in(space, own, address, sample);
      const Traffic cost = request.lanes == 0 ? Traffic() : traffic_in(space, request);
      actual.add_sample(std::popcount(sample.lanes), cost.actual);
      ideal.add_sample(std::popcount(sample.lanes), cost.ideal);
      is_used |= request.lanes != 0;
      // Of a copy's two addresses, the global one is described.
      if (request.lanes != 0 && (request.form != WARPSIGHT_COPY || space == WARPSIGHT_GLOBAL)) add_pattern(request);
      if (own.kind == WARPSIGHT_ATOMIC && space == WARPSIGHT_GLOBAL) add_lines(request);
    }
    if (!is_used) continue;
    const Traffic before = traffic[place].value_or(Traffic());
    const uint64_t trips = actual.total(counts.lanes_on, requests);
    traffic[place] = {before.actual + trips, before.ideal + std::min(trips, ideal.total(counts.lanes_on, requests))};
  }
}

void MemoryTool::Sums::add_pattern(const WarpRequest& request) {
  for (uint32_t lane = 1; lane < WARPSIGHT_WARP_LANES; ++lane) {
    if (!request.has(lane) || !request.has(lane - 1)) continue;
    ++strides[static_cast<int32_t>(request.addresses[lane] - request.addresses[lane - 1])];
    ++pairs;
  }
  if (request.form != WARPSIGHT_ATOMIC && request.form != WARPSIGHT_TALLY) return;
  atomic_lanes += std::popcount(request.lanes);
  atomic_addresses += distinct_addresses(request);
}

void MemoryTool::Sums::add_lines(const WarpRequest& request) {
  const std::vector<uint32_t> lines = pieces(request, line_bytes);
  visits_to_lines += lines.size();
  atomic_lines.insert(lines.begin(), lines.end());
}

void MemoryTool::Sums::describe(uint32_t instruction, tool::Report& report) const {
  if (is_unsampled) return report.add_to_total("unsampled", 1);
  add_count(report, "samples", instruction, samples);
  for (size_t place = 0; place < traffic_columns.size(); ++place) {
    if (!traffic[place]) continue;
    add_count(report, traffic_columns[place].actual, instruction, traffic[place]->actual);
    add_count(report, traffic_columns[place].ideal, instruction, traffic[place]->ideal);
  }
  for (const auto& [stride, so_far_apart] : strides) {
    if (static_cast<double>(so_far_apart) >= share_that_makes_a_stride * static_cast<double>(pairs))
      report.add_to_column("lane_stride", instruction, static_cast<double>(stride));
  }
  if (!atomic_lines.empty() && visits_to_lines >= visits_that_show_a_table * atomic_lines.size())
    add_count(report, "table_bytes", instruction, atomic_lines.size() * line_bytes);
  if (atomic_addresses != 0) {
    report.add_to_column("lanes_per_address", instruction,
                         static_cast<double>(atomic_lanes) / static_cast<double>(atomic_addresses));
  }
}

}  // namespace warpsight::builtin
