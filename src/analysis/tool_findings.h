// Puts the findings that users' own tools stored in a profile among those of the rules.
#pragma once

#include "analysis/advise.h"

namespace warpsight::analysis {

// The profile's rules gain TOOL/* for each tool that ran.
void add_tool_findings(profile::Profile& profile, const Request& request);

}  // namespace warpsight::analysis
