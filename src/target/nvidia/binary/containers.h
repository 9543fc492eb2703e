// Finds the GPU code in a file: an executable, library, object, archive, fatbin, cubin or PTX.
#pragma once

#include <vector>

#include "target/nvidia/binary/module.h"

namespace warpsight::binary {

// The modules point into `file`. A file of any other kind is an Error.
std::vector<Module> find_modules(Bytes file);

}  // namespace warpsight::binary
