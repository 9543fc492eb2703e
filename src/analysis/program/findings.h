// From the rules' claims on the steady steps to the program's findings.
#pragma once

#include "analysis/program/replay.h"

namespace warpsight::analysis {

// The most valuable first. `share` is the steps' part in the run's time.
std::vector<profile::Finding> find_program_faults(const Replay& replay, const std::vector<std::string>& rules,
                                                  double steps_ns, double share);

}  // namespace warpsight::analysis
