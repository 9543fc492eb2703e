// What each instruction's lanes stand for: arithmetic by precision, and bytes by address space.
#pragma once

#include "profile/profile.h"
#include "sass/program.h"

namespace warpsight::tools {

// By offset.
std::multimap<uint32_t, profile::Work> describe_work(const sass::Program& program);

}  // namespace warpsight::tools
