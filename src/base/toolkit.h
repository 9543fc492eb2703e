// Where the parts of CUDA, and warpsight's own libraries, are on this machine.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace warpsight {

// What no toolkit has is looked for in Python's packages. Those of the Pythons that `command` would run then come
// first. To be called before any thread starts.
void prefer_pythons_of(std::vector<std::string> command);
// A toolkit program, such as nvdisasm. If the variable `override_name` is set, only its value is considered.
std::optional<Path> find_cuda_program(const std::string& name, const char* override_name);
// Every CUPTI library found, the preferred first. WARPSIGHT_CUPTI replaces the search.
std::vector<Path> find_cupti_libraries();
// A file installed with warpsight, such as the agent.
Path own_library(const std::string& name);

}  // namespace warpsight
