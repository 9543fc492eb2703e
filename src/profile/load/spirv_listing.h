// A kernel's steps as people read them, with the class and the work of each.
#pragma once

#include "profile/profile.h"
#include "target/spirv/kernel.h"

namespace warpsight::spirv {

// Fills in the instructions, loops, routines, source lines and work. Values are numbered afresh, so the text is the
// same with and without debug information, and whatever other kernels there are.
void add_listing(const Kernel& code, profile::Kernel& kernel);

}  // namespace warpsight::spirv
