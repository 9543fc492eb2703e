// A tensor-core kernel's tile, its warps' roles, and an autotuner's variants of it side by side.
#pragma once

#include "formats/json.h"
#include "formats/text/passage.h"

namespace warpsight::formats {

// "128 x 256 x 64, 8 warps, 3 stages of 48 KiB"
std::string tiling_in_words(const profile::Tiling& tiling);
// Its tile, the tensor cores' time, and with `every_role` a table of waits also where all warps are alike.
std::vector<Passage> pipeline_passages(const profile::Kernel& kernel, bool every_role);
// A table for each name that several timed kernels have.
std::vector<Passage> variant_passages(std::span<const profile::Kernel> kernels);
void add_pipeline_json(Json& object, const profile::Advice& advice);

}  // namespace warpsight::formats
