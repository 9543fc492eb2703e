// The accesses of one loop through one pointer are a stream. A sector of it is fresh unless another of its accesses,
// the last trip or the warp before has touched it. L1 is taken to hold what a block reuses, and L2 what blocks share.
#include "analysis/facts/reuse.h"

#include <map>

namespace warpsight::analysis {
namespace {

constexpr uint32_t small_table_bytes = 64 << 10;
constexpr double blocks_along_unknown_axis = 64;

using Sectors = std::vector<uint32_t>;
using Stream = std::vector<size_t>;  // of sites

Sectors sectors_of(const Slice& slice, const Stream& stream, const WarpRun& run) {
  Sectors sectors;
  for (const size_t site : stream) {
    const LaneMask lanes = run.lanes_at(slice.sites[site]);
    for (uint32_t lane = 0; const uint32_t address : run.addresses(slice.sites[site])) {
      if ((lanes >> lane++ & 1) != 0 && (sectors.empty() || sectors.back() != address / sector_bytes))
        sectors.push_back(address / sector_bytes);
    }
  }
  std::ranges::sort(sectors);
  sectors.erase(std::ranges::unique(sectors).begin(), sectors.end());
  return sectors;
}

double fresh_share(const Sectors& sectors, const Sectors& seen) {
  const auto fresh =
      std::ranges::count_if(sectors, [&](uint32_t sector) { return !std::ranges::binary_search(seen, sector); });
  return sectors.empty() ? 1 : static_cast<double>(fresh) / static_cast<double>(sectors.size());
}

// The share of its sectors that something is first to touch, if each of `many` is `step` bytes past the one before.
double share_at_step(int32_t step, double many) {
  return std::clamp(std::abs(static_cast<double>(step)) / sector_bytes, 1 / std::max(many, 1.0), 1.0);
}

double share_among_blocks(const Access& access, const Warps& warps, const Launch& launch) {
  double share = 1;
  for (size_t axis = 0; axis < 3; ++axis) {
    const bool used = (warps.indices_used() & origin::block_x << axis) != 0;
    const double blocks = launch.grid ? launch.grid->at(axis) : used ? blocks_along_unknown_axis : 1;
    const bool moves = (access.origins & origin::block_x << axis) != 0;
    if (!moves || access.affine) share *= share_at_step(access.per_index.at(3 + axis), blocks);
  }
  return share;
}

void estimate_stream(const Slice& slice, const Warps& warps, const Workload& workload, const Launch& launch,
                     const Stream& stream, std::vector<Access>& accesses) {
  const Access& leader = accesses[stream.front()];
  const Sectors own = sectors_of(slice, stream, warps.first());
  double asked = 0;
  for (const size_t site : stream) asked += static_cast<double>(accesses[site].predicted.actual);
  double fresh = own.empty() ? 1 : std::min(static_cast<double>(own.size()) / asked, 1.0);
  const double distinct = fresh;
  const double own_to_warp =
      warps.count() == 1 ? 1
                         : std::max(fresh_share(sectors_of(slice, stream, warps.second()), own), 1.0 / warps.count());
  fresh *= own_to_warp;
  std::optional<uint32_t> loop = slice.code.loop_of(leader.at);
  double from_dram = share_among_blocks(leader, warps, launch);
  double repeats = 1;
  for (size_t level = 0; loop; ++level, loop = slice.code.nest.loops[*loop].parent) {
    double share = share_at_step(leader.per_trip[level], workload.trips[*loop]);
    const WarpRun* next = level == 0 ? warps.next_trip(leader.per_trip.size()) : nullptr;
    if (const double seen = next == nullptr ? 0 : fresh_share(sectors_of(slice, stream, *next), own); seen != 0)
      share = seen;
    (level == 0 ? fresh : from_dram) *= share;
    if (level != 0 && leader.per_trip[level] == 0 && share_among_blocks(leader, warps, launch) == 1)
      repeats *= workload.trips[*loop];
  }
  for (const size_t site : stream) {
    Access& access = accesses[site];
    access.own_to_warp = own_to_warp;
    access.repeats = repeats;
    // L1 writes through, but joins a warp's stores to one sector that follow each other.
    const bool is_cached = access.kind != Access::Kind::atomic && !access.skips_l1;
    access.l2_sectors = access.actual * (!is_cached ? 1 : access.reads() ? fresh : distinct);
    access.dram_sectors = access.actual * fresh * from_dram;
  }
}

}  // namespace

double share_evicted(const Launch& launch, double bytes_between, double capacity) {
  return std::clamp((bytes_between / capacity - launch.tuning.filling_at_first_miss) /
                        (launch.tuning.filling_at_last_hit - launch.tuning.filling_at_first_miss),
                    0.0, 1.0);
}

double l1_bytes_of(const Launch& launch) {
  constexpr double beside_shared_memory = 28 << 10;
  constexpr double step = 32 << 10;  // by which memory is given over to being shared
  const double used = static_cast<double>(launch.block.shared_bytes) * launch.occupancy.blocks_per_sm;
  const double shared = std::ceil(used / step) * step;
  return beside_shared_memory + std::max(launch.limits.shared_bytes_per_sm - shared, 0.0);
}

void estimate_reuse(const Slice& slice, const Warps& warps, const Workload& workload, const Launch& launch,
                    std::vector<Access>& accesses) {
  const double stacks = static_cast<double>(slice.code.kernel.resources.stack_bytes.value_or(0)) *
                        launch.block.threads * launch.occupancy.blocks_per_sm;
  std::map<std::tuple<std::optional<uint32_t>, Base, bool>, Stream> streams;
  for (size_t site = 0; site < accesses.size(); ++site) {
    Access& access = accesses[site];
    if (access.space == sass::Space::local) {
      access.l2_sectors = access.actual * (access.reads() ? share_evicted(launch, stacks, l1_bytes_of(launch)) : 1);
    } else if (access.is_global() && !access.known) {
      const bool is_table = access.span() <= small_table_bytes && (access.origins & origin::loaded) != 0;
      // What proves to be coalesced is taken for a stream, and a gather to find some of its sectors again.
      const bool is_stream = access.measured && access.excess() < 1.3 && access.actual >= 4;
      access.l2_sectors = access.actual * (!access.reads() || access.skips_l1 ? 1
                                           : is_table                         ? launch.tuning.table_past_l1
                                           : is_stream                        ? 1
                                                                              : launch.tuning.gather_past_l1);
      access.dram_sectors = access.actual * (is_table                                  ? 0
                                             : is_stream                               ? 1
                                             : (access.origins & origin::rounded) != 0 ? launch.tuning.image_past_l2
                                                                                       : launch.tuning.gather_past_l2);
    } else if (access.is_global() &&
               (!workload.counted || workload.warps[access.at] * workload.lanes_on[access.at] > 0)) {
      streams[{slice.code.loop_of(access.at), access.base, access.reads()}].push_back(site);
    }
  }
  for (const auto& [key, stream] : streams) estimate_stream(slice, warps, workload, launch, stream, accesses);
}

}  // namespace warpsight::analysis
