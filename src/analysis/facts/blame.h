// A warp is sampled at the instruction that waits. This finds the instruction that it waits for.
#pragma once

#include "analysis/facts/workload.h"

namespace warpsight::analysis {

// Every sample of the kernel's is in exactly one of these, or shared among a few.
std::vector<profile::Blame> trace_stalls(const Code& code, const Workload& workload);

}  // namespace warpsight::analysis
