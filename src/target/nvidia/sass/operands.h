// The registers that an instruction reads and writes.
#pragma once

#include "target/nvidia/device/arch.h"
#include "target/nvidia/sass/instruction.h"

namespace warpsight::sass {

struct Access {
  ir::RegisterSet reads;
  ir::RegisterSet writes;
  ir::RegisterSet overwrites;
};

// How many registers of each lane a memory instruction loads or stores.
unsigned data_registers(const Instruction& native);
uint32_t bytes_of_a_lane(const Instruction& native);

// Where the text leaves doubt, `reads` and `writes` err on the large side and `overwrites` on the small.
Access register_access(const Instruction& native, device::Arch arch);

}  // namespace warpsight::sass
