// Rows that start inside a sector, and so take one more than their bytes need. In a stream the next request uses the
// rest of that sector, so only rows that are picked by data pay.
#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

constexpr double least_excess = 1.2;
constexpr double most_excess = 1.9;  // from there it is uncoalesced-access
constexpr double fewest_lanes = 30;

Claims find_misaligned_accesses(const Analysis& analysis) {
  const auto straddles = [&](const Access& one) {
    return one.is_global() && one.kind != Access::Kind::atomic && one.measured && (one.origins & origin::loaded) != 0 &&
           one.lane_stride == static_cast<int32_t>(one.bytes) && one.excess() >= least_excess &&
           one.excess() < most_excess && analysis.workload.lanes_on[one.at] >= fewest_lanes && one.dram_sectors > 0;
  };
  Claims claims;
  for (const Accesses& cause : by_cause(analysis, accesses_where(analysis, straddles))) {
    Claim& claim = claims.emplace_back(claim_of_excess(analysis, cause, "sectors"));
    const Access& worst = busiest_access(analysis, cause);
    claim.strength = Strength::pattern;
    claim.least_gain = gain_worth_a_redesign;
    claim.message = fmt::format("the rows that this {} picks start inside a sector, so it touches {} where {} would do",
                                noun_of(worst), figure(worst.actual), figure(worst.ideal));
    claim.fix =
        "Start the array, and each of its rows, at a multiple of 32 bytes: pad the rows, and any header before them.";
  }
  return claims;
}

}  // namespace

const Rule rules::misaligned_access = {.place = 28,
                                       .name = "misaligned-access",
                                       .fires_on = "Rows that start inside a sector, and so take more of them",
                                       .find = find_misaligned_accesses};

}  // namespace warpsight::analysis
