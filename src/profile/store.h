// A profile as one SQLite file. docs/profile-format.md describes the tables.
#pragma once

#include "base/files.h"
#include "profile/profile.h"

namespace warpsight::profile {

inline constexpr int format_version = 4;
inline constexpr int application_id = 0x57535046;  // "WSPF", in the SQLite header

// Fills an existing, empty file.
void write_profile(const Profile& profile, const Path& path);
Profile read_profile(const Path& path);
// From the file's header alone.
bool is_profile(Bytes file);

}  // namespace warpsight::profile
