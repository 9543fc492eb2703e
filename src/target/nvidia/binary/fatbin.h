// A fatbin: one source file's GPU code for several targets.
#pragma once

#include <vector>

#include "target/nvidia/binary/module.h"

namespace warpsight::binary {

inline constexpr std::string_view fatbin_magic = "\x50\xed\x55\xba";

struct Fatbin {
  std::vector<Module> modules;
  size_t size = 0;
};

// The fatbin at the start of `bytes`.
Fatbin read_fatbin(Bytes bytes);

}  // namespace warpsight::binary
