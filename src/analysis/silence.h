// "warpsight: ignore" in a comment, alone or with the names of rules, silences the findings on its line. A comment that
// has a line to itself is about the next.
#pragma once

#include "profile/profile.h"

namespace warpsight::analysis {

void drop_silenced_findings(profile::Profile& profile);

}  // namespace warpsight::analysis
