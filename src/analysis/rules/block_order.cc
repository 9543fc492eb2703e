// Blocks that read the same data, but run so far apart that L2 has lost it in between.
#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

constexpr double least_fetches_of_a_byte = 2;

Claims find_block_order(const Analysis& analysis) {
  const LaunchTraffic& traffic = analysis.traffic;
  const double fetches = traffic.dram.total() / std::max(traffic.footprint, 1.0);
  const Accesses shared = accesses_where(analysis, [](const Access& one) {
    return one.is_global() && one.reads() && one.known && one.is_shared_by_blocks && one.dram_sectors > 0;
  });
  if (!analysis.launch.cycles || shared.empty() || fetches < least_fetches_of_a_byte || analysis.launch.waves() < 2 ||
      analysis.model.busiest_unit() != dram || analysis.model.utilization(dram) < busy_enough)
    return {};
  const Access& worst = **std::ranges::max_element(
      shared, {}, [&](const Access* one) { return one->dram_sectors * analysis.workload.warps[one->at]; });
  Claim claim{.instructions = instructions_of(shared),
              .anchor = worst.at,
              .from_samples = true,
              .least_gain = gain_worth_a_redesign};
  claim.change.saved.busy[dram] = analysis.costs.total().busy[dram] * (1 - 1 / fetches);
  claim.change.cycles = cycles_without(analysis, 1 - 1 / fetches, claim.change.saved);
  claim.metrics = {{"fetches_of_each_byte", fetches}};
  claim.message = fmt::format(
      "each byte comes from DRAM about {:.0f} times, since the blocks that share it run too far apart for L2", fetches);
  const std::optional<Shape3>& grid = analysis.launch.grid;
  const bool is_shared_along_y = grid && grid->at(1) > 1 && worst.per_index[4] == 0;
  claim.fix =
      Fixes{
          is_shared_along_y
              ? "Blocks start in the order of blockIdx.x, and those that share this data differ in blockIdx.y. Swap "
                "the "
                "two, or number the blocks in groups of about 8 rows."
              : "Number the blocks so that those which share data are neighbours: in groups of about 8 rows of tiles.",
          "Order the programs in groups of about 8 rows of tiles, with tl.swizzle2d or a GROUP_SIZE_M."}
          .in_language_of(analysis.code.kernel);
  return {claim};
}

}  // namespace

const Rule rules::block_order = {.place = 29,
                                 .name = "block-order",
                                 .fires_on = "Blocks that share data, and run too far apart for L2 to keep it",
                                 .find = find_block_order};

}  // namespace warpsight::analysis
