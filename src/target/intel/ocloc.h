// OpenCL C or SPIR-V to zebins, by the user's ocloc.
#pragma once

#include "base/files.h"

namespace warpsight::xe {

// With source lines, where the compiler can give them. A file is compiled only once in a process.
const std::vector<Buffer>& compile(const Path& file, const std::string& target, const std::string& options);

}  // namespace warpsight::xe
