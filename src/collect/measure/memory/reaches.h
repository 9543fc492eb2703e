// The part of the memory measurement that looks past single requests: what the accesses without addresses move, and
// which arrays a launch touches.
#pragma once

#include <warpsight/tool.h>

#include <functional>

#include "collect/measure/memory/indirect.h"
#include "target/nvidia/rewrite/probe.h"
#include "target/nvidia/sass/program.h"

namespace warpsight::measure {

using SampleReader = std::function<std::vector<rewrite::AddressSample>(size_t probe)>;

std::vector<rewrite::Probe> plan_parts(const sass::Program& program);

// One twin's results over so many launches.
struct SampledLaunches {
  const sass::Program& program;
  const tool::Kernel& code;
  std::span<const rewrite::Probe> probes;
  const SampleReader& samples_of;
  std::span<const profile::Counts> counts;
  uint64_t launches = 0;
  std::span<const Image> images;
};

// What the twins of one kernel have shown so far.
class Reaches {
 public:
  // `requests` has the samples of each address base.
  void add(const SampledLaunches& run, const std::map<uint32_t, std::span<const tool::Sample>>& requests);
  void describe(const sass::Program& program, std::map<uint32_t, profile::Access>& accesses) const;
  // How many of the instructions without addresses ran, and moved what is not known.
  size_t unknown() const { return unknown_.size(); }

 private:
  std::map<uint32_t, Reach> add_indirect(const SampledLaunches& run);

  // By instruction.
  std::map<uint32_t, IndirectTraffic::Moved> moved_;
  std::set<uint32_t> unknown_;
  std::map<uint32_t, profile::Array> arrays_;
  uint64_t launches_of_arrays_ = UINT64_MAX;
};

}  // namespace warpsight::measure
