// The bytes of one launch, on their way from the lanes through the caches to DRAM. All are of the kernel's first class.
#pragma once

#include "formats/json.h"

namespace warpsight::formats {

// Adds "flow", and "flops" of a launch, where they are known.
void add_html_flow(Json& object, const profile::Kernel& kernel);

}  // namespace warpsight::formats
