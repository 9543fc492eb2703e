// Decides where each probe keeps its count while a warp runs.
//
// Uniform registers belong to the warp, cost no occupancy, and are mostly unused, so they go to the probes that
// are expected to run most. Outside loops a lane passes a place at most once, so a count stays at or below 32 and
// four share a register. Any other count takes a pair, and cannot wrap.
#pragma once

#include <span>

#include "rewrite/probe.h"
#include "sass/assembler.h"
#include "sass/hazards.h"

namespace warpsight::rewrite {

inline constexpr unsigned bytes_per_register = 4;

struct Counter {
  enum class Home : uint8_t { byte, pair, memory };

  Home home = Home::memory;
  sass::UR reg;
  uint32_t column = 0;  // the bytes come first, in order, then the pairs

  unsigned byte() const { return column % bytes_per_register; }
};

struct CounterPlan {
  // Uniform registers for the probes' own use. The kernel names none of them.
  sass::UR address;    // a pair
  sass::UR temporary;
  sass::UR one;        // holds 1 while there are pairs

  std::vector<Counter> counters;  // one for each probe
  std::vector<sass::UR> byte_registers;
  uint32_t byte_count = 0;
  std::vector<sass::UR> pairs;

  uint32_t count_in_registers() const { return byte_count + pairs.size(); }
};

CounterPlan plan_counters(const sass::Program& program, const sass::RegisterAnalysis& analysis,
                          std::span<const Probe> probes, bool may_use_registers);

}  // namespace warpsight::rewrite
