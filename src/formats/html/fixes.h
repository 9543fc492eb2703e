// The kernels' findings, one for each cause, the most valuable first.
#pragma once

#include "formats/json.h"

namespace warpsight::formats {

// Each names the kernel where it saves most, and has the time that it saves in all the kernels that have it.
Json html_fixes(std::span<const profile::Kernel> kernels);

}  // namespace warpsight::formats
