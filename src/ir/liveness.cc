#include "ir/liveness.h"

namespace warpsight::ir {

std::vector<RegisterSet> live_registers(std::span<const Instruction> instructions, const Cfg& graph) {
  std::vector<RegisterSet> live(instructions.size());
  for (bool changed = true; changed;) {
    changed = false;
    for (auto block = graph.blocks.rbegin(); block != graph.blocks.rend(); ++block) {
      const RegisterSet before = live[block->first];
      RegisterSet now;
      for (const uint32_t next : block->successors) now |= live[graph.blocks[next].first];
      for (uint32_t index = block->end; index-- > block->first;) {
        now = (now & ~instructions[index].overwrites) | instructions[index].reads;
        live[index] = now;
      }
      changed |= now != before;
    }
  }
  return live;
}

}  // namespace warpsight::ir
