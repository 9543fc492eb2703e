// A streaming loop that waits for each trip's load before it makes the next. By Little's law, memory gives no more than
// the bytes in flight in each of its latencies.
#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

constexpr double least_share_of_samples_waiting = 0.6;
constexpr double least_trips = 8;
constexpr double most_bytes_of_a_trip = 8;  // for each lane
constexpr double unrolling = 4;

Claims find_few_loads_in_flight(const Analysis& analysis) {
  const Code& code = analysis.code;
  const double dram_share = analysis.model.utilization(dram);
  if (analysis.model.utilization(analysis.model.busiest_unit()) >= busy_enough ||
      analysis.launch.blocks < analysis.launch.speeds.multiprocessors || dram_share < 0.05)
    return {};
  std::map<uint32_t, Accesses> loops;
  for (const Access* access : accesses_where(
           analysis, [&](const Access& one) { return one.is_global() && one.reads() && code.loop_of(one.at); }))
    loops[*code.loop_of(access->at)].push_back(access);
  Claims claims;
  for (const auto& [loop, loads] : loops) {
    double bytes = 0;
    for (const Access* load : loads) bytes += load->bytes;
    const auto streams = [](const Access* one) {
      return one->kind == Access::Kind::load && one->known && one->lane_stride == static_cast<int32_t>(one->bytes) &&
             !one->per_trip.empty() && one->per_trip.front() != 0;
    };
    const double share = share_of_samples(analysis, instructions_of(loads), {"long_scoreboard"});
    if (bytes > most_bytes_of_a_trip || share < least_share_of_samples_waiting ||
        analysis.workload.trips[loop] < least_trips || !std::ranges::all_of(loads, streams) ||
        std::ranges::any_of(
            code.body_of(loop),
            [&](uint32_t at) {
              return code.is_barrier(at) ||
                     (code[at].conditional && (analysis.slice.origins_of_inputs(at) & origin::loaded) != 0);
            }))
      continue;
    const double in_flight =
        bytes * device::warp_size *
        std::min(analysis.model.resident_warps(), analysis.launch.warps() / analysis.launch.speeds.multiprocessors);
    claims.push_back({.instructions = instructions_of(loads),
                      .change = {.cycles = cycles_without(analysis, share * (1 - 1 / unrolling))},
                      .message = fmt::format("each trip waits for its {:.0f} bytes a lane before the next asks, so a "
                                             "multiprocessor has {} KiB in flight and DRAM is at {:.0f}% of its peak",
                                             bytes, figure(in_flight / 1024), 100 * dram_share),
                      .fix = Fixes{"Load several trips' values before using any: #pragma unroll 4 with __restrict__ "
                                   "pointers, or float4 loads.",
                                   "Load a larger block in each trip, or pass num_stages to tl.range."}
                                 .in_language_of(code.kernel),
                      .metrics = {{"bytes_in_flight", in_flight}},
                      .from_samples = true,
                      .least_gain = gain_worth_a_redesign});
  }
  return claims;
}

}  // namespace

const Rule rules::few_loads_in_flight = {.place = 25,
                                         .name = "few-loads-in-flight",
                                         .fires_on = "Too few bytes requested at once to cover memory's latency",
                                         .find = find_few_loads_in_flight};

}  // namespace warpsight::analysis
