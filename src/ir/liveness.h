// Which registers hold a value that may still be read.
#pragma once

#include "ir/cfg.h"

namespace warpsight::ir {

// For each instruction, the registers that are live just before it.
std::vector<RegisterSet> live_registers(std::span<const Instruction> instructions, const Cfg& graph);

}  // namespace warpsight::ir
