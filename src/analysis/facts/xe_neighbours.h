// Finds sends with which each lane moves neighbouring words one at a time.
#pragma once

#include "profile/profile.h"

namespace warpsight::xe {

// Each group is of loads or of stores in one block, as indices of instructions, in the order of their addresses.
std::vector<std::vector<uint32_t>> find_neighbouring_accesses(const profile::Kernel& kernel);

}  // namespace warpsight::xe
