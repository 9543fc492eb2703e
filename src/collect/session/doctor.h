// What works on this machine, and how to get the rest.
#pragma once

#include <vector>

#include "profile/checkup.h"

namespace warpsight::session {

std::vector<profile::Check> examine_machine();

}  // namespace warpsight::session
