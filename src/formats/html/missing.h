// Why a figure is missing, and the command that would measure it, where one would.
#pragma once

#include "formats/json.h"

namespace warpsight::formats {

// For each of counts, memory, stalls, warps, counters and verdict that the kernel may lack: {reason, command}.
Json html_missing(const profile::Profile& profile, const profile::Kernel& kernel);
// "warpsight profile OPTIONS -- PROGRAM"
std::string profile_command(const profile::Profile& profile, const std::string& options);

}  // namespace warpsight::formats
