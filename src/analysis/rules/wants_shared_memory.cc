// Global data that many threads of a block each load for themselves.
#include "analysis/rules/shared/patches.h"
#include "analysis/rules/shared/patterns.h"

namespace warpsight::analysis {
namespace {

constexpr double least_repeats = 4;
constexpr double least_loads_per_warp = 9;

double bytes_asked(const Analysis& analysis, const Access& access) {
  return access.bytes * analysis.workload.lanes_on[access.at];
}

Claims find_wants_shared_memory(const Analysis& analysis) {
  const Code& code = analysis.code;
  const auto is_repeated = [&](const Access& one) {
    if (!one.is_global() || one.kind != Access::Kind::load || !one.known || code.native(one.at).has(sass::Mod::STRONG))
      return false;
    // A load that stays put is one thread's repeat, and belongs in a register.
    if (!one.per_trip.empty() && one.per_trip.front() == 0) return false;
    return bytes_asked(analysis, one) >= least_repeats * sector_bytes * one.l2_sectors &&
           analysis.workload.lanes_on[one.at] > 8;
  };
  Claims claims;
  for (const Indices& group : analysis.by_loop(instructions_of(accesses_where(analysis, is_repeated)))) {
    if (analysis.per_warp(group) < least_loads_per_warp) continue;
    Claim& claim = claims.emplace_back(Claim{group});
    claim.patch = dropping(analysis, group);
    double asked = 0;
    double fresh = 0;
    bool by_lanes = false;
    for (const uint32_t at : group) {
      const Access& access = *analysis.access_at(at);
      asked += analysis.workload.warps[at] * bytes_asked(analysis, access);
      fresh += analysis.workload.warps[at] * sector_bytes * access.l2_sectors;
      by_lanes |= access.span() > access.bytes;
      // From shared memory a request is one wavefront, and what all lanes share is read 16 bytes at a time.
      Cost saved = analysis.costs.of(at);
      saved.busy[l2] = saved.busy[dram] = 0;
      saved.waiting *= analysis.launch.tuning.waits_saved_by_staging;
      saved.samples *= analysis.launch.tuning.waits_saved_by_staging;
      saved -= analysis.costs.of_simple(
          l1, at, 0.15 + (access.lane_stride == 0 ? access.bytes / 12.0 : std::max(access.bytes / 4.0, 1.0)));
      claim.change.saved += saved;
    }
    // A tile is addressed by constants, where global memory takes 64-bit arithmetic.
    claim.change.saved += analysis.costs.of(with_their_feeders(analysis, group));
    claim.change.saved -= analysis.costs.of(group);
    const double repeats = asked / std::max(fresh, 1.0);
    // One address for the whole warp is as cheap in L1 as it would be in shared memory.
    if (by_lanes && repeats >= 2 * least_repeats) claim.strength = Strength::likely;
    claim.metrics = {{"loads_of_each_byte", repeats}};
    claim.depends_on = assumed_block(analysis);
    claim.message = fmt::format("the threads of a block load each element about {:.0f} times; {}", repeats,
                                how_often(analysis, group, "such load"));
    claim.fix =
        Fixes{.cuda =
                  "Load a tile into shared memory once, one element for each thread, call __syncthreads(), and read "
                  "it from there.",
              .numba =
                  "Load a tile into a cuda.shared.array once, one element for each thread, call "
                  "cuda.syncthreads(), and read it from there."}
            .in_language_of(code.kernel);
  }
  return claims;
}

}  // namespace

const Rule rules::wants_shared_memory = {.place = 7,
                                         .name = "wants-shared-memory",
                                         .fires_on = "Threads of a block loading the same global data again and again",
                                         .find = find_wants_shared_memory,
                                         .is_for_triton = false};

}  // namespace warpsight::analysis
