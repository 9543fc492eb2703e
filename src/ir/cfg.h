// Basic blocks and the edges between them.
//
// All of a block's instructions are issued by the same warps with the same lanes, so a block also ends wherever
// the set of active lanes can change.
#pragma once

#include <span>
#include <vector>

#include "ir/instruction.h"

namespace warpsight::ir {

struct Block {
  uint32_t first = 0;  // index of its first instruction
  uint32_t end = 0;    // one past its last
  // Where lanes really go next: into callees, and from a return to every place that it may return to.
  std::vector<uint32_t> successors;
  // The same within one routine: a call steps to its return address, and a return leads nowhere. If a callee can
  // end the thread, not every call comes back, and these equal `successors`.
  std::vector<uint32_t> local_successors;
  bool reachable = false;
  bool in_callee = false;

  uint32_t last() const { return end - 1; }
};

struct Cfg {
  std::vector<Block> blocks;       // in the order of their code; the first is the entry
  std::vector<uint32_t> block_of;  // for each instruction
  // The entry, then each callee's first block: where lanes arrive by no local edge.
  std::vector<uint32_t> roots;
  bool calls_return = true;  // false where `local_successors` follow calls and returns
};

// `routines` are the instructions at which a function is known to start, the entry aside.
Cfg build_cfg(std::span<const Instruction> instructions, std::span<const uint32_t> routines);

// Reachable blocks by local edges, each before its successors except along the edges that close a loop.
std::vector<uint32_t> reverse_postorder(const Cfg& graph);

}  // namespace warpsight::ir
