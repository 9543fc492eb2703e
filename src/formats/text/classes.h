// A kernel's classes of launches, as text.
#pragma once

#include "formats/view.h"

namespace warpsight::formats {

// Whether some class that has a part of its time has that only from probed launches.
bool has_probed_time(const profile::Kernel& kernel);
// Such as "64x8".
std::string dimensions(const std::array<uint32_t, 3>& sizes);
// Empty for a kernel whose launches are all alike.
std::string classes_text(const profile::Kernel& kernel, size_t most_rows);
// The one command that gives what a profile lacks for the kernels that hold its time. Empty if it lacks nothing that a
// second run would give. `command_line` is the one that made it, from "profile" on.
std::string rerun_advice(const profile::Profile& profile, std::span<const std::string> command_line);

}  // namespace warpsight::formats
