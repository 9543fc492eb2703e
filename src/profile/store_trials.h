// The tables of `profile --try`.
#pragma once

#include "profile/database.h"
#include "profile/profile.h"

namespace warpsight::profile {

void write_trials(Database& database, const Profile& profile);
void read_trials(Database& database, Profile& profile);

}  // namespace warpsight::profile
