// The memory tool: which addresses to sample, and what the samples say of each memory instruction.
#pragma once

#include <functional>
#include <set>
#include <span>

#include "profile/profile.h"
#include "rewrite/probe.h"
#include "sass/program.h"
#include "tools/traffic.h"

namespace warpsight::tools {

std::vector<rewrite::Probe> plan_memory(const sass::Program& program);

// Sums the samples of any number of twins of one kernel.
class MemoryFolder {
 public:
  explicit MemoryFolder(const sass::Program& program);

  // `counts` are the twin's own, for each instruction: its samples are scaled to them.
  void add(std::span<const rewrite::Probe> probes,
           const std::function<std::vector<rewrite::AddressSample>(size_t)>& samples_of,
           std::span<const profile::Counts> counts);
  // By offset. An instruction that ran and gave no sample is left out.
  std::map<uint32_t, profile::Access> accesses() const;
  size_t unsampled() const { return unsampled_.size(); }

  struct Use {
    uint32_t instruction;
    sass::MemoryAccess access;
    rewrite::Probe source;  // the probe that samples its registers
  };

 private:
  struct Sums {
    profile::Access access;
    std::map<int64_t, uint64_t> strides;  // how many pairs of neighbours are so far apart
    uint64_t pairs = 0;
    uint64_t atomic_lanes = 0;
    uint64_t atomic_addresses = 0;

    void add_pattern(const WarpRequest& request);
  };

  void add(const Use& use, std::span<const rewrite::AddressSample> samples, const profile::Counts& counts);

  const sass::Program& program_;
  std::vector<Use> uses_;
  std::map<uint32_t, Sums> sums_;
  std::set<uint32_t> unsampled_;
};

}  // namespace warpsight::tools
