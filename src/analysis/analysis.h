// All that is worked out about one kernel before the rules look at it.
#pragma once

#include "analysis/facts/blame.h"
#include "analysis/facts/roles.h"
#include "analysis/model/time_model.h"
#include "profile/user_code.h"

namespace warpsight::analysis {

struct Setting {
  const profile::UserCode& user_code;
  const profile::Device* device = nullptr;  // the one that the kernel ran on
  std::optional<Shape3> block;              // where neither the binary nor a launch states it
  std::optional<device::Tuning> tuning;
  uint32_t stall_period = 0;  // in cycles, or more; 0 if it is not known
};

class Analysis {
 public:
  Analysis(const profile::Kernel& kernel, const sass::Program& program, const Setting& setting);
  Analysis(const Analysis&) = delete;

  const Code code;
  const Slice slice;
  const Warps warps;
  const Launch launch;
  const Workload workload;
  const MemoryUse memory;
  const std::vector<Access>& accesses = memory.accesses;
  const LaunchTraffic& traffic = memory.traffic;
  const std::vector<profile::Blame> blames;
  const std::optional<Tiles> tiles;
  const Roles roles;
  const Costs costs;
  const TimeModel model;
  const uint32_t stall_period;

  bool runs(uint32_t at) const { return workload.warps[at] > 0; }
  // Times that each warp issues these, summed.
  double per_warp(const Indices& instructions) const;
  const Access* access_at(uint32_t at) const;
  // Whether each lane's own data says if it gets there.
  bool is_chosen_by_data(uint32_t at) const;
  // Equal for instructions of one line of the user's code. Without line information, for those of one loop.
  uint32_t line_of(uint32_t at) const;
  // The first instruction of the line on which these run most.
  uint32_t busiest_of(const Indices& instructions) const;
  // The members of each line, in the order of their first.
  std::vector<Indices> by_line(const Indices& instructions) const;
  // Those of each outermost loop, and those outside all loops.
  std::vector<Indices> by_loop(const Indices& instructions) const;

 private:
  std::vector<uint32_t> line_of_location_;
};

}  // namespace warpsight::analysis
