// How a kernel's warps were spread over the GPU, and when they passed its marks, as text and as JSON.
#pragma once

#include "formats/json.h"

namespace warpsight::formats {

// Of its most telling launch, with at most so many multiprocessors. Empty if it has no timeline.
std::string timeline_text(const profile::Kernel& kernel, size_t most_sms);
void add_timelines_json(Json& object, const profile::Kernel& kernel);

}  // namespace warpsight::formats
