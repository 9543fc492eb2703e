// The tables of a profile that hold what users' own tools added.
#pragma once

#include "profile/database.h"
#include "profile/profile.h"

namespace warpsight::profile {

void write_tool_reports(Database& database, const Profile& profile);
// Into a profile that has its kernels and their instructions. The database must have the tables.
void read_tool_reports(Database& database, Profile& profile);

}  // namespace warpsight::profile
