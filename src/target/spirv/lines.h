// Source lines of a kernel's steps, from OpLine or from the sets of debug instructions, with their inlined calls.
#pragma once

#include "target/object/source_frame.h"
#include "target/spirv/kernel.h"

namespace warpsight::spirv {

// For each step; empty where no line is known.
std::vector<binary::InlineChain> read_lines(const Kernel& kernel);

}  // namespace warpsight::spirv
