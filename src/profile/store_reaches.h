// The table of what accesses come to over a launch, for kernels and for their classes.
#pragma once

#include "profile/database.h"
#include "profile/profile.h"

namespace warpsight::profile {

void write_reaches(Database& database, const Profile& profile);
// After the accesses and the classes.
void read_reaches(Database& database, Profile& profile);

}  // namespace warpsight::profile
