// A kernel's hardware counters, as text and as JSON.
#pragma once

#include "formats/json.h"

namespace warpsight::formats {

// Empty if it has none.
std::string counters_text(const profile::Kernel& kernel);
void add_counters_json(Json& object, const profile::Kernel& kernel);

}  // namespace warpsight::formats
