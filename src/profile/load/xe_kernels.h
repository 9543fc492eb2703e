// From files for Intel's GPUs to the model's kernels.
#pragma once

#include "base/files.h"
#include "profile/profile.h"

namespace warpsight::xe {

struct Request {
  std::vector<std::string> targets;  // ocloc's names for them; empty for all that a file has code for
  std::string build_options;
};

// As opposed to a name for one of NVIDIA's, right or wrong.
bool may_name_target(std::string_view name);
// By its start or its name. A file of another kind may still hold zebins.
bool is_intel_input(const Path& path, Bytes bytes);
bool holds_zebins(Bytes bytes);
// Adds the file's kernels to the profile, with their listings if those are wanted and IGA is there.
void add_kernels(const Path& path, Bytes bytes, const Request& request, bool with_listings, profile::Profile& profile);

}  // namespace warpsight::xe
