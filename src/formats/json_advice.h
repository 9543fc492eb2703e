// The keys that advice and stall samples add to a kernel's JSON.
#pragma once

#include "formats/json.h"

namespace warpsight::formats {

Json describe_finding(const profile::Finding& finding);
void add_advice(Json& object, const profile::Kernel& kernel);
void add_advice_on_instruction(Json& object, const profile::Kernel& kernel, size_t index);

}  // namespace warpsight::formats
