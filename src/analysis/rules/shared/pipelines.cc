#include "analysis/rules/shared/pipelines.h"

namespace warpsight::analysis {
namespace {

constexpr double least_tensor_share = 0.03;
constexpr uint32_t most_stages = 4;
constexpr uint32_t room_for_barriers = 1024;
constexpr double overlap_norm = 6;
constexpr double bytes_of_a_row = 128;  // of a stage: one line of the swizzle
// Sides, warps, and the share of the best pace that such a tile gets when it is fed.
constexpr std::array<std::tuple<uint32_t, uint32_t, uint32_t, double>, 4> usual_tiles = {
    {{128, 256, 8, 1}, {128, 128, 8, 0.9}, {64, 128, 4, 0.72}, {64, 64, 4, 0.5}}};

double joined(double arithmetic, double memory) { return norm_of({arithmetic, memory}, overlap_norm); }

// An estimate past the time that the launch took is refuted by that.
double memory_cycles(const Analysis& analysis, double share_of_l2) {
  const Cost& total = analysis.costs.total();
  const double l2_cycles = analysis.launch.tuning.usable_l2_share * total.busy[l2];
  return std::max(share_of_l2 * std::min(l2_cycles, *analysis.launch.cycles),
                  std::min(analysis.model.utilization(dram), 1.0) * *analysis.launch.cycles /
                      analysis.launch.tuning.usable_dram_share *
                      (share_of_l2 < 1 && analysis.traffic.dram.total() > 0
                           ? analysis.traffic.needed_dram / analysis.traffic.dram.total()
                           : 1));
}

}  // namespace

std::optional<double> cycles_when_fed(const Analysis& analysis) {
  const Launch& launch = analysis.launch;
  if (!analysis.tiles || !launch.cycles || analysis.model.utilization(tensor) < least_tensor_share) return std::nullopt;
  const Cost& total = analysis.costs.total();
  const double products = total.busy[tensor] / launch.tuning.fed_tensor_share;
  // One warp's products are issued among its other instructions, and another block's run beside them.
  const bool overlaps = !analysis.tiles->is_by_warpgroups || analysis.roles.are_specialised();
  const double arithmetic = overlaps ? joined(products, total.busy[issue]) : products + total.busy[issue];
  return joined(arithmetic / launch.multiprocessors_at_work(launch.blocks), memory_cycles(analysis, 1));
}

uint32_t stages_that_fit(const Analysis& analysis, double stage_bytes, uint32_t blocks) {
  const profile::Tiling& now = analysis.tiles->tiling;
  // Attention keeps its queries there too.
  const double other_bytes =
      now.m != 0
          ? 0
          : std::max(analysis.launch.block.shared_bytes - static_cast<double>(now.stages * now.stage_bytes), 0.0);
  uint32_t stages = most_stages;
  const auto fits = [&] {
    return device::occupancy_of(
               analysis.launch.limits,
               {device::warp_size, 1, static_cast<uint32_t>(stages * stage_bytes + other_bytes) + room_for_barriers})
               .blocks_per_sm >= blocks;
  };
  while (stages > 1 && !fits()) --stages;
  return stages;
}

std::optional<Retiling> best_tiling(const Analysis& analysis) {
  if (!cycles_when_fed(analysis) || analysis.tiles->tiling.m == 0) return std::nullopt;
  const Launch& launch = analysis.launch;
  const Tiles& tiles = *analysis.tiles;
  const profile::Tiling& now = tiles.tiling;
  const bool gets_warpgroups =
      analysis.code.arch.sm == 90 && (tiles.is_by_warpgroups || language_of(analysis.code.kernel) == Language::triton);
  const double product_cycles = gets_warpgroups ? tiles.product_cycles : analysis.costs.total().busy[tensor];
  std::optional<Retiling> best;
  for (const auto& [m, n, warps, pace] : usual_tiles) {
    const auto k = static_cast<uint32_t>(bytes_of_a_row / tiles.element_bytes);
    const auto stage_bytes = static_cast<uint64_t>((m + n) * bytes_of_a_row);
    const uint32_t stages = stages_that_fit(analysis, static_cast<double>(stage_bytes));
    if (stages < 3 || m > 1.1 * tiles.result[0] || n > 1.1 * tiles.result[1]) continue;
    const double blocks = std::max(std::round(launch.blocks * now.m * now.n / (m * n)), 1.0);
    const double cycles =
        joined(product_cycles / (pace * launch.tuning.fed_tensor_share) / launch.multiprocessors_at_work(blocks),
               memory_cycles(analysis, (1.0 / m + 1.0 / n) / (1.0 / now.m + 1.0 / now.n) *
                                           std::min(tiles.operand_bytes / analysis.traffic.l2.total(), 1.0)));
    if (!best || cycles < best->cycles) best = {{m, n, k, warps, stages, stage_bytes}, cycles};
  }
  // No tile shortens the work on the results, unless that is of spills.
  if (best && analysis.code.kernel.resources.stack_bytes.value_or(0) == 0)
    best->cycles += analysis.roles.epilogue * *launch.cycles;
  return best;
}

std::string tiling_in_words(const Analysis& analysis, const profile::Tiling& tiling) {
  const auto [m, n, k, warps, stages, stage_bytes] = tiling;
  const std::string room = fmt::format(", which takes {} KiB of shared memory and {} registers for the sums",
                                       stages * stage_bytes / 1024, m * n / (warps * device::warp_size));
  return Fixes{.cuda =
                   fmt::format("a tile of {} x {} x {} for {} multiplying warps, in {} stages", m, n, k, warps, stages),
               .triton = fmt::format("block sizes of {} x {} x {} (M, N, K) with num_warps={} and num_stages={}", m, n,
                                     k, warps, stages),
               .cutlass = fmt::format("a TileShape of {} x {} x {} with {} stages, or StageCountAuto", m, n, k, stages)}
             .in_language_of(analysis.code.kernel) +
         room;
}

void add_advised(const profile::Tiling& tiling, Claim& claim) {
  for (const auto& [name, value] : {std::pair("m", tiling.m),
                                    {"n", tiling.n},
                                    {"k", tiling.k},
                                    {"warps", tiling.warps},
                                    {"stages", tiling.stages}}) {
    if (value != 0) claim.metrics[fmt::format("advised_{}", name)] = value;
  }
}

}  // namespace warpsight::analysis
