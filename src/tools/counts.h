// The counting tool: which probes give every instruction's counts, and folding their results.
#pragma once

#include <span>

#include "profile/profile.h"
#include "rewrite/probe.h"
#include "sass/program.h"

namespace warpsight::tools {

enum class Coverage : uint8_t {
  fewest_probes,  // the rest follows from the flow
  every_block,    // dearer, and checks that it does
};

std::vector<rewrite::Probe> plan_counts(const sass::Program& program, Coverage coverage);

struct KernelCounts {
  std::vector<profile::Counts> instructions;
  std::map<uint32_t, profile::Branch> branches;  // by offset

  KernelCounts& operator+=(const KernelCounts& more);
};

// From the results of probes over launches of `threads` threads in all. Results that do not prove themselves are an
// Error: as many lanes must enter, and leave, as were launched.
KernelCounts fold_counts(const sass::Program& program, std::span<const rewrite::Probe> probes,
                         std::span<const uint64_t> results, std::optional<uint64_t> threads);

}  // namespace warpsight::tools
