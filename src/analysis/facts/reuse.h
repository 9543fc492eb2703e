// How many of an access's sectors get past L1, and past L2: an estimate from who else touches them.
#pragma once

#include "analysis/facts/accesses.h"

namespace warpsight::analysis {

// Of data that is read again after so many bytes have gone through a cache: the share that is no longer there.
double share_evicted(const Launch& launch, double bytes_between, double capacity);
// What the resident blocks' shared memory leaves of it.
double l1_bytes_of(const Launch& launch);

// From the code alone. Sets `l2_sectors`, `dram_sectors`, `own_to_warp` and `repeats`.
void estimate_reuse(const Slice& slice, const Warps& warps, const Workload& workload, const Launch& launch,
                    std::vector<Access>& accesses);

}  // namespace warpsight::analysis
