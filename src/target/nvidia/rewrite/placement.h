// Writes the code for every place that has probes.
#pragma once

#include <set>
#include "target/nvidia/rewrite/sites.h"

namespace warpsight::rewrite {

struct Placement {
  std::map<uint32_t, Snippet> before;  // by instruction
  std::map<uint32_t, Snippet> after;   // for the lanes that come from the instruction, and no others
  std::set<uint32_t> removed;
  Snippet flush;  // empty if no counter is in a register
  uint32_t registers = 0;
  bool uses_stack = false;

  // Makes room for what it borrows. That nothing can be is an Error.
  Scratch borrow(const RegisterPool& pool, const RegisterPool::Place& place, Scratch::Need need,
                 const ir::RegisterSet& reads);
};

// Counts cannot stay in registers, since nothing could add them to memory at some exit.
struct NoFlush : Error {
  using Error::Error;
};

// Too many registers may be in use by accesses that nothing waits for.
struct NoRegister : Error {
  using Error::Error;
};

Placement place_probes(const Request& request);

// The code with those snippets in it, unchecked.
RewrittenKernel lay_out_kernel(const sass::Program& program, const Placement& placement);

}  // namespace warpsight::rewrite
