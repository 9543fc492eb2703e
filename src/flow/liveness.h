// Which registers hold a value that may still be read.
#pragma once

#include "flow/graph.h"

namespace warpsight::flow {

// For each instruction, the registers that are live just before it.
std::vector<RegisterSet> live_registers(std::span<const Instruction> instructions, const Graph& graph);

}  // namespace warpsight::flow
