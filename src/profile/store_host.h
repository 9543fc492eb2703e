// The tables of the host's calls and callers. A profile may be without them.
#pragma once

#include "profile/database.h"
#include "profile/profile.h"

namespace warpsight::profile {

void write_host(Database& database, const Profile& profile);
// After the kernels and the spans.
void read_host(Database& database, Profile& profile);

}  // namespace warpsight::profile
