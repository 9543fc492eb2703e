// From the text of a kernel's instructions to their classes, blocks and loops.
#pragma once

#include "ir/instruction.h"
#include "profile/profile.h"

namespace warpsight::xe {

// The kernel has at least one instruction, each with its offset and text, in order. Spills are marked too.
void analyse_listing(profile::Kernel& kernel);

// Sets each instruction's block and loop, and the kernel's loops, from where each leads.
void add_structure(std::span<const ir::Instruction> transfers, profile::Kernel& kernel);
std::optional<uint32_t> index_at(const profile::Kernel& kernel, int64_t offset);

}  // namespace warpsight::xe
