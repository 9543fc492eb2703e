#include "analysis/facts/warps.h"

#include <bit>
#include <cmath>

#include "collect/measure/kernel_view.h"
#include "collect/measure/memory/traffic.h"

namespace warpsight::analysis {
namespace {

constexpr uint32_t usual_threads = 256;

// A kernel that takes its column as blockIdx.x * 8 + threadIdx.x has blocks 8 wide, or else narrower.
std::optional<uint32_t> width_of_tiles(const Slice& slice) {
  constexpr uint32_t unusual_width = 23;
  const WarpRun survey(slice, {.block = {unusual_width, 8, 1}, .survey = true});
  uint32_t widest = 0;
  for (const Site& site : slice.sites) {
    const Lanes at = survey.addresses(site);
    const uint32_t per_thread = at[1] - at[0];
    if (per_thread != 0 && (at[4] - at[0]) % per_thread == 0 && !survey.is_scattered(site))
      widest = std::max(widest, (at[4] - at[0]) / per_thread);
  }
  return widest >= 2 && widest <= device::warp_size && widest != unusual_width ? std::optional(widest) : std::nullopt;
}

}  // namespace

profile::Traffic TrafficTable::of(const sass::MemoryAccess& form, sass::Space space, const Lanes& addresses,
                                  LaneMask lanes) {
  if (lanes == 0) return {};
  builtin::WarpRequest request{measure::public_form(form.kind), form.bytes, lanes};
  const uint32_t line = addresses.at(std::countr_zero(lanes)) & ~127U;
  for (uint32_t lane = 0; lane < device::warp_size; ++lane)
    request.addresses[lane] = request.has(lane) ? addresses[lane] - line : 0;
  std::string key(reinterpret_cast<const char*>(&request.bytes),
                  sizeof request - offsetof(builtin::WarpRequest, bytes));
  key += {static_cast<char>(form.kind), static_cast<char>(space)};
  const auto [entry, is_new] = known_.try_emplace(std::move(key));
  if (is_new) {
    const auto [actual, ideal] = builtin::traffic_in(measure::public_space(space), request);
    entry->second = {actual, ideal};
  }
  return entry->second;
}

std::vector<Shape3> Warps::usual_shapes(const Slice& slice) const {
  const uint32_t threads =
      std::clamp(slice.code.kernel.listing.declared.max_threads.value_or(usual_threads), 1U, 1024U);
  // Cooperative groups read all three indices for a thread's rank, whatever the shape.
  const auto goes_by_rows = [&](const Site& site) {
    return site.form.space != sass::Space::shared &&
           (slice.origins_of(site) & (origin::thread_y | origin::thread_z)) != 0;
  };
  if (std::ranges::none_of(slice.sites, goes_by_rows) || threads < 64) return {{threads, 1, 1}};
  const uint32_t depth = (used_ & origin::thread_z) != 0 ? 2 : 1;
  const auto shape_of = [&](uint32_t width) { return Shape3{width, threads / width / depth, depth}; };
  if (const std::optional<uint32_t> width = width_of_tiles(slice)) return {shape_of(*width)};
  return {shape_of(device::warp_size), shape_of(16)};
}

double Warps::trouble_of(const Slice& slice, const WarpRun& run) const {
  double trouble = 0;
  for (const Site& site : slice.sites) {
    if (run.is_scattered(site)) continue;
    const auto [actual, ideal] = traffic.of(site.form, site.form.space, run.addresses(site), run.lanes_at(site));
    trouble += static_cast<double>(actual - ideal) * (site.form.space == sass::Space::shared ? 4 : 1) *
               std::pow(8, slice.code.nest.depth_of(slice.code.block_of(site.at)));
  }
  return trouble;
}

Warps::Warps(const Slice& slice, std::optional<Shape3> block, std::optional<Shape3> grid) : assumed_(!block) {
  for (const Origins origins : slice.origins) used_ |= origins;
  for (const Shape3& shape : block ? std::vector{*block} : usual_shapes(slice)) {
    const WarpRun& run = runs_.emplace_back(slice, WarpInputs{shape, grid});
    if (runs_.size() == 1) continue;
    trouble_of(slice, run) < trouble_of(slice, runs_.front()) ? runs_.pop_front() : runs_.pop_back();
  }
  const Shape3 shape = this->block();
  runs_.emplace_back(slice, WarpInputs{shape, grid, std::min(count() - 1, 1U)});
  runs_.emplace_back(slice, WarpInputs{shape, grid, count() - 1});
  runs_.emplace_back(slice, WarpInputs{shape, grid, 0, true});
  runs_.emplace_back(slice, WarpInputs{shape, grid, 0, false, 0, true});
  uint32_t deepest = 0;
  for (const ir::Loop& loop : slice.code.nest.loops) deepest = std::max(deepest, loop.depth);
  for (uint32_t depth = 1; depth <= std::min(deepest, deepest_advanced); ++depth)
    runs_.emplace_back(slice, WarpInputs{shape, grid, 0, false, depth}, &first());
}

}  // namespace warpsight::analysis
