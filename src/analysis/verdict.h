// What limits a kernel that was timed and counted, what it moves, and where it stands on the roofline. Each is given
// only as far as the data bear it out.
#pragma once

#include "analysis/analysis.h"

namespace warpsight::analysis {

// Sets `bound`, `verdict`, `utilization`, `traffic` and `roofline`, or says why not. Where no gain can be foreseen, it
// takes the estimates from the findings that are there.
void judge(const Analysis& analysis, profile::Advice& advice);

}  // namespace warpsight::analysis
