// The bytes that one launch moves between the multiprocessors, L2 and DRAM, if it finds L2 empty.
#pragma once

#include "analysis/facts/accesses.h"
#include "analysis/facts/transfers.h"

namespace warpsight::analysis {

struct Flow {
  double read = 0;
  double written = 0;

  double total() const { return read + written; }
};

struct LaunchTraffic {
  Flow l2;    // to and from the multiprocessors, with each receiver's copy of a multicast
  Flow dram;  // without what L2 still holds unwritten at the end
  // The rest are bytes too.
  double footprint = 0;  // all that is touched, each counted once
  double written_footprint = 0;
  double needed_dram = 0;    // what no change to the order of its accesses could save
  double least_dram = 0;     // what must reach DRAM even if L2 was full of the launch's data
  double guessed_dram = 0;   // by how much more it may be, where neither samples nor the code say who shares the data
  double unseen = 0;         // the most that transfers of unknown size can add
  std::string unseen_kinds;  // those, in words
  // The part of the above that belongs to transfers, and so to no access.
  Flow transferred;
  double transferred_dram = 0;
  double transferred_shared = 0;  // the reads of arrays that many blocks share
};

// The accesses, with their `l2_sectors` and `dram_sectors` corrected by the measured sizes of their arrays.
struct MemoryUse {
  MemoryUse(const Slice& slice, const Warps& warps, const Workload& workload, const Launch& launch);

  std::vector<Access> accesses;
  LaunchTraffic traffic;
};

// If hardware counters give it.
std::optional<Flow> measured_dram(const profile::Kernel& kernel);

}  // namespace warpsight::analysis
