// A multiprocessor is sampled only while it has a warp, so the number of samples says how long they were all at work.
// Where the grid could fill them and did not, some blocks ran on alone.
#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

constexpr double most_share_at_work = 0.6;
constexpr double least_expected_samples = 500;
constexpr double share_at_work_when_even = 0.9;

// The loop in which warps stay longest, among those whose length comes from data or from the block's place.
std::optional<uint32_t> longest_uneven_loop(const Analysis& analysis) {
  const Code& code = analysis.code;
  std::optional<uint32_t> longest;
  for (uint32_t loop = 0; loop < code.nest.loops.size(); ++loop) {
    const auto decides = [&](uint32_t at) {
      return analysis.runs(at) && code[at].conditional && code.loop_of(at) == loop &&
             (analysis.slice.origins_of_inputs(at) & (origin::loaded | origin::block)) != 0;
    };
    if (!code.depends_on_timing(loop) && std::ranges::any_of(code.body_of(loop), decides) &&
        (!longest || analysis.workload.trips[loop] > analysis.workload.trips[*longest]))
      longest = loop;
  }
  return longest;
}

Claims find_load_imbalance(const Analysis& analysis) {
  const Launch& launch = analysis.launch;
  const std::vector<profile::LaunchClass>& classes = analysis.code.kernel.measured.classes;
  if (!launch.cycles || classes.size() != 1 || launch.blocks < launch.speeds.multiprocessors ||
      analysis.stall_period == 0)
    return {};
  const double expected = static_cast<double>(classes.front().sampled_ns) * 1e-9 * launch.speeds.cycles_per_second *
                          launch.speeds.multiprocessors / analysis.stall_period;
  const double at_work = analysis.costs.total().samples / expected / (1 - analysis.model.share_of_launch());
  const std::optional<uint32_t> loop = longest_uneven_loop(analysis);
  // A unit that was busier than that shows that samples were lost.
  if (expected < least_expected_samples || at_work == 0 || at_work > most_share_at_work || !loop ||
      analysis.model.utilization(analysis.model.busiest_unit()) > at_work / share_at_work_when_even)
    return {};
  const Indices& body = analysis.code.body_of(*loop);
  Claim claim{.instructions = body,
              .change = {.cycles = cycles_without(analysis, 1 - at_work / share_at_work_when_even)},
              .from_samples = true,
              .least_gain = gain_worth_a_redesign};
  claim.anchor =
      *std::ranges::find_if(body.rbegin(), body.rend(), [&](uint32_t at) { return analysis.code[at].conditional; });
  claim.metrics = {{"share_at_work", at_work}};
  claim.message = fmt::format(
      "multiprocessors have work for only {:.0f}% of the launch: a few blocks go round this loop long after the rest "
      "have ended",
      100 * at_work);
  claim.fix =
      "Cut long items into pieces of a bounded size, a block for each, and join their results with atomics; or start "
      "the longest first.";
  return {claim};
}

}  // namespace

const Rule rules::load_imbalance = {.place = 23,
                                    .name = "load-imbalance",
                                    .fires_on = "A few blocks or warps that run on long after the rest",
                                    .find = find_load_imbalance};

}  // namespace warpsight::analysis
