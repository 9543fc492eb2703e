// A patched kernel must never be able to hang or fault. So nothing that a patch spoils may steer it, and the part of a
// patch that would is left out. That makes more steer, and so on, until nothing changes.
#pragma once

#include "target/nvidia/rewrite/patch.h"
#include "target/nvidia/rewrite/steering.h"

namespace warpsight::rewrite {

// Throws if the kernel cannot be tried at all. Otherwise it has what the kernel writes, and the loads that steer it.
EchoPlan plan_trials(const binary::Cubin& cubin, const sass::Program& program);

Patch safe_part_of(Patch patch, const binary::Cubin& cubin, const sass::Program& program);

}  // namespace warpsight::rewrite
