// Brings a profile that was read from an older format up to today's model.
#pragma once

#include "profile/profile.h"

namespace warpsight::profile {

// Format 3 has no classes, and one sum of counts for each kernel.
void migrate_from_format_3(Profile& profile);

}  // namespace warpsight::profile
