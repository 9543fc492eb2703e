// The registers that an instruction reads and writes.
#pragma once

#include "device/arch.h"
#include "sass/opcodes.h"
#include "sass/syntax.h"

namespace warpsight::sass {

struct Access {
  flow::RegisterSet reads;
  flow::RegisterSet writes;
  flow::RegisterSet overwrites;
};

// Where the text leaves doubt, `reads` and `writes` err on the large side and `overwrites` on the small.
Access register_access(const Syntax& syntax, const Opcode& opcode, device::Arch arch);

}  // namespace warpsight::sass
