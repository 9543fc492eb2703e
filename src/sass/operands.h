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

// How many registers of each lane a memory instruction loads or stores.
unsigned data_registers(const Syntax& syntax);

struct MatrixShape {
  uint64_t m = 0;
  uint64_t n = 0;
  uint64_t k = 0;
};
// All 0 if the instruction does not state one.
MatrixShape matrix_shape(const Syntax& syntax);

// Where the text leaves doubt, `reads` and `writes` err on the large side and `overwrites` on the small.
Access register_access(const Syntax& syntax, const Opcode& opcode, device::Arch arch);

}  // namespace warpsight::sass
