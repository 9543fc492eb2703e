// How much each instruction runs in an average launch: as counted or, without a run, as the code suggests.
#pragma once

#include <cmath>

#include "analysis/facts/warps.h"
#include "target/nvidia/device/speeds.h"

namespace warpsight::analysis {

// The GPU and the launch that costs are worked out for. Without a run: a well-known chip, kept full.
struct Launch {
  Launch(const profile::Kernel& kernel, const profile::Device* device, const Shape3& shape,
         const std::optional<device::Tuning>& trial);

  device::Speeds speeds;
  device::Tuning tuning;
  device::Limits limits;
  device::BlockDemand block;
  device::Occupancy occupancy;
  std::optional<Shape3> grid;
  double blocks = 0;
  std::optional<double> cycles;  // if it was timed

  double warps_in_block() const { return std::ceil(block.threads / static_cast<double>(device::warp_size)); }
  double warps() const { return blocks * warps_in_block(); }
  // On average, for so many blocks.
  double multiprocessors_at_work(double grid_size) const {
    return grid_size / std::ceil(grid_size / speeds.multiprocessors);
  }
  double waves() const { return blocks / (occupancy.blocks_per_sm * speeds.multiprocessors); }
};

struct Workload {
  Workload(const Slice& slice, const Warps& sample, const Launch& launch);

  bool counted = false;
  // For each instruction.
  std::vector<double> warps;
  std::vector<float> lanes;     // active, in each of those warps
  std::vector<float> lanes_on;  // of those, under its guard
  std::vector<double> trips;    // for each loop, each time that it is entered

 private:
  void take_counts(const Code& code, const Launch& launch);
  void estimate(const Slice& slice, const Warps& sample, const Launch& launch);
};

}  // namespace warpsight::analysis
