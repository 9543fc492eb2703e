// Transfers at which a warp provably stays in one piece.
#pragma once

#include "ir/cfg.h"

namespace warpsight::ir {

// Sets `uniform` on each branch or regrouping whose inputs are the same in all active lanes. The registers in
// `per_warp` exist once for the whole warp.
void mark_uniform_transfers(std::span<Instruction> instructions, const Cfg& graph, const RegisterSet& per_warp);

}  // namespace warpsight::ir
