// Applies a patch to a kernel's code.
#pragma once

#include "target/nvidia/rewrite/patch.h"
#include "target/nvidia/rewrite/rewrite.h"

namespace warpsight::rewrite {

// `patch` is from safe_part_of(). One that cannot be applied is an Error that says why.
RewrittenKernel patch_kernel(sass::Program program, const binary::Resources& resources, uint32_t dynamic_shared_bytes,
                             const Patch& patch);

}  // namespace warpsight::rewrite
