// Names the places in a program's or a library's host code.
#pragma once

#include <map>

#include "base/files.h"
#include "target/object/source_frame.h"

namespace warpsight::binary {

// Fills in the chain for each return address. With `with_lines` and debug information it has lines and inlined calls;
// otherwise one frame, with this path. A function that has no symbol, or a file that is gone, leaves the name empty.
void name_host_code(const Path& path, bool with_lines, std::map<uint64_t, InlineChain>& places);

}  // namespace warpsight::binary
