// Joins what `--try` measured to today's findings.
#pragma once

#include "profile/profile.h"

namespace warpsight::analysis {

// A measured gain that is too small ends a warning.
void add_tried_gains(profile::Kernel& kernel);

}  // namespace warpsight::analysis
