// A block that has its multiprocessor to itself, whose tensor cores are idle while it starts a tile and stores it.
#include "analysis/rules/shared/pipelines.h"

namespace warpsight::analysis {
namespace {

constexpr double least_share_outside = 0.25;
constexpr double share_that_is_hidden = 0.5;  // a second tile's warps share the same issue slots and stores

Claims find_exposed_epilogue(const Analysis& analysis) {
  const Launch& launch = analysis.launch;
  const Roles& roles = analysis.roles;
  const double outside = roles.prologue + roles.epilogue;
  if (!cycles_when_fed(analysis) || launch.occupancy.blocks_per_sm != 1 || outside < least_share_outside ||
      roles.epilogue_code.empty())
    return {};
  // With one tile for each multiprocessor there is no next one, and busy tensor cores show consumers that take turns.
  const bool has_next = launch.waves() >= 2 || analysis.code.nest.loops[analysis.tiles->loop].parent;
  if (!has_next || analysis.model.utilization(tensor) > (1.1 - outside) * launch.tuning.fed_tensor_share / 0.9)
    return {};
  const double least_cycles =
      std::max(analysis.model.utilization(tensor) / launch.tuning.fed_tensor_share,
               analysis.model.utilization(analysis.model.busiest_unit()) / launch.tuning.usable_l2_share);
  Claim claim{.instructions = roles.epilogue_code, .strength = Strength::remark, .from_samples = true};
  claim.change.cycles = *launch.cycles * std::max(1 - share_that_is_hidden * outside, least_cycles);
  claim.metrics = {{"prologue_share", roles.prologue}, {"epilogue_share", roles.epilogue}};
  claim.message = fmt::format(
      "{:.0f}% of the time goes to starting a tile and {:.0f}% to finishing it, and no other tile is multiplied "
      "meanwhile",
      100 * roles.prologue, 100 * roles.epilogue);
  const profile::Tiling& now = analysis.tiles->tiling;
  std::string two_blocks = "a tile small enough for two blocks on a multiprocessor";
  // With half of the warps for half of the tile, two blocks need the registers of one.
  if (now.m != 0 && now.warps >= 8) {
    profile::Tiling half = {now.m, now.n / 2, now.k, now.warps / 2};
    half.stage_bytes = now.stage_bytes * (half.m + half.n) / (now.m + now.n);
    half.stages = stages_that_fit(analysis, static_cast<double>(half.stage_bytes), 2);
    if (half.stages >= 3) {
      two_blocks = tiling_in_words(analysis, half);
      add_advised(half, claim);
    }
  }
  claim.fix =
      Fixes{
          .cuda =
              "Let two groups of consumers take turns, each with a tile of its own; or let two blocks overlap, with " +
              two_blocks + ".",
          .triton = "Let two programs overlap, with " + two_blocks +
                    "; or loop over tiles in one program with tl.range(..., flatten=True).",
          .cutlass = "Use KernelTmaWarpSpecializedPingpong, in which two consumers take turns."}
          .in_language_of(analysis.code.kernel);
  return {claim};
}

}  // namespace

const Rule rules::exposed_epilogue = {.place = 20,
                                      .name = "exposed-epilogue",
                                      .fires_on = "Tensor cores idle while a tile is stored, or the next one starts",
                                      .find = find_exposed_epilogue};

}  // namespace warpsight::analysis
