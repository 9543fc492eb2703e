// Raw records to a Profile.
#pragma once

#include "collect/plugin/user_tool.h"
#include "collect/session/results.h"
#include "profile/selection.h"
#include "profile/user_code.h"
#include "target/nvidia/sass/disassembler.h"

namespace warpsight::session {

struct Assembly {
  std::span<const ProcessRecords> timed;    // gives the launches and their times
  std::span<const ProcessRecords> counted;  // the same run or, with --rerun, the second; empty if none was probed
  const profile::KernelFilter& filter;
  const profile::UserCode& user_code;
  const sass::Disassembler* disassembler;  // null if there is none
  bool with_memory = false;
  Slicing slicing;
  // Each of these is a run's processes too, and is absent if the measurement was not asked for.
  using Processes = std::optional<std::span<const ProcessRecords>>;
  Processes sampled;
  Processes with_warps;
  Processes replayed;
  std::vector<std::string> marks;         // the labels of those that were asked for
  std::vector<std::string> device_marks;  // files from <warpsight/marks.cuh>
  measure::UserTools tools;
  bool sums_all_classes = false;
};

// The result has no kernel if none was launched. Its run lacks the command and the exit status.
profile::Profile assemble(const Assembly& assembly);

}  // namespace warpsight::session
