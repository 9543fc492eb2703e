// Theoretical occupancy: how many of a multiprocessor's warp slots a kernel can fill, and what stops it there.
#pragma once

#include <string>

#include "target/nvidia/device/arch.h"

namespace warpsight::device {

struct BlockDemand {
  uint32_t threads = 0;
  uint32_t registers = 0;     // for each thread
  uint32_t shared_bytes = 0;  // static and dynamic, without the driver's reserve
  uint32_t barriers = 0;
  uint32_t carveout_bytes = 0;  // the shared memory that a multiprocessor is set up with; 0 for the most
};

struct Occupancy {
  uint32_t blocks_per_sm = 0;
  double theoretical = 0;  // 0 to 1
  std::string limiter;     // "warps", "registers", "shared_memory", "carveout", "barriers" or "blocks"

  friend bool operator==(const Occupancy&, const Occupancy&) = default;
};

Occupancy occupancy_of(const Limits& limits, const BlockDemand& block);

// The most registers a thread may have so that, for every block size, as many blocks fit as with `registers`.
uint32_t registers_at_same_occupancy(const Limits& limits, uint32_t registers);

}  // namespace warpsight::device
