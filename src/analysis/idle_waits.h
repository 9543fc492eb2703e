// Time in which a kernel waits for something that is not its own work: the kernel before it, a clock, another GPU.
// No change to its code shortens that.
#pragma once

#include "analysis/analysis.h"

namespace warpsight::analysis {

// Of a timed kernel, from 0 to 1.
double share_waiting_for_others(const Analysis& analysis);

}  // namespace warpsight::analysis
