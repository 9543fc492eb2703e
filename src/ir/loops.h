// The nest of loops in a graph, and a guess from it at how often each block runs.
#pragma once

#include <optional>

#include "ir/cfg.h"

namespace warpsight::ir {

struct Loop {
  uint32_t header = 0;
  std::optional<uint32_t> parent;
  uint32_t depth = 1;
};

struct LoopNest {
  std::vector<Loop> loops;                       // in the order of their headers, and each after its parent
  std::vector<std::optional<uint32_t>> loop_of;  // the innermost loop of each block

  uint32_t depth_of(uint32_t block) const;
  bool contains(uint32_t loop, uint32_t block) const;
};

// Every cycle of local edges lies in a loop, also one with several entries.
LoopNest find_loops(const Cfg& graph);

// Times that each block is expected to run for one run of the entry. Only the order of these figures is of use.
std::vector<double> estimate_frequencies(std::span<const Instruction> instructions, const Cfg& graph,
                                         const LoopNest& nest);

// Blocks that are reached only through transfers that the compiler placed for rare cases.
std::vector<bool> find_rare_blocks(std::span<const Instruction> instructions, const Cfg& graph);

}  // namespace warpsight::ir
