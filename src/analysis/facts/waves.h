// Which blocks read the same data at the same time. Those that are resident together, a wave, move through their tiles
// in step, so L2 fetches a tile once for them all. A later wave finds it there only if little has passed in between.
#pragma once

#include "analysis/facts/accesses.h"

namespace warpsight::analysis {

// An array that several blocks read.
struct SharedArray {
  double bytes = 0;            // each counted once
  double l2_bytes = 0;         // as often as they are asked for
  const Site* site = nullptr;  // its busiest access, if the code says where that leads
  uint32_t at = 0;             // that instruction, in any case
};

// The bytes of each that come from DRAM, if L2 keeps `capacity` and the launch also moves `other_bytes`.
std::vector<double> fetch_by_waves(const Slice& slice, const Workload& workload, const Launch& launch,
                                   std::span<const SharedArray> arrays, double other_bytes, double capacity);

// For each site, whether its address moves by equal steps from block to block.
std::vector<bool> moves_evenly_with_blocks(const Slice& slice, const Warps& warps);

}  // namespace warpsight::analysis
