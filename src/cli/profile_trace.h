// --format perfetto and chrome, which can be too large to hold in memory.
#pragma once

#include "cli/options.h"
#include "profile/profile.h"
#include "profile/user_code.h"

namespace warpsight::cli {

void show_trace(const profile::Profile& profile, const profile::UserCode& user_code, const ShowOptions& show);

}  // namespace warpsight::cli
