// Chooses the place of each probe within its block, and writes the code for every place.
#pragma once

#include <map>

#include "rewrite/probe_code.h"
#include "rewrite/rewrite.h"

namespace warpsight::rewrite {

struct Placement {
  std::map<uint32_t, Snippet> before;  // by instruction
  Snippet flush;                       // empty if no counter is in a register
  uint32_t registers = 0;
  bool uses_stack = false;
};

struct Request {
  const sass::Program& program;
  const sass::RegisterAnalysis& analysis;
  const RegisterPool& pool;
  std::span<const Probe> probes;
  const CounterPlan& plan;
  uint32_t row_bytes;
  uint32_t registers;
  Means means;
};

Placement place_probes(const Request& request);

}  // namespace warpsight::rewrite
