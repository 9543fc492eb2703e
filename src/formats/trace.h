// A profile's timeline for Perfetto's viewer: in its protobuf, or in Chrome's JSON.
#pragma once

#include <functional>

#include "profile/profile.h"
#include "profile/user_code.h"

namespace warpsight::formats {

// Hands it to `sink` piece by piece. A profile that has no timeline is an Error, before the first.
void write_trace(const profile::Profile& profile, const profile::UserCode& user_code, bool as_chrome,
                 const std::function<void(std::string_view)>& sink);

}  // namespace warpsight::formats
