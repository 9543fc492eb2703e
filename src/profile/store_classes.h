// The tables of launch classes.
#pragma once

#include "profile/database.h"
#include "profile/profile.h"

namespace warpsight::profile {

std::optional<Traffic> traffic_if_known(std::optional<uint64_t> actual, uint64_t ideal);

void write_classes(Database& database, const Profile& profile);
// After the kernels' instructions.
void read_classes(Database& database, Profile& profile, uint64_t most_counts);

}  // namespace warpsight::profile
