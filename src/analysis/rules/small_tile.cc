// A tile so small that its operands are fetched again by many blocks, and the tensor cores wait for L2 or shared
// memory.
#include "analysis/rules/shared/patterns.h"
#include "analysis/rules/shared/pipelines.h"

namespace warpsight::analysis {
namespace {

constexpr double least_refetching = 4;  // of each byte
constexpr uint32_t rows_of_a_warpgroup = 64;

// Attention and the like: each block goes through all keys, so its rows divide that traffic.
Claims find_few_rows(const Analysis& analysis) {
  const Tiles& tiles = *analysis.tiles;
  const Launch& launch = analysis.launch;
  const bool is_starved = std::max(analysis.model.utilization(l2), analysis.model.utilization(l1)) > busy_enough;
  if (!is_starved || launch.warps_in_block() >= 8 || launch.blocks < 4 * launch.speeds.multiprocessors) return {};
  const Cost& total = analysis.costs.total();
  const bool gets_warpgroups = analysis.code.arch.sm == 90 && language_of(analysis.code.kernel) == Language::triton;
  Claim claim{.instructions = tiles.products, .least_gain = gain_worth_a_redesign};
  const double products =
      (gets_warpgroups ? tiles.product_cycles : total.busy[tensor]) / launch.tuning.fed_tensor_share;
  // Without their loads of fragments, about half of the instructions are left.
  claim.change.cycles =
      (products + total.busy[issue] / (tiles.is_by_warpgroups ? 1 : 2)) / launch.speeds.multiprocessors;
  claim.message = fmt::format(
      "each byte is fetched from L2 by {:.0f} blocks, which have too few rows to keep the tensor cores busy",
      analysis.traffic.l2.read / analysis.traffic.footprint);
  claim.fix = Fixes{fmt::format("Give each block {} rows, on 8 warps.", 2 * rows_of_a_warpgroup),
                    fmt::format("Raise the block of rows (BLOCK_M) to {}, with num_warps=8.", 2 * rows_of_a_warpgroup)}
                  .in_language_of(analysis.code.kernel);
  return {claim};
}

// Without tensor cores: both operands of each multiplication come from shared memory, which is then the limit.
Claims find_one_result_for_each_thread(const Analysis& analysis) {
  constexpr double least_wavefronts_of_a_product = 0.7;
  constexpr double results_advised = 16;
  const Code& code = analysis.code;
  const Launch& launch = analysis.launch;
  if (!launch.cycles || analysis.model.busiest_unit() != l1 || analysis.model.utilization(l1) < busy_enough ||
      launch.warps() < results_advised * launch.speeds.multiprocessors * 8)
    return {};
  const auto is_from_shared = [&](const ir::Use& input) {
    const Indices producers = code.producers(input.value);
    return producers.size() == 1 && code.native(producers.front()).is(sass::Op::LDS);
  };
  Indices products = running_instructions(analysis);
  std::erase_if(products, [&](uint32_t at) {
    return !code.native(at).is(sass::Op::FFMA) || !code.loop_of(at) ||
           std::ranges::count_if(code.values.uses_of(at), is_from_shared) != 2;
  });
  const Accesses loads = accesses_where(analysis, [](const Access& one) { return one.space == sass::Space::shared; });
  const Cost work = analysis.costs.of(products);
  const double wavefronts =
      analysis.costs.of(instructions_of(loads)).busy[l1] / (analysis.per_warp(products) * launch.warps());
  if (products.empty() || wavefronts < least_wavefronts_of_a_product ||
      2 * work.busy[fp32] < analysis.costs.total().busy[fp32] || busiest_access(analysis, loads).excess() > 1.5 ||
      analysis.traffic.l2.read < least_refetching * analysis.traffic.footprint)
    return {};
  Claim claim{.instructions = products, .least_gain = gain_worth_a_redesign};
  claim.change.cycles = work.busy[fp32] / launch.speeds.multiprocessors / launch.tuning.pace_of_a_register_tile;
  claim.metrics = {{"wavefronts_per_product", wavefronts}};
  claim.message = fmt::format("each multiplication takes {} wavefronts from shared memory, which cannot keep up",
                              figure(wavefronts));
  claim.fix =
      "Give each thread a tile of 4 x 4 or 8 x 8 results in registers, so that each value that it loads is used as "
      "many times.";
  return {claim};
}

Claims find_small_tile(const Analysis& analysis) {
  if (!analysis.tiles) return find_one_result_for_each_thread(analysis);
  if (!cycles_when_fed(analysis) || analysis.traffic.l2.read < least_refetching * analysis.traffic.footprint) return {};
  const profile::Tiling& now = analysis.tiles->tiling;
  if (now.m == 0) return now.stage_bytes == 0 ? Claims() : find_few_rows(analysis);
  // With room in both caches, something else holds up a tile that wgmma takes.
  if (analysis.tiles->is_by_warpgroups &&
      std::max(analysis.model.utilization(l2), analysis.model.utilization(l1)) < busy_enough)
    return {};
  const std::optional<Retiling> best = best_tiling(analysis);
  // What more stages alone would gain is another rule's.
  if (!best || best->tiling.m * best->tiling.n <= now.m * now.n ||
      (now.stages < 3 && gain_worth_a_redesign * best->cycles > *cycles_when_fed(analysis)))
    return {};
  const double intensity = 2.0 * now.m * now.n / ((now.m + now.n) * analysis.tiles->element_bytes);
  Claim claim{.instructions = analysis.tiles->products,
              .change = {.cycles = best->cycles},
              .least_gain = gain_worth_a_redesign};
  claim.metrics = {{"tile_m", now.m}, {"tile_n", now.n}, {"operations_per_byte", intensity}};
  add_advised(best->tiling, claim);
  claim.message = fmt::format(
      "a tile of {} x {} does {:.0f} operations for each byte from L2, so the tensor cores wait for its traffic{}",
      now.m, now.n, intensity,
      analysis.code.arch.sm == 90 && !analysis.tiles->is_by_warpgroups && now.m < rows_of_a_warpgroup
          ? "; and it is too small for wgmma"
          : "");
  claim.fix = fmt::format("Use {}.", tiling_in_words(analysis, best->tiling));
  return {claim};
}

}  // namespace

const Rule rules::small_tile = {.place = 18,
                                .name = "small-tile",
                                .fires_on = "Too little arithmetic for each byte taken from shared memory or L2",
                                .find = find_small_tile};

}  // namespace warpsight::analysis
